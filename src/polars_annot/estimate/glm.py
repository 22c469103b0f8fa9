"""Weighted fits of a generalised linear model in many groups at once. Arrays in, arrays out."""

from __future__ import annotations

from dataclasses import dataclass

from polars_annot.core.arrays import Flags, Floats, np
from polars_annot.estimate.grouping import Grouping, divide

_MOST_STEPS = 25


@dataclass(frozen=True)
class Fit:
    """By group.

    Attributes:
        inverse: The inverse of the information matrix.
        found: Which coefficients the rows determine: not collinear, and not infinite.
        mean, curvature: Each row's fitted mean, and that mean's slope in the linear predictor.
    """

    coefficients: Floats
    inverse: Floats
    found: Flags
    mean: Floats
    curvature: Floats


def fit(features: Floats, label: Floats, weight: Floats, groups: Grouping, family: str) -> Fit:
    """Solve `sum(weight x (label - mean)) = 0` by Newton's method. The first feature is 1."""
    coefficients = np.zeros((groups.size, len(features)))
    start = groups.mean(label, weight)
    if family != "binomial":
        coefficients[:, 0] = start if family == "gaussian" else np.log(np.maximum(start, 1e-8))
    tangled = None
    for _ in range(_MOST_STEPS):
        mean, curvature = _mean((features * groups.spread(coefficients.T)).sum(axis=0), family)
        inverse, lost = _invert(groups.grams((features * np.sqrt(weight * curvature)).T))
        tangled = lost if tangled is None else tangled
        step = np.einsum("gij,jg->gi", inverse, groups.sum(features * (weight * (label - mean))))
        if family == "gaussian":
            coefficients += step
            mean = (features * groups.spread(coefficients.T)).sum(axis=0)
            return Fit(coefficients, inverse, ~tangled, mean, curvature)
        if abs(step).max() < 1e-11:
            break
        change = groups.max(abs((features * groups.spread(step.T)).sum(axis=0)))
        coefficients += step / np.maximum(change / 5, 1)[:, None]
    return Fit(coefficients, inverse, ~(tangled | lost) & (abs(step) < 1e-5), mean, curvature)


def _mean(predictor: Floats, family: str) -> tuple[Floats, Floats]:
    if family == "gaussian":
        return predictor, np.ones_like(predictor)
    if family == "poisson":
        rate = np.exp(predictor)
        return rate, rate
    chance = (1 + np.tanh(predictor / 2)) / 2
    return chance, chance * (1 - chance)


def _invert(matrices: Floats) -> tuple[Floats, Flags]:
    """Generalised inverses, and which variables reach into the null space."""
    scale = divide(np.ones(1), np.sqrt(np.einsum("gii->gi", matrices)))
    outer = scale[:, :, None] * scale[:, None, :]
    values, vectors = np.linalg.eigh(matrices * outer)
    kept = (values > 1e-12)[:, None, :]
    inverse = (vectors * divide(kept * 1.0, values[:, None, :] * kept)) @ vectors.swapaxes(1, 2)
    return inverse * outer, (vectors**2 * ~kept).sum(axis=2) > 1e-8
