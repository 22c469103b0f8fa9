"""The least worst-case risk for a rare trait."""

import math

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.engine import plan_of
from polars_annot.core.guards import ROWS, check
from polars_annot.core.record import PI, Record
from polars_annot.design.allocate import MULTIPLIER, Allocation
from polars_annot.design.plan import add_design
from polars_annot.design.scores import Scores

_TOLERANCE = 1e-9


def design_robust(
    frame: Frame,
    budget: float,
    *,
    prevalence: float,
    score: Column = "score",
    cost: Column | float | None = None,
    pi_min: float = 1e-4,
) -> Frame:
    """Minimise the risk under the worst placing of a trait that at most a share of rows have.

    With `M = ceil(prevalence * N)`, the worst case is the sum of the M largest terms
    `t = score * (1 / pi - 1)`, which equals the minimum over tau of `M tau + sum(max(t - tau, 0))`
    (Rockafellar and Uryasev 2000). For a given tau the best design is `design_optimal` capped
    where `t` reaches tau. At prevalence 1 the two designs are the same.

    Args:
        frame: One row an entity, usually from `Panel.influence`.
        budget: The expected spend; without `cost`, the number of labels.
        prevalence: The largest share of rows that may have the trait.
        score: What the row adds to the risk if it has the trait.
        cost: The price of the row's label.
        pi_min: A floor for rows with a positive score.

    Examples:
        >>> df = pl.DataFrame({"score": [1.0, 2.0, 4.0, 8.0]})
        >>> df.annot.design_robust(2, prevalence=0.25)["pi"].round(2).to_list()
        [0.26, 0.41, 0.59, 0.74]
    """
    table = Table(frame)
    budget, pi_min = number("budget", budget), number("pi_min", pi_min, high=1, ends="[]")
    prevalence = number("prevalence", prevalence, high=1, ends="(]")
    scores = Scores.of(table, score, cost)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        positives = most_positives(prevalence, check(plan, scores.guards)[ROWS].item())
        rows = plan.select(*set(scores.inputs.values())).filter(scores.score > 0).collect()
        tau = _best_threshold(rows, scores, budget, pi_min, positives)
        return _capped(scores, pi_min, tau).apply(plan, budget, PI)

    options = {"budget": budget, "prevalence": prevalence, "pi_min": pi_min}
    return add_design(table, Record("robust", options, scores.inputs), rule)


def most_positives(prevalence: float, n_rows: int) -> int:
    """How many rows may have the trait."""
    return max(1, math.ceil(round(prevalence * n_rows, 9)))


def _cap(score: pl.Expr, pi_min: float, tau: float) -> pl.Expr:
    """The `pi` at which a row's term of the risk is tau, or the floor."""
    return pl.max_horizontal(score / (score + tau), pi_min)


def _capped(scores: Scores, pi_min: float, tau: float) -> Allocation:
    cap = _cap(scores.score, pi_min, tau) if tau else 1.0
    if isinstance(cap, pl.Expr):
        cap = cap * (scores.score > 0)
    return Allocation(scores.ratio, scores.cost, low=scores.floor(pi_min), high=cap)


def _best_threshold(
    rows: pl.DataFrame, scores: Scores, budget: float, pi_min: float, positives: int
) -> float:
    """The tau at which the worst case stops falling."""
    from scipy.optimize import brentq

    if rows.is_empty():
        return 0.0
    score = pl.col("score")
    costs = {} if scores.cost is None else {"cost": scores.cost}
    rows = rows.select(score=scores.score, ratio=scores.ratio, **costs)
    cost = pl.col("cost") if costs else None

    def with_cap(tau: float) -> pl.LazyFrame:
        return plan_of(rows).with_columns(cap=_cap(score, pi_min, tau))

    def spare(log_tau: float) -> float:
        """The budget left when every term is brought down to tau."""
        spent = pl.col("cap") if cost is None else pl.col("cap") * cost
        return budget - float(with_cap(math.exp(log_tau)).select(spent.sum()).collect().item())

    def excess(log_tau: float) -> float:
        """Minus the slope of the worst case in tau: the rows' multipliers, less M."""
        tau = math.exp(log_tau)
        capped = with_cap(tau)
        allocation = Allocation(pl.col("ratio"), cost, low=pi_min, high=pl.col("cap"))
        wanted = pl.col("ratio") * allocation.solve(capped, budget)[MULTIPLIER].item()
        share = pl.min_horizontal(pl.col("cap") / wanted, 1.0) ** 2
        above_floor = score / (score + tau) > pi_min
        return float(capped.select((share * above_floor).sum()).collect().item()) - positives

    least, most = rows.select(score.min(), score.max().alias("most")).row(0)
    low, high = math.log(least) - 40, math.log(most) + 60
    if spare(low) >= 0 or spare(high) <= 0 or excess(low) <= 0:
        return 0.0
    # Past this tau the caps could not take the whole budget.
    last = brentq(spare, low, high, xtol=1e-14)
    high = last - _TOLERANCE
    if excess(high) >= 0:
        return math.exp(last)
    reach = 1.0
    while excess(high - reach) < 0:
        high, reach = high - reach, 2 * reach
    return math.exp(brentq(excess, high - reach, high, xtol=_TOLERANCE))
