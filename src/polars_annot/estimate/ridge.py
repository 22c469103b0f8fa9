"""A cross-fitted ridge regression, averaged over its penalties. Arrays in, arrays out."""

from collections.abc import Callable

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.estimate.grouping import Grouping, divide

MOST_FOLDS = 20
# Penalties, as shares of the rows' total weight.
_PENALTIES = (1e-6, 1e-3, 4e-3, 0.012, 0.035, 0.1, 0.3, 1.0)
# A feature's prior scale is its correlation with the label to one of these powers.
_POWERS = (0.0, 1.0, 2.5)
# The prior odds that no feature has an effect, over the root of their number.
_NO_EFFECT = 0.12
_TEMPERATURE = 2.0


def cross_fit(
    features: Floats, labels: Floats, weight: Floats, fold: Ints, groups: Grouping
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """Fit each label in each group, on all folds and on all but one.

    Every penalty and every way of scaling the features is a candidate, and so is no effect at
    all. They are averaged with weights that fall exponentially with the cross-validated error,
    which is steadier than picking one. All of it comes from each fold's cross-products.

    Args:
        features, labels: One row a variable and one column a sampled row.

    Returns:
        The coefficients of the whole fits, by group, then intercept and features, then label;
        and a function from features to each row's prediction by the fit that did not see its fold.
    """
    n_folds, size = int(fold.max()) + 1, len(features) + 1
    design = np.vstack([np.ones(len(weight)), features])
    cells = Grouping(groups.codes * n_folds + fold, groups.size * n_folds)
    held = cells.grams((np.vstack([design, labels]) * np.sqrt(weight)).T)
    held = held.reshape(groups.size, n_folds, *held.shape[1:])
    whole = held.sum(axis=1, keepdims=True)
    fits = _candidates(np.concatenate([whole - held, whole], axis=1), size)

    tried = fits[:, :, :-1]
    squares = np.einsum("gfkk->gfk", held[..., size:, size:])
    errors = squares + (
        tried * (held[..., :size, :size] @ tried - 2 * held[..., :size, size:])
    ).sum(-2)
    errors = np.maximum(errors.sum(axis=2), 1e-14 * squares.sum(axis=1) + 1e-300)
    n_rows = divide(groups.sum(weight) ** 2, groups.sum(weight**2))[:, None]
    odds = (errors / errors.min(axis=0)) ** (-n_rows / 2 / _TEMPERATURE)
    odds[0] *= _NO_EFFECT * np.sqrt(size - 1) * (len(odds) - 1) + 1e-12
    blend = np.einsum("cgfpk,cgk->gfpk", fits, odds / odds.sum(axis=0))

    def held_out(features: Floats) -> Floats:
        unseen = blend[groups.codes, fold, 0].T
        for place, feature in enumerate(features, start=1):
            unseen += feature * blend[groups.codes, fold, place].T
        return np.asarray(unseen)

    return blend[:, -1], held_out


def _candidates(products: Floats, size: int) -> Floats:
    """Coefficients by candidate, group, fold, term and label. The first has no effects."""
    mass = products[..., :1, :1]
    means = divide(products[..., :1, 1:], mass)
    covariance = divide(products[..., 1:, 1:], mass) - means.swapaxes(-1, -2) * means
    split = size - 1
    xx, xy = covariance[..., :split, :split], covariance[..., :split, split:]
    variances = np.maximum(np.einsum("...ii->...i", covariance), 1e-12)
    shared = (xy**2 / variances[..., None, split:]).sum(axis=-1) / variances[..., :split]
    strength = np.sqrt(divide(shared, shared.max(axis=-1, keepdims=True, initial=0.0)))

    slopes = [np.zeros((1, *xy.shape))]
    penalties = np.array(_PENALTIES).reshape(-1, 1, 1, 1, 1)
    for power in _POWERS if split > 1 else _POWERS[:1]:
        scale = strength[..., None] ** power
        values, vectors = np.linalg.eigh(scale * xx * scale.swapaxes(-1, -2))
        along = vectors.swapaxes(-1, -2) @ (scale * xy)
        slopes.append(scale * (vectors @ (along / (abs(values[..., None]) + penalties))))
    slope = np.concatenate(slopes)
    return np.concatenate([means[..., split:] - means[..., :split] @ slope, slope], axis=-2)
