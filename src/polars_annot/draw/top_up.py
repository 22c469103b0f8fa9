"""More labels for a sample that is already drawn."""

from functools import partial

import polars as pl

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Table, reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError, SampleError
from polars_annot.core.lookup import lookup
from polars_annot.core.random import KEY, make_seed, salt, with_key
from polars_annot.core.record import (
    ORDER,
    PI,
    RECORD,
    SCORED,
    SEAL,
    SELECTED,
    WAVE,
    Record,
    read_sample,
    require_columns,
)
from polars_annot.core.seal import (
    check_seal,
    reseal,
    sealed_columns,
    with_row_key,
)
from polars_annot.design.allocate import BUDGET, MULTIPLIER, Allocation
from polars_annot.design.apportion import CLAIM, UNITS, apportion
from polars_annot.design.stratified import stratum_claims
from polars_annot.draw.cube import Walk, walk_order
from polars_annot.draw.select import columns_read, prepare, ranks, select
from polars_annot.draw.units import COUNT, SIZE, Units, with_unit_key

# A wave of exactly m out of r units delivers `pi` exactly only if their chances are equal. A chance
# that is d from their mean errs by about d^2 / 4m + d / 4r, so d is limited while m or r is small.
_LARGE_WAVE = 100
_LARGE_REST = 250
_MORE = "__more"
_RAISED = "__raised"
_SHIFT = "__shift"
_SUM = "__sum"
_UNIT_KEY = "__unit_key"


def top_up(frame: Frame, n: int, *, seed: int | None = None) -> Frame:
    """Select `n` more rows (clusters, in a cluster design), keeping all that were selected.

    `pi` becomes the chance of being in any wave, `min(1, lambda * pi)`, so estimators treat the
    result as one draw. `wave` is 1 for the first draw, 2 for the first top-up and so on, and null
    on unselected rows. Strata share the new labels as their design would, and none gives any back.
    The wave is drawn by the first draw's method, from the unselected rows, each with the chance
    `(new pi - pi) / (1 - pi)`.

    After a Poisson draw `n` is the expected number. Otherwise it is exact, and unequal chances are
    adjusted to add up to it. `pi` then holds to within about 0.002, because a stratum with fewer
    than 100 new labels or 250 unselected rows draws with more nearly equal chances. Should more
    than `n` unselected rows become certain, all of them are taken.

    Args:
        frame: A drawn sample, with all its rows, before `calibrate` or `trim`.
        n: How many more to select. After `design_cost_optimal` they come from the scored rows.
        seed: For this wave. Without one, a seed is made and recorded.

    Examples:
        >>> sample = pl.DataFrame({"id": range(100)}).annot.design_uniform(10).annot.draw("id")
        >>> larger = sample.annot.top_up(15)
        >>> larger.group_by("wave", "pi").len().sort("wave").rows()
        [(None, 0.25, 75), (1, 0.25, 10), (2, 0.25, 15)]
    """
    table = Table(frame)
    earlier = read_sample(table.schema, "top_up")
    n = whole("n", n)
    _require_extendable(earlier)
    if not earlier.waves:
        table.reserve("top_up", [WAVE])
    record = _extended(earlier, n, make_seed(seed))
    reads = _columns_read(earlier)
    require_columns(table.schema, "top_up", reads)
    adds: dict[str, pl.DataType] = {PI: pl.Float64(), SELECTED: pl.Boolean(), SEAL: pl.UInt64()}
    adds |= {RECORD: record.dtype, WAVE: pl.UInt32()}
    if record.spread:
        adds[ORDER] = pl.UInt32()
    return run(frame, "top_up", partial(_top_up, record=record, n=n), reads=reads, adds=adds)


def _require_extendable(record: Record) -> None:
    if record.draw == "survey":
        raise SampleError(
            "`top_up` draws from the unselected rows, and a survey file has none. `declare` the "
            "sample on the whole frame, with `selected`, and top that up."
        )
    if record.weighted:
        raise SampleError(
            "`top_up` would leave the calibrated or trimmed weights out of date. Top up the "
            "sample as it was before `calibrate` or `trim`, then apply those again."
        )


def _columns_read(record: Record) -> list[str]:
    neyman = record.options.get("allocation") == "neyman"
    proxies = record.options["proxy"] if neyman else []
    waves = [WAVE] if record.waves else []
    return [*sealed_columns(record), *columns_read(record), *proxies, *waves]


def _extended(record: Record, n: int, seed: int) -> Record:
    """The record after the wave. Its `seed` stays, since the rows' keys are made from it."""
    options = dict(record.options)
    if "cost" in record.inputs:
        options.pop("budget", None)  # the spend now depends on the rows' costs
    elif "budget" in options:
        options["budget"] += n
    elif record.two_phase:
        prices = options["prices"]
        options["prices"] = prices | {"budget": prices["budget"] + n * prices["label_cost"]}
    return record.replace(options=options, waves=[*record.waves, seed])


def _top_up(plan: pl.LazyFrame, record: Record, n: int) -> pl.LazyFrame:
    check_seal(plan, record, "top_up")
    rows = with_unit_key(with_row_key(plan, record), record)
    eligible = rows.filter(SCORED) if record.two_phase else rows
    candidates, walk = prepare(eligible, record, pl.col(SELECTED).any())
    pi = pl.col(PI)
    units = Units.of(candidates, record.strata, (pi > 0).sum().alias(UNITS), pi.sum().alias(_SUM))
    shares = _shares(plan, units, record, n)
    factors, raised = _raised_pi(units, shares, record)
    candidates = lookup(candidates, factors, record.strata).with_columns(raised.alias(_RAISED))

    is_new = pl.col(KEY).is_in(_draw_wave(candidates, shares, record, walk).implode())
    selected = pl.col(SELECTED) | is_new
    before = pl.col(WAVE) if len(record.waves) > 1 else pl.when(SELECTED).then(1)
    wave = pl.when(is_new).then(len(record.waves) + 1).otherwise(before).cast(pl.UInt32)
    rows = lookup(rows, factors, record.strata)
    rows = rows.with_columns(raised.alias(PI), selected.alias(SELECTED), wave.alias(WAVE))
    if record.spread:
        combined = candidates.with_columns(pl.col(_RAISED).alias(PI))
        order = walk_order(combined, record.strata, walk)
        chosen = combined.filter(selected).select(KEY).collect().to_series()
        rows = rows.with_columns(ranks(order.filter(order.is_in(chosen.implode()))))
    return reseal(rows, record)


def _shares(plan: pl.LazyFrame, units: Units, record: Record, n: int) -> pl.DataFrame:
    """The strata's totals, with the `_MORE` units that each gets."""
    table = units.totals.with_columns(pl.col(SIZE).alias(CLAIM))
    if record.design == "stratified":
        table = table.with_columns(stratum_claims(plan, record)[CLAIM])
    held = pl.col(SIZE).ceil()
    taken, available = table.select(held.sum(), pl.col(UNITS).sum()).row(0)
    if n > available - taken:
        unit = "clusters" if record.cluster else "scored rows" if record.two_phase else "rows"
        raise DataError(
            f"`n` is {n:,}, but the sample can grow by only {available - taken:,.0f} {unit}, "
            f"which makes it a census of the {available:,} that have a chance. Lower `n`."
        )
    table = apportion(table, record.strata, int(taken) + n, held)
    return table.with_columns((pl.col(BUDGET) - held).alias(_MORE))


def _raised_pi(units: Units, shares: pl.DataFrame, record: Record) -> tuple[pl.DataFrame, pl.Expr]:
    """A table to look up by stratum, and the expression that then gives the new `pi`."""
    pi, factor, strata = pl.col(PI), pl.col(MULTIPLIER), record.strata
    if units.equal_within_strata:
        rate = (pl.col(SIZE) + pl.col(_MORE)) / pl.col(COUNT)
        return shares.select(*strata, rate.alias(MULTIPLIER)), pl.max_horizontal(pi, factor)
    more, left = pl.col(_MORE), pl.col(UNITS) - pl.col(SIZE)
    mean = (more / left).fill_nan(0.0)
    reach = (pl.min_horizontal(more, left - more) / _LARGE_WAVE).sqrt()
    reach = pl.min_horizontal(reach, left / _LARGE_REST)
    if record.draw == "poisson":
        reach = pl.lit(1.0)
    limits = {"__low": (mean - reach).clip(0.0), "__high": (mean + reach).clip(upper_bound=1.0)}
    band = shares.select(*strata, **limits)
    low, high = (pi + (1 - pi) * (pi > 0) * pl.col(limit) for limit in limits)
    allocation = Allocation(pi, low=low, high=high, by=strata)
    # From the plain sum: `SIZE` is rounded where it is nearly whole, and could miss the band.
    size = pl.col(_SUM) + mean * (pl.col(UNITS) - pl.col(_SUM))
    budgets = shares.select(*strata, size.alias(BUDGET))
    factors = allocation.solve(lookup(units.plan, band, strata), budgets)
    return lookup(plan_of(factors), band, strata).collect(), allocation.value(factor)


def _draw_wave(units: pl.LazyFrame, shares: pl.DataFrame, record: Record, walk: Walk) -> pl.Series:
    """The keys of the new units, from units that have `pi` and `_RAISED`."""
    pi, raised = pl.col(PI), pl.col(_RAISED)
    rest = units.filter(~pl.col(SELECTED) & (raised > pi))
    rest = rest.with_columns(((raised - pi) / (1 - pi)).alias(PI))
    if record.draw != "poisson":
        rest = _add_up_to(rest, shares, record.strata)
    # The wave balances its own part of the combined estimate, in which a weight is 1 / `_RAISED`.
    rest = rest.with_columns(pl.col(name) * pi / raised for name in walk.balance)
    # The wave's number goes into its seed, so that a seed used before gives fresh numbers.
    seed = salt(record.waves[-1], f"wave {len(record.waves)}")
    rest = with_key(rest.with_columns(pl.col(KEY).alias(_UNIT_KEY)), [KEY], seed, "wave")
    remainder = Units.of(rest, record.strata)
    if not remainder.totals[COUNT].sum():
        return pl.Series(KEY, [], pl.UInt64)
    _, chosen = select(remainder, record.draw, walk, seed)
    return rest.filter(chosen).select(_UNIT_KEY).collect().to_series()


def _add_up_to(units: pl.LazyFrame, shares: pl.DataFrame, strata: list[str]) -> pl.LazyFrame:
    """Move each chance q by a multiple of q (1 - q), until they add up to the stratum's `_MORE`.

    The chances of the unselected units add up to that only on average. Unlike a common factor,
    this move leaves chances near 0 and 1 nearly alone, where an error would matter most.
    """
    pi = pl.col(PI)
    room, shift = pi * (1 - pi), pl.col(_SHIFT)
    while True:
        sums = reduce(units, strata, pi.sum().alias(SIZE), room.sum().alias("__room"))
        gap = pl.col(_MORE) - pl.col(SIZE)
        wanted = pl.when(pl.col("__room") > 1e-12).then(gap / pl.col("__room")).otherwise(0.0)
        table = lookup(plan_of(sums), shares.select(*strata, _MORE), strata)
        shifts = table.select(*strata, wanted.alias(_SHIFT)).collect()
        # A shift beyond 1 would leave [0, 1], so it takes several rounds.
        moved = (pi + shift.clip(-1.0, 1.0) * room).clip(0.0, 1.0)
        units = lookup(units, shifts, strata).with_columns(moved).drop(_SHIFT)
        if (shifts[_SHIFT].abs() <= 1).all():
            return units
