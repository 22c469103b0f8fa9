"""What balancing columns take out of a variance. Arrays in, arrays out."""

from dataclasses import dataclass

from polars_annot.core.arrays import Floats, np
from polars_annot.estimate.grouping import divide

# A stretch of the walk gets a fit of its own if it has this many effective units a column.
_STRETCH = 8
# A heavy unit stays unsettled across stretches, so they count only where this share is effective.
_EVEN = 0.7


@dataclass(frozen=True)
class Balance:
    """The regression on the balancing columns (Deville and Tille 2005).

    A cube that walks in order keeps each stretch of the walk balanced, not only the whole, so
    each stretch has its own slopes.

    Attributes:
        bases: An orthonormal basis of the columns, by stretch, deviation and column.
        landing: What each deviation adds to the error through the imbalance that the landing left.
    """

    bases: Floats
    landing: Floats

    @classmethod
    def of(cls, columns: Floats, deviations: Floats, missed: Floats, *, in_order: bool) -> Balance:
        """From the columns over `pi`, their deviations, and the errors of their totals."""
        length = np.linalg.norm(columns, axis=1, keepdims=True)
        deviations = divide(deviations, length)
        axes, sizes, basis = np.linalg.svd(deviations, full_matrices=False)
        keep = sizes > 1e-9
        landing = divide(missed, length[:, 0]) @ axes[:, keep] / sizes[keep] @ basis[keep]
        weight = np.linalg.norm(divide(columns, length), axis=0)
        n_effective = divide(weight.sum(keepdims=True) ** 2, weight @ weight).item()
        in_order = in_order and n_effective >= _EVEN * len(weight)
        n_effective = min(n_effective, deviations.shape[1])
        n_stretches = int(n_effective / (_STRETCH * max(int(keep.sum()), 1))) if in_order else 1
        if n_stretches <= 1:
            return cls(basis[keep].T[None], landing)
        bases, sizes, _ = np.linalg.svd(_cut(deviations, n_stretches), full_matrices=False)
        return cls(bases * (sizes > 1e-9)[:, None], landing)

    @property
    def n_fitted(self) -> int:
        """The degrees of freedom that the fits take."""
        return round(float((self.bases**2).sum()))

    def residuals(self, deviations: Floats, inflation: Floats) -> Floats:
        """Columns whose squares sum to the variance, corrected for leverage."""
        parts, size = _cut(deviations, len(self.bases)), deviations.shape[1]
        parts = parts - self.bases @ (self.bases.swapaxes(1, 2) @ parts)
        leverage = (self.bases**2).sum(axis=2).ravel()[:size]
        left = parts.reshape(-1, len(deviations))[:size].T
        scale = np.sqrt(np.maximum(1 / inflation - leverage, 1e-3))
        return np.column_stack([left / scale, deviations @ self.landing])


def _cut(values: Floats, n_stretches: int) -> Floats:
    """By stretch, column of `values` and row of `values`. Zeros fill the last stretch."""
    padded = np.pad(values, [(0, 0), (0, -values.shape[1] % n_stretches)])
    return padded.T.reshape(n_stretches, -1, len(values))
