"""The score and cost columns that the risk-based designs share."""

from dataclasses import dataclass

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.guards import Within
from polars_annot.core.record import PI
from polars_annot.design.plan import named


@dataclass(frozen=True)
class Scores:
    """A design's risk is `sum(score * (1 / pi - 1))` and its cost `sum(cost * pi)`."""

    score_name: str
    cost_name: str | None = None

    @classmethod
    def of(cls, table: Table[Frame], score: Column, cost: Column | float | None) -> Scores:
        """Resolve the two arguments. A number is the cost of every row."""
        costs = cost if isinstance(cost, Column | None) else pl.lit(number("cost", cost))
        return cls(
            table.name("score", score, numeric=True), table.optional("cost", costs, numeric=True)
        )

    @property
    def inputs(self) -> dict[str, str]:
        """For the record."""
        return named(score=self.score_name, cost=self.cost_name)

    @property
    def score(self) -> pl.Expr:
        """The scores."""
        return real(self.score_name)

    @property
    def cost(self) -> pl.Expr | None:
        """The costs, or None where each is 1."""
        return None if self.cost_name is None else real(self.cost_name)

    @property
    def ratio(self) -> pl.Expr:
        """`sqrt(score / cost)`, to which the best `pi` is proportional."""
        return (self.score if self.cost is None else self.score / self.cost).sqrt()

    @property
    def guards(self) -> list[Within]:
        """Scores are not negative and costs are positive."""
        return [Within(role, name, positive=role == "cost") for role, name in self.inputs.items()]

    def floor(self, pi_min: float) -> pl.Expr | float:
        """`pi_min` on the rows that have a score, and 0 on the rest."""
        return (self.score > 0) * pi_min if pi_min else 0.0


def risk_terms(score: pl.Expr) -> pl.Expr:
    """Each row's part of the variance under independent draws."""
    return pl.when(score > 0).then(score * (1 / pl.col(PI) - 1)).otherwise(0.0)
