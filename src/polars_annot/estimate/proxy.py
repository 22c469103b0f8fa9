"""The prediction of the labels from the proxies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Flags, Floats, Ints, np
from polars_annot.core.columns import is_number, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.vectors import TEXT, indicator
from polars_annot.estimate.features import Features
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.ridge import MOST_FOLDS, cross_fit
from polars_annot.estimate.sample import Sample, of_group
from polars_annot.estimate.values import Values

# A group with this many labels may depart from the common fit, along this many features.
_OWN_FIT_LABELS = 30
_OWN_FIT_FEATURES = 8


@dataclass(frozen=True)
class Guess:
    """A prediction of each label on every row of the frame.

    Attributes:
        expressions: The prediction, one a label.
        fitted: Their values on the sampled rows.
        unseen: What stands in for those: predictions made without the row's own label.
    """

    expressions: list[pl.Expr]
    fitted: Floats
    unseen: Floats

    @classmethod
    def fixed(cls, sample: Sample, expressions: list[pl.Expr]) -> Guess:
        """A prediction that owes nothing to the labels."""
        values = sample.evaluate(expressions)
        return cls(expressions, values, values)


def predict(
    sample: Sample,
    values: Values,
    importance: Floats | float = 1.0,
    more: Sequence[str | pl.Expr] = (),
) -> Guess | None:
    """Predict `values` from the request's proxies, if it has any.

    Args:
        importance: The size of each sampled row's multiplier in the target.
        more: Further predictors for a tuned fit.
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
    unit, fold = _folds(sample)
    known = ~np.isnan(values.matrix[0])
    if len(np.unique(unit[known])) < 3:
        return None
    features = Features.of(sample, [*request.proxy, *more])
    weight = _fit_weights(sample, importance, known)
    centre = np.nanmean(values.matrix, axis=1, keepdims=True)
    scale = np.nanstd(values.matrix, axis=1, keepdims=True)
    scale[scale == 0] = 1.0
    labels = np.nan_to_num((values.matrix - centre) / scale)

    everyone = Grouping(np.zeros(len(fold), np.intp), 1)
    (fit,), unseen = cross_fit(features.matrix, labels, weight, fold, everyone)
    fit = fit * scale.T
    fit[0] += centre[:, 0]
    expressions = [
        features.linear(column[0], column[1:]).clip(float(low), float(high))
        for column, low, high in zip(fit.T, values.low[:, 0], values.high[:, 0], strict=True)
    ]
    fitted = np.clip(fit[:1].T + fit[1:].T @ features.matrix, values.low, values.high)
    guess = Guess(expressions, fitted, np.clip(centre + scale * unseen, values.low, values.high))
    if not request.domain:
        return guess
    return _within_groups(sample, guess, features, values, centre, scale, weight, fold)


def as_given(sample: Sample, names: pl.DataFrame) -> list[pl.Expr]:
    """For `tune=False`: each label's own proxy. A gap in it is filled with its mean."""
    request, schema = sample.request, sample.rows.schema
    categorical = "class" in names.columns
    fits = (lambda dtype: isinstance(dtype, TEXT)) if categorical else is_number
    if len(request.proxy) != len(request.labels) or not all(fits(schema[p]) for p in request.proxy):
        raise ArgumentError(
            f"With tune=False the proxy is the prediction, so {request.labels} needs one "
            f"{'categorical' if categorical else 'numeric'} proxy each, got {request.proxy}. "
            "Pass that, or leave `tune` on."
        )
    proxy_of = dict(zip(request.labels, request.proxy, strict=True))
    if categorical:
        return [indicator(proxy_of[label], level) for label, level in names.rows()]
    finite = [pl.when(real(name).is_finite()).then(real(name)) for name in request.proxy]
    means = sample.frame.select(value.mean() for value in finite).collect().row(0)
    return [value.fill_null(mean or 0.0) for value, mean in zip(finite, means, strict=True)]


def _folds(sample: Sample) -> tuple[Ints, Ints]:
    """Each row's rank in the random order of the sampled units, and its fold."""
    record = sample.request.record
    keys = sample.keys
    if record.cluster:
        clusters = Grouping.of(sample.rows, record.unit)
        least = np.full(clusters.size, np.iinfo(np.uint64).max, np.uint64)
        np.minimum.at(least, clusters.codes, keys)
        keys = least[clusters.codes]
    unit = np.unique(keys, return_inverse=True)[1]
    return unit, unit % MOST_FOLDS


def _fit_weights(sample: Sample, importance: Floats | float, known: Flags) -> Floats:
    """What a row's squared miss adds to the variance, kept within bounds that steady the fit."""
    cost = sample.weight**2 * np.maximum(1 - sample.pi, 0) * importance**2
    typical = cost[known].mean()
    return np.clip(cost / typical if typical else np.ones_like(cost), 0.1, 5.0) * known


def _within_groups(
    sample: Sample,
    guess: Guess,
    features: Features,
    values: Values,
    centre: Floats,
    scale: Floats,
    weight: Floats,
    fold: Ints,
) -> Guess:
    """Add each large group's own fit to what the common one leaves."""
    inside = sample.known & (sample.group >= 0)
    large = np.bincount(sample.group[inside], minlength=sample.n_groups) >= _OWN_FIT_LABELS
    rows = np.flatnonzero(inside & large[sample.group])
    if len(features.matrix) <= _OWN_FIT_FEATURES:
        controls, fitted, unseen = features.each(), features.matrix, features.matrix
    else:
        parts = zip(guess.expressions, centre[:, 0], scale[:, 0], strict=True)
        controls = [(value - middle) / size for value, middle, size in parts]
        fitted, unseen = (guess.fitted - centre) / scale, (guess.unseen - centre) / scale
    if not len(rows) or len(controls) > _OWN_FIT_FEATURES:
        return guess

    groups = Grouping((np.cumsum(large) - 1)[sample.group[rows]], int(large.sum()))
    left = ((values.matrix - guess.unseen) / scale)[:, rows]
    fits, corrections = cross_fit(unseen[:, rows], left, weight[rows], fold[rows], groups)
    table = np.zeros((sample.n_groups, *fits.shape[1:]))
    table[large] = fits * scale.T
    terms = [pl.lit(1.0), *controls]
    expressions = [
        pl.sum_horizontal(
            common, *(term * of_group(row) for term, row in zip(terms, own, strict=True))
        )
        for common, own in zip(guess.expressions, table.T, strict=True)
    ]
    design = np.vstack([np.ones(len(fold)), fitted])
    shift = np.einsum("npk,pn->kn", table[np.maximum(sample.group, 0)], design)
    held_out = guess.unseen + shift
    held_out[:, rows] = guess.unseen[:, rows] + scale * corrections
    return replace(guess, expressions=expressions, fitted=guess.fitted + shift, unseen=held_out)
