"""The prediction of the labels from the proxies."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.core.columns import real
from polars_annot.core.errors import DataError
from polars_annot.core.vectors import indicator
from polars_annot.estimate.extrapolation import extrapolated
from polars_annot.estimate.features import Features
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.ridge import MOST_FOLDS, cross_fit
from polars_annot.estimate.sample import Sample, of_group
from polars_annot.estimate.values import Values

# A group with this many labels may depart from the common fit, along this many features.
_OWN_FIT_LABELS = 30
_OWN_FIT_FEATURES = 8


def predict(
    sample: Sample,
    values: Values,
    importance: Floats | float = 1.0,
    more: Sequence[str] = (),
    *,
    by_group: bool = True,
) -> Guess | None:
    """Predict `values` from the request's proxies, if it has any.

    The common fit is made on all labelled rows whatever the groups, so `by` and `where` agree.

    Args:
        importance: The size of each sampled row's multiplier in the target.
        more: Further predictors for a tuned fit.
        by_group: Add each large group's own fit to what the common one leaves.
    """
    request = sample.request
    if not request.proxy:
        return None
    if sample.sizes is None:
        raise DataError(
            "With a `proxy`, `by` and `where` must be known on every row, but one of them is null "
            "on all rows that were not selected. Leave out `proxy`, or use `estimate_ratio`."
        )
    if not request.tune:
        return Guess.fixed(sample, as_given(sample, values.names))
    unit = sample.ranks
    known = ~np.isnan(values.matrix[0])
    if np.count_nonzero(np.bincount(unit[known])) < 3:
        return None
    features = Features.of(sample, [*request.proxy, *more])
    weight, fold = _fit_weights(sample, importance), unit % MOST_FOLDS
    centre = values.matrix[:, known].mean(axis=1, keepdims=True)
    scale = values.matrix[:, known].std(axis=1, keepdims=True)
    scale[scale == 0] = 1.0
    labels = np.nan_to_num((values.matrix - centre) / scale)

    everyone = Grouping(np.zeros(len(fold), np.intp), 1)
    (fit,), held_out = cross_fit(features.matrix, labels, weight, fold, everyone)
    fit = fit * scale.T
    fit[0] += centre[:, 0]
    expressions = [features.linear(column[0], column[1:]) for column in fit.T]
    fitted, unseen = fit[:1].T + fit[1:].T @ features.matrix, held_out(features.matrix)
    guess = Guess(expressions, fitted, centre + scale * unseen).within(values)
    if (plain := features.without_pairs(unit, known)) is not None:
        wary = values.clipped(centre + scale * held_out(plain))
        helped = abs(values.matrix - wary) > abs(values.matrix - guess.unseen)
        guess = replace(guess, lucky=(guess.unseen - wary) * helped)
    own = None
    if by_group and request.domain:
        controls = Guess(features.each(), features.matrix, features.matrix)
        if len(features.matrix) > _OWN_FIT_FEATURES:
            controls = guess.scaled(centre, scale)
        if len(controls.expressions) <= _OWN_FIT_FEATURES:
            own = _fit_in_groups(
                sample, (values.matrix - guess.unseen) / scale, controls, weight, fold
            )
    if own is not None:
        guess = guess.plus(own := own.scaled(0 * scale, 1 / scale))
    return extrapolated(guess, own, values, sample, features, fit[1:])


def shrunk(sample: Sample, label: Floats, guess: Guess) -> Guess:
    """One prediction, centred in each group and scaled by its cross-fitted slope within [0, 1]."""
    rows = np.flatnonzero(sample.known & (sample.group >= 0))
    groups = Grouping(sample.group[rows], sample.n_groups)
    weight, value = _fit_weights(sample, 1.0)[rows], guess.unseen[0, rows]
    centre = groups.mean(value, weight)
    value = value - groups.spread(centre)
    left = label[rows] - groups.spread(groups.mean(label[rows], weight))
    products = weight * value * np.array([left, value])
    folds = Grouping.of_pairs(groups, Grouping(sample.ranks[rows] % MOST_FOLDS, MOST_FOLDS))[0]
    whole = groups.sum(products)
    others = groups.spread(whole) - folds.spread(folds.sum(products))
    slope, group = np.clip(divide(*whole), 0, 1), np.maximum(sample.group, 0)
    fitted, unseen = (
        (part - centre[group]) * slope[group] for part in (guess.fitted, guess.unseen)
    )
    unseen[0, rows] = value * np.clip(divide(*others), 0, 1)
    return Guess([(guess.expressions[0] - of_group(centre)) * of_group(slope)], fitted, unseen)


def _fit_in_groups(
    sample: Sample, labels: Floats, controls: Guess, weight: Floats, fold: Ints
) -> Guess | None:
    """Each large group's own fit of `labels` on `controls`, and zero in the others."""
    inside = sample.known & (sample.group >= 0)
    large = np.bincount(sample.group[inside], minlength=sample.n_groups) >= _OWN_FIT_LABELS
    rows = np.flatnonzero(inside & large[sample.group])
    if not len(rows):
        return None
    groups = Grouping((np.cumsum(large) - 1)[sample.group[rows]], int(large.sum()))
    fits, held_out = cross_fit(
        controls.unseen[:, rows], labels[:, rows], weight[rows], fold[rows], groups
    )
    table = np.zeros((sample.n_groups, *fits.shape[1:]))
    table[large] = fits
    terms = [pl.lit(1.0), *controls.expressions]
    expressions = [
        pl.sum_horizontal(term * of_group(row) for term, row in zip(terms, own, strict=True))
        for own in table.T
    ]
    design = np.vstack([np.ones(len(fold)), controls.fitted])
    fitted = np.einsum("npk,pn->kn", table[np.maximum(sample.group, 0)], design)
    unseen = fitted.copy()
    unseen[:, rows] = held_out(controls.unseen[:, rows])
    return Guess(expressions, fitted, unseen)


def as_given(sample: Sample, names: pl.DataFrame) -> list[pl.Expr]:
    """For `tune=False`: each label's own proxy. A gap in it is filled with its mean."""
    request = sample.request
    if "class" in names.columns:
        proxy_of = dict(zip(request.labels, request.proxy, strict=True))
        return [indicator(proxy_of[label], level) for label, level in names.rows()]
    finite = [pl.when(real(name).is_finite()).then(real(name)) for name in request.proxy]
    means = sample.frame.select(value.mean() for value in finite).collect().row(0)
    return [value.fill_null(mean or 0.0) for value, mean in zip(finite, means, strict=True)]


def _fit_weights(sample: Sample, importance: Floats | float) -> Floats:
    """What a row's squared miss adds to the variance, kept within bounds that steady the fit."""
    cost = sample.weight**2 * np.maximum(1 - sample.pi, 0) * importance**2
    typical = cost[sample.known].mean()
    relative = np.clip(cost / typical, 0.1, 5.0) if typical else 1.0
    return np.where(sample.known, relative, 0.0)
