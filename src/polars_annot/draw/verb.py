"""The `draw` verb."""

from functools import partial
from typing import Literal

import polars as pl

from polars_annot.core.arguments import one_of
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Columns, Table
from polars_annot.core.engine import kept
from polars_annot.core.errors import ArgumentError, SampleError
from polars_annot.core.guards import Within, require_rows
from polars_annot.core.ids import require_distinct
from polars_annot.core.random import KEY, make_seed, with_key
from polars_annot.core.record import (
    ORDER,
    PI,
    RECORD,
    SCORED,
    SEAL,
    SELECTED,
    Record,
    read_design,
    require_columns,
)
from polars_annot.core.seal import ROW_KEY, flag_part, rows_part, seal_column, with_row_key
from polars_annot.core.vectors import INFLUENCE, require_vectors
from polars_annot.design.cost_optimal import Prices
from polars_annot.draw.cube import Walk
from polars_annot.draw.promise import promise_columns, promise_parts, require_promise
from polars_annot.draw.select import columns_read, prepare, ranks, select
from polars_annot.draw.units import COUNT, LEAST, MOST, SIZE, Units, with_unit_key

_NEEDS_INDEPENDENCE = ("for_risk", "unit_se")


def draw(
    frame: Frame,
    id: Columns | None = None,
    *,
    seed: int | None = None,
    method: Literal["auto", "fixed", "poisson", "cube"] = "auto",
    balance: Columns | None = None,
    spread: Columns | None = None,
) -> Frame:
    """Select rows with exactly the design's probabilities; add `selected` and `annot_seal`.

    Keep every row of the result: estimators need the unselected ones too. The same seed selects
    the same ids whatever the order of the rows, the files, the engine or the threads.

    Args:
        frame: A design, with all its rows.
        id: Columns that identify a row. Without them the row number does.
        seed: Without one, a seed is made and recorded.
        method: "fixed" has the exact size: simple random where `pi` is equal, else systematic in
            random order. "poisson" draws each row independently. "cube" has the exact size and
            nearly reproduces the totals of `balance` (Deville and Tille 2004). "auto" is
            "poisson" for `design_for_risk` and `design_unit_se`, whose promises need it, "cube"
            with `balance` or an `influence` column, and otherwise "fixed".
        balance: Numeric, struct or categorical columns, the most important first. The default
            for the cube is `influence`.
        spread: Columns in whose order the draw walks, which stratifies on them for free and adds
            `annot_order`. A struct is ordered by its direction. A cube draw spreads over
            `influence` by default; pass `[]` for a random order.

    Examples:
        >>> df = pl.DataFrame({"id": range(100)})
        >>> df.annot.design_uniform(10).annot.draw("id", seed=1)["selected"].sum()
        10
    """
    table = Table(frame)
    design = read_design(table.schema, "draw")
    if design.draw is not None:
        raise SampleError(
            "This frame is already drawn. Use `top_up` for more labels, or draw again from the "
            "design that it came from."
        )
    one_of("method", method, ["auto", "fixed", "poisson", "cube"])
    ids = table.names("id", id)
    balanced, order = table.names("balance", balance), table.names("spread", spread)
    influence = [INFLUENCE] if isinstance(table.schema.get(INFLUENCE), pl.Struct) else []
    if method == "auto":
        if design.design in _NEEDS_INDEPENDENCE and not (balanced or order):
            method = "poisson"
        else:
            method = "cube" if balanced or influence else "fixed"
    if method == "cube":
        balanced = influence if balance is None else balanced
        order = influence if spread is None else order
    _require_method_fits(design, method, balanced, order)
    require_vectors(table.schema, "balance", balanced)
    require_vectors(table.schema, "spread", [n for n in order if table.schema[n].is_nested()])
    record = design.replace(
        draw=method, id=ids, seed=make_seed(seed), balance=balanced, spread=order
    )

    adds: dict[str, pl.DataType] = {SCORED: pl.Boolean()} if record.two_phase else {}
    adds |= {SELECTED: pl.Boolean(), SEAL: pl.UInt64()} | ({ORDER: pl.UInt32()} if order else {})
    table.reserve("draw", adds)
    reads = columns_read(record) + promise_columns(record)
    require_columns(table.schema, "draw", reads)
    adds[RECORD] = record.dtype
    return run(table.frame, "draw", partial(_draw, record=record), reads=reads, adds=adds)


def _require_method_fits(
    design: Record, method: str, balance: list[str], spread: list[str]
) -> None:
    if balance and method != "cube":
        raise ArgumentError(f"`balance` needs method='cube', not {method!r}.")
    if method == "poisson" and spread:
        raise ArgumentError("Independent draws cannot be spread. Use method='fixed' or 'cube'.")
    if method == "poisson" and design.two_phase:
        raise ArgumentError(
            "Independent draws could pass the budget of `design_cost_optimal`. Use method='fixed'."
        )


def _draw(plan: pl.LazyFrame, record: Record) -> pl.LazyFrame:
    rows = kept(with_unit_key(with_row_key(plan, record, fresh=True), record))
    guard = Within("pi", PI, high=1.0, remedy="Do not edit `pi`; use `design_given` for your own.")
    whole = Units.of(rows, record.strata, rows_part(), guard.count(), *promise_parts(record))
    n_rows = int(whole.totals[COUNT].sum())
    require_rows(n_rows)
    guard.enforce(whole.totals, plan)
    if record.id:
        require_distinct(rows, "id", record.id, ROW_KEY, n_rows)

    candidates, walk = prepare(rows, record)
    if record.cluster:
        units = Units.of(candidates, record.strata, *promise_parts(record))
    else:
        units = Units(candidates, record.strata, whole.totals)
    require_promise(units.totals, record)

    total = int(whole.totals["__rows_part"].sum())
    if record.two_phase:
        scored = _rows_to_score(units, record)
        rows = rows.with_columns(pl.col(KEY).is_in(scored.implode()).alias(SCORED))
        units = Units.of(candidates.filter(pl.col(KEY).is_in(scored.implode())), [])
        total += flag_part(SCORED, scored)
    keys, selected = select(units, record.draw, walk, record.seed)
    if record.spread:
        rows = rows.with_columns(ranks(keys))
        selected = pl.col(ORDER).is_not_null()
    rows = rows.with_columns(
        (selected & pl.col(SCORED) if record.two_phase else selected).alias(SELECTED)
    )
    row_keys = (
        rows.filter(SELECTED).select(ROW_KEY).collect().to_series() if record.cluster else keys
    )
    total += flag_part(SELECTED, row_keys)
    return rows.with_columns(seal_column(total, record), record.column())


def _rows_to_score(units: Units, record: Record) -> pl.Series:
    """The first phase: an equal-probability sample, spread over the order of `pi`."""
    rows, size, least, most = units.totals.select(COUNT, SIZE, LEAST, MOST).row(0)
    n_scored = Prices(**record.options["prices"]).rows_to_score(rows, size / rows, most - least)
    phase = with_key(units.plan, [ROW_KEY], record.seed, "score")
    phase = phase.with_columns(pl.col(PI).alias("__rate"), pl.lit(n_scored / rows).alias(PI))
    walk = Walk([], ["__rate"] if least < most and n_scored < rows else [])
    _, picked = select(Units.of(phase, []), "fixed", walk, record.seed + 1)
    return phase.filter(picked).select(ROW_KEY).collect().to_series()
