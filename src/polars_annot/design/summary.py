"""What a design will cost and give."""

from itertools import chain

import polars as pl

from polars_annot.core.bridge import Frame, run, schema_of
from polars_annot.core.columns import is_number, real, reduce
from polars_annot.core.guards import ROWS, check
from polars_annot.core.record import PI, SCORED, Record, read_design, require_columns
from polars_annot.design.cost_optimal import Prices
from polars_annot.design.robust import most_positives
from polars_annot.design.scores import risk_terms

_POWERS = {"score": 1, "size": 2, "uncertainty": 2}


def design_summary(frame: Frame) -> Frame:
    """Summarise a design, one row a stratum.

    Returns:
        The strata columns, `n_rows`, `expected_labels`, `expected_cost`, `n_certain`,
        `max_weight` and `risk`. The risk is `sum(score * (1 / pi - 1))`, the variance under
        independent draws. The score is the design's own (its size or uncertainty, squared), else
        a column named `score`, else `1 / N^2`, which bounds the variance of a 0/1 label's mean.
        Some designs add figures: `n_clusters` and `expected_clusters`; `core_size`;
        `n_positive` and `worst_case_risk`; `n_scored`; `se_limit`.

    Examples:
        >>> design = pl.DataFrame({"score": [1.0, 1.0]}).annot.design_optimal(1)
        >>> design.annot.design_summary().select("expected_labels", "max_weight", "risk").row(0)
        (1.0, 2.0, 2.0)
    """
    schema = schema_of(frame)
    record = read_design(schema, "design_summary")
    score = score_source(record, schema)
    inputs = [name for role, name in record.inputs.items() if role in ("cost", *_POWERS)]
    drawn = [SCORED] if record.two_phase and record.draw else []
    require_columns(schema, "design_summary", inputs + drawn)

    def step(plan: pl.LazyFrame) -> pl.DataFrame:
        pi = pl.col(PI)
        found = check(plan, [], pi.mean().alias("mean"), (pi.max() - pi.min()).alias("range"))
        rows, mean, spread = found.select(ROWS, "mean", "range").row(0)
        scored = rows
        if drawn:
            scored = plan.select(pl.col(SCORED).sum()).collect().item()
        elif record.two_phase:
            scored = Prices(**record.options["prices"]).rows_to_score(rows, mean, spread)
        return reduce(plan, record.strata, *_figures(record, score, rows, scored))

    reads = chain([PI], record.unit, inputs, drawn, [score[0]] if score else [])
    figures = pl.LazyFrame(schema=schema).select(_figures(record, score, 1, 1)).collect_schema()
    gives = {**{name: schema[name] for name in record.strata}, **figures}
    return run(frame, "design_summary", step, reads=reads, gives=gives)


def score_source(record: Record, schema: pl.Schema) -> tuple[str, int] | None:
    """The column that gives a design's score, and the power to which it is raised."""
    for role, power in _POWERS.items():
        if role in record.inputs:
            return record.inputs[role], power
    return ("score", 1) if "score" in schema and is_number(schema["score"]) else None


def _figures(
    record: Record, score: tuple[str, int] | None, rows: int, scored: int
) -> list[pl.Expr]:
    pi, share, cost = pl.col(PI), scored / rows, record.inputs.get("cost")
    labels = (pi.sum() * share).round(9)
    terms = risk_terms(real(score[0]) ** score[1] if score else pi * 0 + 1 / rows**2)
    certain = (pi * share >= 1).sum().cast(pl.Int64)
    figures = {
        "n_rows": pl.len().cast(pl.Int64),
        "expected_labels": labels,
        "expected_cost": labels if cost is None else (pi * real(cost)).sum(),
        "n_certain": certain,
        "max_weight": 1 / (pl.when(pi > 0).then(pi).min() * share),
        "risk": terms.sum(),
    }
    if record.cluster:
        first = pl.struct(record.cluster).is_first_distinct()
        figures["n_clusters"] = first.sum().cast(pl.Int64)
        figures["expected_clusters"] = (pi * first).sum().round(9)
    if record.design == "core_tail":
        figures["core_size"] = certain
    if record.design == "robust":
        positives = most_positives(record.options["prevalence"], rows)
        figures["n_positive"] = pl.lit(positives, pl.Int64)
        figures["worst_case_risk"] = terms.top_k(positives).sum()
    if record.design == "unit_se":
        figures["se_limit"] = pl.lit(record.options["se"], pl.Float64)
    if record.two_phase:
        prices = Prices(**record.options["prices"])
        figures["expected_cost"] = labels * prices.label_cost + scored * prices.proxy_cost
        figures["n_scored"] = pl.lit(scored, pl.Int64)
    return [figure.alias(name) for name, figure in figures.items()]
