"""A probability sample that was drawn elsewhere."""

import math

import polars as pl

from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Column, Columns, Table, real, reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import ArgumentError, DataError, SampleError
from polars_annot.core.groups import grouped
from polars_annot.core.guards import ROWS, Within, check, show
from polars_annot.core.ids import require_distinct, require_present
from polars_annot.core.lookup import lookup
from polars_annot.core.record import PI, RECORD, SEAL, SELECTED, Record, find_record
from polars_annot.core.seal import ROW_KEY, seal_column, seal_parts, total_of, with_row_key
from polars_annot.design.plan import named


def declare(
    frame: Frame,
    *,
    selected: Column | None = None,
    pi: Column | None = None,
    weight: Column | None = None,
    strata: Columns | None = None,
    cluster: Columns | None = None,
    id: Columns | None = None,
    fpc: Column | None = None,
) -> Frame:
    """Adopt a probability sample that was drawn elsewhere, so that the estimators take it.

    You vouch that the rows were picked at random as described. With `selected`, the frame holds
    the whole population. Without it, it is a survey file that holds only the sample.

    Args:
        frame: The rows.
        selected: True on the sampled rows, such as `pl.col("label").is_not_null()`. Alone, it
            means a simple random sample of rows or clusters within each stratum.
        pi: Each row's chance of being sampled.
        weight: `1 / pi`. A survey file with weights and no `fpc` counts as drawn with
            replacement, as in R's `survey`.
        strata: Columns whose values form the strata.
        cluster: The id of the first-stage unit. One id in two strata is two clusters.
        id: Columns that identify a row. Without them the row number does.
        fpc: For a survey file, each stratum's number of units in the population, or the share
            of them that was sampled.

    Examples:
        >>> df = pl.DataFrame({"y": [1.0, None, 3.0, None]})
        >>> df.annot.declare(selected=pl.col("y").is_not_null())["pi"].to_list()
        [0.5, 0.5, 0.5, 0.5]
    """
    table = Table(frame)
    if find_record(table.schema) is not None:
        raise SampleError(
            "This frame already has a design. To declare another, first drop 'annot' and "
            "'annot_seal'."
        )
    inputs = named(
        selected=table.optional("selected", selected, numeric=True),
        pi=table.optional("pi", pi, numeric=True),
        weight=table.optional("weight", weight, numeric=True),
        fpc=table.optional("fpc", fpc, numeric=True),
    )
    if {"pi", "weight"} <= inputs.keys() or not inputs.keys() - {"fpc"}:
        raise ArgumentError("Pass `selected`, one of `pi` and `weight`, or `selected` with one.")
    if {"selected", "fpc"} <= inputs.keys():
        raise ArgumentError("With `selected` the frame is the population. Leave out `fpc`.")
    record = Record(
        "declared",
        inputs=inputs,
        strata=table.names("strata", strata),
        cluster=table.names("cluster", cluster),
        draw="fixed" if "selected" in inputs else "survey",
        id=table.names("id", id),
    )
    adds = {PI: pl.Float64(), RECORD: record.dtype, SELECTED: pl.Boolean(), SEAL: pl.UInt64()}
    table.reserve("declare", [name for name in adds if inputs.get(name) != name])
    reads = list(inputs.values()) + record.unit + record.id
    return run(table.frame, "declare", lambda plan: _declare(plan, record), reads=reads, adds=adds)


def _declare(plan: pl.LazyFrame, record: Record) -> pl.LazyFrame:
    inputs = record.inputs
    if record.cluster:
        require_present(plan, "cluster", record.cluster)
    if "selected" in inputs:
        flag = real(inputs["selected"]).fill_null(0.0)
        if plan.select(((flag != 0) & (flag != 1)).any()).collect().item():
            raise DataError("`selected` must be Boolean, or 0 and 1. Pass a comparison.")
        plan = plan.with_columns((flag == 1).alias(SELECTED))
    else:
        plan = plan.with_columns(pl.lit(True).alias(SELECTED))

    _check_chances(plan, record)
    if "pi" in inputs:
        plan = plan.with_columns(real(inputs["pi"]).alias(PI))
    elif "weight" in inputs:
        plan = plan.with_columns((1 / real(inputs["weight"])).alias(PI))
    else:
        plan = lookup(plan, _equal_rates(plan, record), record.strata)

    rows = with_row_key(plan, record, fresh=True)
    parts = check(rows, [], *seal_parts(record))
    if record.id:
        require_distinct(rows, "id", record.id, ROW_KEY, parts[ROWS].item())
    return rows.with_columns(record.column(), seal_column(total_of(parts, record), record))


def _check_chances(plan: pl.LazyFrame, record: Record) -> None:
    inputs = record.inputs
    highs = {"pi": 1.0, "weight": math.inf, "fpc": math.inf}
    given = {role: inputs[role] for role in highs if role in inputs}
    guards = [Within(role, name, positive=True, high=highs[role]) for role, name in given.items()]
    if "selected" not in inputs:
        check(plan, guards)
    elif not plan.select(pl.col(SELECTED).any()).collect().item():
        raise DataError("`selected` is true on no row. Check the condition.")
    elif given:
        check(plan.filter(SELECTED), guards)
        ((role, name),) = given.items()
        chance = real(name) if role == "pi" else 1 / real(name)
        if plan.select((~chance.is_between(0, 1)).any()).collect().item():
            raise DataError(
                f"With `selected`, `{role}` (column {name!r}) must give each row a chance in "
                "[0, 1], or be null on a row that was not selected. Correct it."
            )
    if "fpc" in inputs:
        sizes = reduce(plan, record.strata, real(inputs["fpc"]).n_unique().alias("__sizes"))
        if (sizes["__sizes"] > 1).any():
            raise DataError(
                "`fpc` must be the same on all rows of a stratum. Correct it, or name the `strata`."
            )


def _equal_rates(plan: pl.LazyFrame, record: Record) -> pl.DataFrame:
    """Each stratum's share of selected units."""
    units = plan
    if record.cluster:
        flag = pl.col(SELECTED)
        clusters = grouped(plan, record.unit, flag.any(), flag.all().alias("__all")).collect()
        if (split := clusters.filter(flag != pl.col("__all"))).height:
            names = split.select(record.cluster).sort(record.cluster)
            raise DataError(
                f"Only some rows are selected in the clusters {show(names)}. "
                "If rows were drawn one by one, leave out `cluster`; for two stages, pass `pi`."
            )
        units = plan_of(clusters)
    return reduce(units, record.strata, pl.col(SELECTED).mean().alias(PI))
