"""From a drawn frame to its selected rows, their weights and their groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from polars_annot.core.arrays import Flags, Floats, Ints, Keys, np
from polars_annot.core.columns import real, reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.guards import show
from polars_annot.core.lookup import lookup
from polars_annot.core.record import PI, SCORED, SELECTED, WEIGHT
from polars_annot.core.seal import ROW_KEY, seal_parts, stored_seal, verify, with_row_key
from polars_annot.estimate.grouping import Grouping, positions
from polars_annot.estimate.request import Request

GROUP = "__group"


@dataclass(frozen=True)
class Sample:
    """The rows that an estimate rests on, in memory, and the frame that they came from.

    Attributes:
        rows: The selected rows, less those that `missing="reweight"` left out.
        known: Which of them have their label.
        pi: Their chance of being in `rows`, given that they were scored.
        weight: What each stands for in the whole frame.
        groups: The `by` values, sorted.
        group: Each row's place in `groups`, or -1 outside `where`.
        sizes: Each group's rows in the frame. None where only the sample shows who belongs.
        scored: The share of the frame that the first of two phases picked, else 1.
        least: Each group's least `pi` in the frame.
        fixed_size: Whether the draw fixed the size of the sample.
        complete: False if rows were left out, which undoes a draw's balance.
    """

    request: Request
    frame: pl.LazyFrame
    rows: pl.DataFrame
    known: Flags
    pi: Floats
    weight: Floats
    groups: pl.DataFrame
    group: Ints
    sizes: Floats | None
    scored: float
    least: Floats
    fixed_size: bool
    complete: bool

    @classmethod
    def read(cls, plan: pl.LazyFrame, request: Request, side: Sequence[str] = ()) -> Sample:
        """Check the seal and count the groups in one pass, and fetch the rows in another."""
        record = request.record
        parts = reduce(with_row_key(plan, record), request.domain, *_frame_figures(request))
        verify(plan, parts, record, request.verb)
        inside = parts if request.where is None else parts.filter(request.where)
        if inside.is_empty():
            raise DataError("`where` is true on no row. Check the condition.")
        totals = inside
        if request.where is not None:
            totals = reduce(
                plan_of(inside), request.by, pl.col("__rows").sum(), pl.col("__least").min()
            )
        groups = totals.select(request.by)

        wanted = plan.select(*dict.fromkeys([*request.reads, *side]))
        rows = (wanted if record.draw == "survey" else wanted.filter(SELECTED)).collect()
        group = positions(rows, groups)
        if request.where is not None:
            group = np.where(rows[request.where].fill_null(False).to_numpy(), group, -1)
        n_rows = int(parts["__rows"].sum())
        scored = int(parts["__scored"].sum()) / n_rows if record.two_phase else 1.0
        pi = rows[PI].to_numpy()
        weight = rows[WEIGHT].to_numpy() / scored if record.weighted else 1 / scored / pi
        fixed_size = record.draw != "poisson"
        if record.design == "declared" and record.draw != "survey" and not record.cluster:
            fixed_size = abs(float(parts["__size"].sum()) - rows.height) < 1
        sizes = totals["__rows"].to_numpy().astype(float)
        hidden = record.draw == "survey" or _only_on_sample(parts, request, n_rows - rows.height)

        known = _known(rows, request.labels)
        complete = request.missing != "reweight" or bool(known.all())
        if request.missing == "raise":
            _require_labels(known[group >= 0], request)
        if not complete:
            rate = _response_rates(rows, known, record.strata, group >= 0)[known]
            rows, group = rows.filter(known), group[known]
            pi, weight, known = pi[known] * rate, weight[known] / rate, known[known]
        least = totals["__least"].fill_null(1.0).to_numpy()
        return cls(
            request, plan, rows, known, pi, weight, groups, group,
            None if hidden else sizes, scored, least, fixed_size, complete,
        )  # fmt: skip

    @property
    def n_groups(self) -> int:
        """At least one."""
        return max(self.groups.height, 1)

    @property
    def reachable(self) -> bool:
        """Whether every row of the groups had a chance of a label."""
        return bool((self.least > 0).all())

    @cached_property
    def keys(self) -> Keys:
        """Random bits for each row, which belong to its id."""
        keyed = with_row_key(plan_of(self.rows), self.request.record).select(ROW_KEY).collect()
        return keyed.to_series().to_numpy()

    @cached_property
    def ranks(self) -> Ints:
        """Each row's rank in the random order of the sampled units."""
        record, keys = self.request.record, self.keys
        if record.cluster:
            clusters = Grouping.of(self.rows, record.unit)
            least = np.full(clusters.size, np.iinfo(np.uint64).max, np.uint64)
            np.minimum.at(least, clusters.codes, keys)
            keys = least[clusters.codes]
        return np.unique(keys, return_inverse=True)[1]

    def evaluate(self, expressions: Sequence[pl.Expr]) -> Floats:
        """One row an expression and one column a sampled row. They may use `GROUP`."""
        named = {f"__value_{place}": value for place, value in enumerate(expressions)}
        rows = self.rows.with_columns(pl.Series(GROUP, np.maximum(self.group, 0))).lazy()
        values = rows.with_columns(**named).select(pl.col(*named).cast(pl.Float64))
        return values.collect(engine="in-memory").to_numpy().T

    def domain_rows(self, expressions: Sequence[pl.Expr] = ()) -> pl.LazyFrame:
        """The frame's rows inside `where`, with `GROUP` if one of `expressions` uses it."""
        plan = self.frame if self.request.where is None else self.frame.filter(self.request.where)
        if not any(GROUP in value.meta.root_names() for value in expressions):
            return plan
        if not self.request.by:
            return plan.with_columns(pl.lit(0, pl.UInt32).alias(GROUP))
        return lookup(plan, self.groups.with_row_index(GROUP), self.request.by)

    def totals(self, expressions: Sequence[pl.Expr], rows: pl.LazyFrame | None = None) -> Floats:
        """Sums over `rows`, by expression and group. The default is the `domain_rows`."""
        rows, by = self.domain_rows(expressions) if rows is None else rows, self.request.by
        named = {f"__sum_{place}": value for place, value in enumerate(expressions)}
        # Inside an aggregation, `of_group` would copy its whole table for every group.
        found = reduce(rows.with_columns(**named), by, pl.col(*named).sum())
        return found[:, len(by) :].to_numpy().T.astype(float)

    def when_scored(self, value: pl.Expr) -> pl.Expr:
        """An expression whose sum over the frame estimates that of `value` from the scored rows."""
        if self.scored == 1:
            return value
        return pl.when(SCORED).then(value / self.scored).otherwise(0.0)


def of_group(values: Floats) -> pl.Expr:
    """Each row's value of its group."""
    if len(values) == 1:
        return pl.lit(float(values[0]))
    return pl.lit(pl.Series(values)).gather(pl.col(GROUP))


def _frame_figures(request: Request) -> list[pl.Expr]:
    record = request.record
    figures = [pl.len().alias("__rows"), pl.col(PI).min().alias("__least")]
    if record.design == "declared":
        figures.append(pl.col(PI).sum().alias("__size"))
    if record.two_phase:
        figures.append(pl.col(SCORED).sum().alias("__scored"))
    figures += [pl.col(SELECTED).sum().alias("__selected")] if request.domain else []
    return [*seal_parts(record), stored_seal(), *figures]


def _only_on_sample(parts: pl.DataFrame, request: Request, n_unselected: int) -> bool:
    """Whether a `by` or `where` column is a label: null on every row that was not selected."""
    if not (request.domain and n_unselected):
        return False
    unselected = parts.filter(pl.col("__rows") > pl.col("__selected"))
    return any(
        unselected[name].null_count() == unselected.height and parts[name].count()
        for name in request.domain
    )


def _known(rows: pl.DataFrame, labels: Sequence[str]) -> Flags:
    present = (
        real(name).is_not_nan().fill_null(False)
        if rows.schema[name].is_float()
        else pl.col(name).is_not_null()
        for name in labels
    )
    known = rows.select(pl.all_horizontal(present)).to_series()
    return np.ones(len(known), bool) if known.all() else known.to_numpy()


def _require_labels(known: Flags, request: Request) -> None:
    if n_missing := len(known) - np.count_nonzero(known):
        raise DataError(
            f"{n_missing:,} of the {len(known):,} selected rows have no value for "
            f"{', '.join(map(repr, request.labels))}. Label them; or pass missing='reweight' if "
            "they are missing at random within strata, or missing='bounds' for the worst case."
        )


def _response_rates(rows: pl.DataFrame, known: Flags, strata: list[str], used: Flags) -> Floats:
    """For each row, the share of its stratum's selected rows that have a label."""
    stratum = Grouping.of(rows, strata)
    rates = (stratum.sum(known.astype(float)) / stratum.counts)[stratum.codes]
    if (lost := (rates == 0) & used).any():
        names = rows.filter(lost).select(strata).unique().sort(strata) if strata else None
        raise DataError(
            f"No label came back{'' if names is None else f' from the strata {show(names)}'}, so "
            "there is nothing to reweight. Label some of those rows, leave them out with `where`, "
            "or pass missing='bounds'."
        )
    return rates
