"""The least risk for a budget."""

from polars_annot.core.arguments import number
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.record import PI, Record
from polars_annot.design.allocate import Allocation
from polars_annot.design.plan import add_design
from polars_annot.design.scores import Scores


def design_optimal(
    frame: Frame,
    budget: float,
    *,
    score: Column = "score",
    cost: Column | float | None = None,
    pi_min: float = 0.0,
) -> Frame:
    """Set `pi = clip(lambda * sqrt(score / cost), pi_min, 1)`, spending the budget.

    This minimises the risk `sum(score * (1 / pi - 1))` subject to `sum(cost * pi) = budget`.
    A row with score zero gets `pi = 0`, and estimators refuse a target that depends on it.

    Args:
        frame: One row an entity, usually from `Panel.influence`.
        budget: The expected spend; without `cost`, the number of labels.
        score: What the row adds to the risk.
        cost: The price of the row's label.
        pi_min: A floor for rows with a positive score, which bounds the largest weight.

    Examples:
        >>> pl.DataFrame({"score": [1, 9, 0]}).annot.design_optimal(1)["pi"].to_list()
        [0.25, 0.75, 0.0]
    """
    table = Table(frame)
    budget, pi_min = number("budget", budget), number("pi_min", pi_min, high=1, ends="[]")
    scores = Scores.of(table, score, cost)
    allocation = Allocation(scores.ratio, scores.cost, low=scores.floor(pi_min))
    record = Record("optimal", {"budget": budget, "pi_min": pi_min}, scores.inputs)
    return add_design(table, record, lambda plan: allocation.apply(plan, budget, PI, scores.guards))
