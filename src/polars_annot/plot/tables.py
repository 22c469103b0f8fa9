"""The small tables behind the charts."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from polars_annot.core.columns import Table, real, reduce
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import require_rows
from polars_annot.core.record import PI, Record

# Altair refuses more than 5,000 rows by default.
MOST_POINTS = 5000
STEPS_A_DECADE = 40
_MOST_ESTIMATES, _MOST_STRATA, _USUAL_BINS = 300, 40, 6
_INTERVAL = ["estimate", "ci_low", "ci_high"]
_DRAWS = ["chain", "draw", "bin", "value"]


def small_table(plan: pl.LazyFrame, chart: str, needs: list[str], most: int) -> pl.DataFrame:
    """The rows of an estimate table, of which the chart has room for `most`."""
    _require_columns(plan, chart, needs, "an `estimate_*` verb")
    table = plan.head(most + 1).collect()
    require_rows(table.height)
    if table.height > most:
        raise DataError(f"`plot.{chart}` has room for {most} estimates. Filter the table first.")
    return table


def row_names(table: pl.DataFrame, skip: str | None = None) -> tuple[pl.Expr, str | None, str]:
    """What tells an estimate table's rows apart, a title for that, and what they all share."""
    keys = [name for name in table.columns[: table.columns.index("estimate")] if name != skip]
    varying = [name for name in keys if table[name].n_unique() > 1]
    shared = [str(table[n][0]) for n in keys if n not in varying and table[n][0] is not None]
    subject = ", ".join(shared) or "estimate"
    return (_joined(varying) if varying else pl.lit(subject)), ", ".join(varying) or None, subject


def estimate_rows(plan: pl.LazyFrame, color: str | None) -> tuple[pl.DataFrame, str | None, str]:
    """Each estimate's name, its interval or why it has none, and the titles of the two axes."""
    table = small_table(plan, "estimates", _INTERVAL, _MOST_ESTIMATES)
    tint = [_joined([name]).alias("color") for name in Table(table).names("color", color)]
    name, axis, subject = row_names(table, color)
    numbers = (pl.when(real(column).is_finite()).then(real(column)) for column in _INTERVAL)
    unlabelled = pl.col("n_labeled") == 0 if "n_labeled" in table.columns else pl.lit(False)
    estimate, low, high = (real(column).is_finite().fill_null(False) for column in _INTERVAL)
    note = (
        pl.when(~estimate)
        .then(pl.when(unlabelled).then(pl.lit("no labels")).otherwise(pl.lit("undefined")))
        .when(~(low & high))
        .then(pl.lit("no finite interval"))
    )
    return table.select(name.alias("name"), *numbers, *tint, note=note), axis, subject


def pi_step() -> pl.Expr:
    """The least `k` at which `pi * 10 ** (k / STEPS_A_DECADE)` reaches 1; null where `pi` is 0."""
    steps = (-real(PI).log10() * STEPS_A_DECADE).ceil()
    return pl.when(pl.col(PI) > 0).then(steps).cast(pl.Int64).alias("step")


def probability_steps(plan: pl.LazyFrame, record: Record) -> tuple[pl.DataFrame, float, list[str]]:
    """The corners of the sorted `pi`, to within 6%; the mean of `pi`; and notes for the title."""
    levels = plan.group_by(pi_step()).agg(real(PI).mean(), n=pl.len().cast(pl.Int64)).collect()
    n_rows, expected = levels.select(pl.col("n").sum(), (pl.col(PI) * pl.col("n")).sum()).row(0)
    require_rows(n_rows)
    levels = levels.drop_nulls("step").sort("step")
    if levels.is_empty():
        raise DataError("Every `pi` is 0, so there is nothing to draw. Raise the budget.")
    shown = int(levels["n"].sum())
    corners = levels.select(PI, rank=pl.col("n").cum_sum() - pl.col("n"))
    corners = pl.concat([corners, corners.tail(1).with_columns(rank=pl.lit(shown, pl.Int64))])
    notes = [f"{n_rows:,} rows; dashed: a uniform sample of the same size"]
    if record.two_phase:
        notes.append("The probabilities are those of a row that is scored")
    if shown < n_rows:
        notes.append(f"{n_rows - shown:,} rows with probability 0 are not shown")
    return corners, expected / n_rows, notes


def probability_axis(shown: Sequence[float]) -> tuple[list[float], list[float]]:
    """The ends and ticks of a log axis, wide enough that nearly equal rates look nearly equal."""
    low, high = min(shown) / 2.5, min(max(shown) * 2.5, 1.0)
    digits = (1,) if high / low > 1e3 else (1, 2, 5)
    powers = range(math.floor(math.log10(low)), 1)
    ticks = (digit * 10.0**power for power in powers for digit in digits)
    return [low, high], [tick for tick in ticks if low <= tick <= high]


def stratum_ranges(plan: pl.LazyFrame, strata: list[str]) -> pl.DataFrame | None:
    """Each stratum's mean, least and greatest `pi`, if there are few enough strata to show."""
    if not strata:
        return None
    pi = real(PI)
    figures = {PI: pi.mean(), "least": pi.min(), "most": pi.max(), "n_rows": pl.len()}
    aliased = (figure.alias(f"__{name}") for name, figure in figures.items())
    table = reduce(plan.filter(pi > 0), strata, *aliased)
    if table.height > _MOST_STRATA:
        return None
    return table.select(name=_joined(strata), **{name: f"__{name}" for name in figures})


def thinned_draws(plan: pl.LazyFrame, bins: Sequence[Any] | None) -> tuple[pl.DataFrame, list[str]]:
    """At most `MOST_POINTS` draws of the chosen bins, and notes on what was left out."""
    _require_columns(plan, "traces", _DRAWS, "`Posterior.draws()`")
    name, draw = pl.col("bin").cast(pl.String), pl.col("draw")
    found = reduce(plan, ["bin"], pl.col("value").mean())
    require_rows(found.height)
    known, notes = found.select(name).to_series(), []
    if bins is None:
        top = found["value"].rank("ordinal", descending=True) <= _USUAL_BINS
        wanted = known.filter(top).to_list()
        if len(wanted) < len(known):
            notes.append(f"The {len(wanted)} largest of {len(known):,} bins")
    else:
        listed = [bins] if isinstance(bins, str | int) else list(bins)
        wanted = (
            pl.Series(listed, strict=False).cast(pl.String).unique(maintain_order=True).to_list()
        )
        if not wanted or not set(wanted) <= set(known):
            raise ArgumentError(f"`bins` must be among {known.head(20).to_list()}, got {bins!r}.")
    plan = plan.filter(name.is_in(wanted))
    draws = plan.select(draw.unique().sort()).collect().to_series()
    room = MOST_POINTS // (len(wanted) * plan.select(pl.col("chain").n_unique()).collect().item())
    if room < 2:
        raise ArgumentError("There are too many bins and chains for one chart. Pass fewer `bins`.")
    if (every := math.ceil(len(draws) / room)) > 1:
        notes.append(f"One draw in {every:,}")
    plan = plan.filter(draw.is_in(draws.gather_every(every).implode()))
    plan = plan.select("chain", draw, name, real("value"))
    return plan.sort(name.cast(pl.Enum(wanted)), "chain", draw).collect(), notes


def _joined(columns: list[str]) -> pl.Expr:
    texts = (pl.col(name).cast(pl.String).fill_null("null") for name in columns)
    return pl.concat_str(texts, separator=" · ")


def _require_columns(plan: pl.LazyFrame, chart: str, needs: list[str], source: str) -> None:
    if lost := [name for name in needs if name not in plan.collect_schema()]:
        raise ArgumentError(
            f"`plot.{chart}` draws the result of {source}, and this frame has no {lost}."
        )
