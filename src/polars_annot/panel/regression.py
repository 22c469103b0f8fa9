"""The regression of the units' shares on their features, before any label is known."""

from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.errors import DataError
from polars_annot.core.terms import collinear

_AUTO_RIDGE = 1e-8


@dataclass(frozen=True)
class Regression:
    """The active units, in sorted order, and what maps their shares to coefficients.

    Attributes:
        units: `UNIT` and the denominator `TOTAL`, then the user's columns.
        basis, triangle: Q and R, where `X = QR` has one row a unit and `R'R = X'X + ridge I`.
        operator: `X (X'X + ridge I)^-1`: the coefficients are its transpose times the shares.
        inactive: The `UNIT` of those that dropped out because their total is zero.
    """

    units: pl.DataFrame
    basis: Floats
    triangle: Floats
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
        # `X'X` is never formed, since that would square the condition number.
        basis, triangle = np.linalg.qr(features)
        if amount := ridge_for(triangle, list(terms), ridge, "the units with a positive total"):
            stacked = np.vstack([features, np.sqrt(amount) * np.eye(len(terms))])
            basis, triangle = np.linalg.qr(stacked)
            basis = basis[: len(features)]
        operator = basis @ np.linalg.inv(triangle).T
        # What is zero but for rounding must be zero, or it would earn a huge weight.
        for column in operator.T:
            size = abs(column)
            column[size < 1e-12 * size.max()] = 0.0
        return cls(units, basis, triangle, operator, amount, inactive)

    def residuals(self, values: Floats) -> Floats:
        """What the features leave of `values`, which has one row a unit."""
        return values - self.basis @ (self.basis.T @ values)

    @property
    def freedom(self) -> int:
        """Units less terms."""
        return self.units.height - len(self.triangle)

    @property
    def condition_number(self) -> float:
        """Of `X'X + ridge I`."""
        return float(np.linalg.cond(self.triangle) ** 2)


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
