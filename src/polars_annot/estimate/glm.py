"""Weighted fits of a generalised linear model in many groups at once. Arrays in, arrays out."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from polars_annot.core.arrays import Flags, Floats, np
from polars_annot.estimate.grouping import Grouping, divide

_MOST_STEPS = 25
# Some rows: their features (1, then others of about that size), weights and groups.
type Batch = tuple[Floats, Floats, Grouping]


@dataclass(frozen=True)
class Fit:
    """By group.

    Attributes:
        inverse: The inverse of the information matrix.
        found: Which coefficients the rows determine: not collinear, and not infinite.
    """

    family: str
    coefficients: Floats
    inverse: Floats
    found: Flags

    @classmethod
    def of(cls, batch: Batch, label: Floats, family: str) -> Fit:
        """Solve `sum(weight x (label - mean)) = 0`."""
        features, weight, groups = batch
        start = np.zeros((groups.size, len(features)))
        if family != "binomial":
            level = groups.mean(label, weight)
            start[:, 0] = level if family == "gaussian" else np.log(np.maximum(level, 1e-8))
        gap = groups.sum(features * (weight * (label - _mean(batch, start, family)[0])))
        return cls.moved(lambda: [batch], start, gap, family)

    @classmethod
    def moved(
        cls, batches: Callable[[], Iterable[Batch]], start: Floats, gap: Floats, family: str
    ) -> Fit:
        """Move from `start` until `sum(weight x mean)` has grown by `gap`, by Newton's method."""
        coefficients, tangled = start, np.zeros(start.shape, bool)
        for taken in range(_MOST_STEPS):
            left, information = gap, np.zeros((*start.shape, start.shape[1]))
            for batch in batches():
                features, weight, groups = batch
                mean, curvature = _mean(batch, coefficients, family)
                left = left - groups.sum(
                    features * (weight * (mean - _mean(batch, start, family)[0]))
                )
                information += groups.grams((features * np.sqrt(weight * curvature)).T)
            inverse, lost = _invert(information)
            tangled = tangled if taken else lost
            step = np.einsum("gij,jg->gi", inverse, left)
            if family == "gaussian":
                return cls(family, coefficients + step, inverse, ~tangled)
            longest = abs(step).max(axis=1, keepdims=True)
            coefficients = coefficients + step / np.maximum(longest / 3, 1)
            if (longest < 1e-11).all():
                break
        return cls(family, coefficients, inverse, ~(lost | tangled) & (abs(step) < 1e-5))

    def unless_lost(self, other: Fit) -> Fit:
        """This fit in the groups where it determines as much as `other`, else that one."""
        worse = np.asarray((other.found & ~self.found).any(axis=1))
        return Fit(
            self.family,
            np.where(worse[:, None], other.coefficients, self.coefficients),
            np.where(worse[:, None, None], other.inverse, self.inverse),
            other.found,
        )

    def means(self, batch: Batch) -> tuple[Floats, Floats]:
        """Each row's fitted mean, and that mean's slope in the linear predictor."""
        return _mean(batch, self.coefficients, self.family)


def _mean(batch: Batch, coefficients: Floats, family: str) -> tuple[Floats, Floats]:
    features, _, groups = batch
    predictor = (features * groups.spread(coefficients.T)).sum(axis=0)
    if family == "gaussian":
        return predictor, np.ones_like(predictor)
    if family == "poisson":
        rate = np.exp(np.minimum(predictor, 200))
        return rate, rate
    chance = (1 + np.tanh(predictor / 2)) / 2
    return chance, chance * (1 - chance)


def _invert(matrices: Floats) -> tuple[Floats, Flags]:
    """Generalised inverses, and which variables reach into the null space."""
    scale = divide(np.ones(1), np.sqrt(np.einsum("gii->gi", matrices)))
    outer = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(matrices * outer)
    kept = (values > 1e-12)[:, None, :]
    inverse = (vectors * divide(np.ones(1), values[:, None, :] * kept)) @ vectors.swapaxes(1, 2)
    return inverse * outer, (vectors**2 * ~kept).sum(axis=2) > 1e-8
