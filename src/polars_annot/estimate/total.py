"""The one estimator: `sum(h m) + sum over the sample of h (a - m) / pi`."""

from __future__ import annotations

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.record import PI
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.proxy import Guess
from polars_annot.estimate.values import Values


def total(
    domain: Domain, values: Values, guess: Guess | None, *, centre: bool, mean: bool = False
) -> Linear:
    """One output for each label and term, the terms of a label side by side.

    Args:
        centre: Scale the weights so that they reproduce the frame's sum of `h` (Hajek 1971).
            For multipliers that are not negative.
        mean: Divide by the sum of `h`.
    """
    sample, cells, h = domain.sample, domain.cells, domain.multipliers
    groups = cells.groups
    lever = h * cells.take(sample.weight)
    size = abs(lever)
    drawn = groups.sum(size)
    mass = drawn if domain.mass is None else domain.mass
    labels = filled(cells, values)[:, None]
    left = labels if guess is None else labels - cells.take(guess.unseen)[:, None]
    offset = divide(groups.sum(left * size), drawn)
    scale = np.ones((1, 1, 1)) if values.scale is None else cells.take(values.scale)[:, None]
    if values.scale is None or centre or (mean and domain.mass is None):
        miss = left - groups.spread(offset)
    else:
        miss = left - scale * groups.spread(divide(offset * drawn, groups.sum(scale * size)))
    base = 0.0 if guess is None or not guess.expressions else _predicted(domain, guess, centre)

    unit = divide(np.ones(1), mass) if mean else np.ones(1)
    centre = centre or (mean and domain.mass is None)
    if centre:
        estimate = np.where(drawn > 0, base * unit + offset * (1.0 if mean else mass), np.nan)
        lever *= groups.spread(divide(mass * unit, drawn))
    else:
        estimate = (base + groups.sum(lever * left)) * unit
        lever = lever * groups.spread(unit) if mean else lever
    miss *= lever
    error = miss if centre else lever * left
    if centre and guess is None:
        process = error
    elif centre or mean:
        process = lever * (labels - groups.spread(divide(groups.sum(labels * size), drawn)))
    else:
        process = lever * labels

    low, high = values.low[:, None], values.high[:, None]
    reach = high - low if centre or guess is not None else np.maximum(abs(low), abs(high))
    unseen = domain.unseen * (high - low)
    # Rows that outweigh a group's sampled ones are no larger than the smallest of those.
    smallest = 1.0 if values.scale is None else divide(np.ones(1), groups.max(1 / scale))
    beyond = np.broadcast_to(domain.beyond * unit * (high - low) * smallest, unseen.shape)
    size, share = abs(lever), size
    by_entry = error, process, miss, lever * (low * scale - labels), lever * (high * scale - labels)
    parts = (
        *by_entry,
        size * (values.gap[:, None] * scale),
        unseen,
        beyond,
        groups.sum(size if values.scale is None else size * scale)
        * (values.tail[:, None] * (high - low)),
        _trimmed(domain) * unit * reach,
    )
    outputs = len(labels) * len(h)
    flat = [part.reshape(outputs, part.shape[-1]) for part in (estimate, *parts)]
    if centre:
        flat[3] = flat[1]  # one array, which `Shape` then sums only once
    leverage = divide(share, groups.spread(drawn)) if centre and len(h) == 1 else None
    return Linear(cells, *flat, leverage=leverage)  # type: ignore[misc, arg-type]


def total_limits(domain: Domain, values: Values) -> tuple[Floats, Floats]:
    """For one term with `h >= 0`: the labelled rows' part is known, and the rest is in range."""
    low, high = values.mean_limits()
    if domain.mass is None:
        return np.where(low < 0, -np.inf, 0.0), np.where(high > 0, np.inf, 0.0)
    groups, take = domain.cells.groups, domain.cells.take
    shares = domain.multipliers * take(domain.sample.known)
    known = groups.sum(shares * np.nan_to_num(take(values.matrix)))
    rest = domain.mass - groups.sum(shares)
    some = rest > 1e-9 * domain.mass
    return known + np.where(some, low, 0.0) * rest, known + np.where(some, high, 0.0) * rest


def filled(cells: Cells, values: Values) -> Floats:
    """The entries' labels. For `missing="bounds"` a gap takes its group's mean for now."""
    groups, sample = cells.groups, cells.units.sample
    labels, known = cells.take(values.matrix), cells.take(sample.known)
    if known.all() or not np.isnan(labels).any():
        return labels
    weight = cells.take(sample.weight) * known
    means = groups.mean(np.nan_to_num(labels), weight)
    means = np.where(groups.sum(weight) > 0, means, (values.low + values.high) / 2)
    return np.where(known, labels, groups.spread(means))


def _predicted(domain: Domain, guess: Guess, centre: bool) -> Floats:
    """The frame's totals of the prediction, with the cross-fitted one on the sampled rows."""
    sample, cells = domain.sample, domain.cells
    assert domain.frame_sums is not None
    rescale = centre and sample.scored < 1
    expressions = [*guess.expressions, *([pl.lit(1.0)] if rescale else [])]
    sums = domain.frame_sums([sample.when_scored(value) for value in expressions], False)
    swap = (guess.unseen - guess.fitted)[:, None, cells.row] * domain.multipliers
    totals = sums[: len(swap)] + cells.groups.sum(swap) / sample.scored
    return totals * divide(domain.mass, sums[-1]) if rescale and domain.mass is not None else totals


def _trimmed(domain: Domain) -> Floats:
    """The sum of `|h|` that capped weights leave out, in expectation."""
    sample, cells = domain.sample, domain.cells
    cap = sample.request.record.trim
    if cap is None:
        return np.zeros((len(domain.multipliers), cells.groups.size))
    if domain.frame_sums is not None:
        return domain.frame_sums([(1 - cap * pl.col(PI)).clip(0.0)], True)[0, :]
    excess = np.maximum(1 / sample.rows[PI].to_numpy() - cap, 0)[cells.row]
    return cells.groups.sum(abs(domain.multipliers) * excess)
