"""Error against budget, for a design and for uniform sampling."""

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check
from polars_annot.core.record import PI, read_design
from polars_annot.design.summary import score_source
from polars_annot.plot.tables import STEPS_A_DECADE, pi_step, row_names, small_table

_USUAL_GROWTH, _POINTS, _MOST_CURVES = 10, 60, 10


def design_curve(
    plan: pl.LazyFrame, most: float | None, score: Column | None
) -> tuple[pl.DataFrame, str]:
    """The two curves of a design, and the unit of its budget."""
    table = Table(plan)
    record = read_design(table.schema, "plot.error_curve")
    if record.cluster or record.two_phase:
        raise ArgumentError(
            "The error of a cluster or two-phase design depends on the labels. Call "
            "`plot.error_curve` on an estimate from a pilot."
        )
    source = score_source(record, table.schema) if score is None else (score, 1)
    if source is None:
        raise ArgumentError(
            f"A {record.design} design has no score from which to foresee its error. Pass "
            "`score`, or call `plot.error_curve` on an estimate from a pilot."
        )
    name = table.name("score", source[0], numeric=True)
    priced = table.optional("cost", record.inputs.get("cost"))
    pi, size = real(PI), real(name) ** source[1]
    cost = real(priced) if priced else pi * 0 + 1
    lost = ((pi == 0) & (size > 0)).sum().alias("lost")
    totals = check(
        table.frame,
        [Within("score", name)],
        lost,
        size.sum().alias("score"),
        cost.sum().alias("cost"),
    )
    if totals["lost"].item():
        raise DataError(
            f"{totals['lost'].item():,} row(s) have a score and `pi` = 0, so no budget removes "
            "their error. Give every row that counts a chance."
        )

    # Rows that reach 1 at the same factor are summed, which leaves the curve exact at each step.
    sums = {"cost": cost, "spend": cost * pi, "score": size, "risk": size / pi}
    steps = (
        table.frame.filter(pi > 0)
        .group_by(pi_step())
        .agg(**{n: v.sum() for n, v in sums.items()})
        .collect()
    )
    factors = pl.select(k=pl.int_range(steps.select(pl.col("step").max()).item() + 1))
    factor, full = 10.0 ** (pl.col("k") / STEPS_A_DECADE), pl.col("step") <= pl.col("k")
    curve = (
        factors.join(steps, how="cross")
        .group_by("k")
        .agg(
            budget=pl.when(full).then("cost").otherwise(pl.col("spend") * factor).sum(),
            risk=pl.when(full).then(0.0).otherwise(pl.col("risk") / factor - pl.col("score")).sum(),
        )
        .sort("k")
    )
    budget = pl.col("budget")
    curve = curve.filter(budget <= _largest(most, curve["budget"][0]) * (1 + 1e-9))
    uniform = totals["score"].item() * (totals["cost"].item() / budget - 1)
    errors = {"this design": pl.col("risk"), "uniform": uniform}
    curve = curve.select(budget, **{n: v.clip(0).sqrt() for n, v in errors.items()})
    return _long(curve, ["budget"]), "cost" if priced else "labels"


def estimate_curve(plan: pl.LazyFrame, most: float | None) -> pl.DataFrame:
    """The two curves of each row of an estimate table."""
    needs = ["estimate", "se", "n_labeled", "n_effective"]
    table = small_table(plan, "error_curve", needs, _MOST_CURVES)
    se, labeled, effective = map(real, needs[1:])
    table = table.select(row_names(table)[0].alias("name"), se, labeled, effective)
    table = table.filter(se.is_finite() & effective.is_finite() & (labeled > 0))
    if table.is_empty():
        raise DataError("No estimate has both `se` and `n_effective`. Label more rows first.")
    growth = _largest(most, table.select(labeled.max()).item()) / labeled
    grid = table.join(pl.select(share=pl.linear_space(0, 1, _POINTS)), how="cross")
    budget = labeled * growth ** pl.col("share")
    errors = {"this design": labeled, "uniform, no proxy": effective}
    curves = {name: se * (worth / budget).sqrt() for name, worth in errors.items()}
    return _long(grid.select("name", budget=budget, **curves), ["name", "budget"])


def _largest(most: float | None, present: float) -> float:
    return _USUAL_GROWTH * present if most is None else number("most", most, low=present)


def _long(curves: pl.DataFrame, index: list[str]) -> pl.DataFrame:
    return curves.unpivot(index=index, variable_name="sampling", value_name="error")
