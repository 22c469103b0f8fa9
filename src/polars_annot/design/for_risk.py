"""The least cost for a risk."""

import math

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.errors import DataError
from polars_annot.core.guards import check
from polars_annot.core.record import PI, Record
from polars_annot.design.allocate import MULTIPLIER, Allocation
from polars_annot.design.plan import add_design
from polars_annot.design.scores import Scores


def design_for_risk(
    frame: Frame, risk: float, *, score: Column = "score", cost: Column | float | None = None
) -> Frame:
    """Minimise `sum(cost * pi)` subject to `sum(score * (1 / pi - 1)) <= risk`.

    The solution is `pi = min(1, lambda * sqrt(score / cost))`. The ceiling holds for independent
    draws, so `draw` defaults to Poisson sampling. For one contrast, `risk` is its squared
    standard error; with unit label norms that is a bound for any 0/1 label.

    Examples:
        >>> pl.DataFrame({"score": [1.0] * 10}).annot.design_for_risk(40.0)["pi"][0]
        0.2
    """
    table = Table(frame)
    risk = number("risk", risk, ends="[)")
    scores = Scores.of(table, score, cost)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        total = check(plan, scores.guards, scores.score.sum().alias("total"))["total"].item()
        if not total:
            raise DataError("Every score is zero, so no label lowers the risk. Check `score`.")
        if not risk:
            return plan.with_columns((scores.score > 0).cast(pl.Float64).alias(PI))
        # The weights 1 / pi are an allocation too: they buy risk at the price `score`.
        weights = Allocation(1 / scores.ratio, scores.score, low=1.0, high=math.inf)
        inverse = weights.solve(plan.filter(scores.score > 0), risk + total)[MULTIPLIER].item()
        multiplier = 1 / inverse if inverse else math.inf
        pi = Allocation(scores.ratio).value(multiplier)
        return plan.with_columns(pl.when(scores.score > 0).then(pi).otherwise(0.0).alias(PI))

    return add_design(table, Record("for_risk", {"risk": risk}, scores.inputs), rule)
