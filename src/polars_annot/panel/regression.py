"""The regression of the units' shares on their features, before any label is known."""

from __future__ import annotations

from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.errors import DataError
from polars_annot.core.terms import collinear, solver

_AUTO_RIDGE = 1e-8


@dataclass(frozen=True)
class Regression:
    """The active units, in sorted order, and what maps their shares to coefficients.

    Attributes:
        units: `UNIT` and the denominator `TOTAL`, then the user's columns.
        features: X, one row a unit.
        operator: `X (X'X + ridge I)^-1`: the coefficients are its transpose times the shares.
        inactive: The `UNIT` of those that dropped out because their total is zero.
    """

    units: pl.DataFrame
    features: Floats
    operator: Floats
    ridge: float
    inactive: pl.DataFrame

    @classmethod
    def of(
        cls,
        units: pl.DataFrame,
        terms: dict[str, pl.Expr],
        ridge: float | str | None,
        inactive: pl.DataFrame,
    ) -> Regression:
        """Factorise the features of the active units."""
        if units.is_empty():
            raise DataError(
                "Every unit has a total of zero, so there are no shares. Check `count`."
            )
        features = feature_matrix(units, terms)
        amount = ridge_for(features, list(terms), ridge, "the units with a positive total")
        return cls(units, features, solver(features, amount), amount, inactive)

    def residuals(self, values: Floats) -> Floats:
        """What the features leave of `values`, which has one row a unit."""
        return values - self.features @ (self.operator.T @ values)

    @property
    def condition_number(self) -> float:
        """Of `X'X + ridge I`."""
        squares = np.linalg.svd(self.features, compute_uv=False) ** 2
        least = squares[-1] if len(squares) == self.features.shape[1] else 0.0
        return float((squares[0] + self.ridge) / (least + self.ridge))


def feature_matrix(units: pl.DataFrame, terms: dict[str, pl.Expr]) -> Floats:
    """One row a unit and one column a term."""
    columns = {f"__term_{place}": term for place, term in enumerate(terms.values())}
    return units.with_columns(**columns).select(*columns).to_numpy()


def ridge_for(features: Floats, terms: list[str], ridge: float | str | None, among: str) -> float:
    """The ridge to use. Without one, collinear terms are an error."""
    if ridge and not isinstance(ridge, str):
        return ridge
    tangled = collinear(features, terms)
    if tangled and ridge != "auto":
        raise DataError(
            f"The terms {tangled} are collinear among {among}, so their coefficients cannot be "
            "told apart. Drop one of them, or pass a number or 'auto' as `ridge`."
        )
    return _AUTO_RIDGE if tangled else 0.0
