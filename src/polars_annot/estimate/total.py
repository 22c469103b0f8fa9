"""The one estimator: `sum(h m) + sum over the sample of h (a - m) / pi`."""

from typing import Any

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.record import PI
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.linear import Linear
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
    size = _magnitude(lever)
    drawn = groups.sum(size)
    mass = drawn if domain.mass is None else domain.mass
    labels = filled(cells, values)[:, None]
    left = labels if guess is None else labels - cells.take(guess.unseen)[:, None]
    offset = divide(groups.sum(left * size), drawn)
    base = 0.0 if guess is None or not guess.expressions else _predicted(domain, guess, centre)

    unit = divide(np.ones(1), mass) if mean else np.ones(1)
    centre = centre or (mean and domain.mass is None)
    if centre or values.scale is None:
        miss, usual = left - groups.spread(offset), offset
    else:
        scale = cells.take(values.scale)[:, None]
        level = divide(offset * drawn, groups.sum(scale * size))
        miss, usual = left - scale * groups.spread(level), divide(level, groups.max(1 / scale))
    if centre:
        estimate = np.where(drawn > 0, base * unit + offset * (1.0 if mean else mass), np.nan)
        lever = lever * groups.spread(divide(mass * unit, drawn))
    else:
        estimate = (base + groups.sum(lever * left)) * unit
        lever = lever * groups.spread(unit) if mean else lever
    if guess is not None and guess.lucky is not None:
        lucky = cells.take(guess.lucky)[:, None]
        left = left + lucky
        miss = miss + lucky - groups.spread(divide(groups.sum(lucky * size), drawn))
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
    parts = {"estimate": estimate, "error": error, "process": process, "miss": miss}
    tail = _tail(groups, values, None if guess is None else miss, process)
    parts |= _room(domain, values, labels, lever, unit, tail)
    parts["bias"] = _trimmed(domain) * reach * unit
    doubt = _doubted(domain, guess) + (0.0 if centre else _heavier(domain, usual, offset * drawn))
    parts["doubt"] = np.broadcast_to(doubt * unit, parts["bias"].shape)
    outputs = len(labels) * len(h)
    flat: dict[str, Any] = {k: part.reshape(outputs, part.shape[-1]) for k, part in parts.items()}
    if centre:
        flat["miss"] = flat["error"]  # one array, which `Shape` then sums only once
    leverage = divide(size, groups.spread(drawn)) if centre and len(h) == 1 else None
    return Linear(cells, **flat, leverage=leverage)


def _magnitude(values: Floats) -> Floats:
    """`abs`, without a copy where it would change nothing."""
    return values if values.min(initial=0.0) >= 0 else abs(values)


def _tail(groups: Grouping, values: Values, miss: Floats | None, process: Floats) -> Floats:
    """Each group's own tail, as far as no prediction shows which rows have the large labels."""
    # Unit shares run through the sample's groups once for each unit.
    own = values.own_tail[:, None, np.arange(groups.size) % values.own_tail.shape[1]]
    whole = values.tail[:, None]
    if miss is None or (own == whole).all():
        return own
    left = np.minimum(divide(groups.sum(miss**2), groups.sum(process**2), 1.0), 1.0)
    return np.asarray(whole + np.sqrt(left) * (own - whole))


def _room(
    domain: Domain, values: Values, labels: Floats, lever: Floats, unit: Floats, tail: Floats
) -> dict[str, Floats]:
    """The parts of a `Linear` that say how far other labels could move it."""
    groups, low, high = domain.cells.groups, values.low[:, None], values.high[:, None]
    size, span = _magnitude(lever), high - low
    scale: Floats | float = 1.0
    smallest: Floats | float = 1.0
    if values.scale is not None:
        scale = domain.cells.take(values.scale)[:, None]
        # Rows that outweigh a group's sampled ones are no larger than the smallest of those.
        size, smallest = size * scale, divide(np.ones(1), groups.max(1 / scale))
    unseen = domain.unseen * span
    return {
        "to_low": (low * scale - labels) * lever,
        "to_high": (high * scale - labels) * lever,
        "step": size * values.gap[:, None],
        "unseen": unseen,
        "beyond": np.broadcast_to(domain.beyond * unit * span * smallest, unseen.shape),
        "tail": groups.sum(size) * tail * span,
    }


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


def _heavier(domain: Domain, usual: Floats, estimate: Floats) -> Floats | float:
    """What units heavier than any drawn add to a total even if their labels are `usual`."""
    cells, groups = domain.cells, domain.cells.groups
    if cells.units.clusters is not None:
        return domain.beyond * abs(usual)
    if not (domain.multipliers == 1).all():
        return 0.0
    # A row that is missed leaves its place to an average one.
    heaviest = groups.max(cells.take(domain.sample.weight))
    return domain.beyond * np.maximum(
        abs(usual) - divide(abs(estimate), groups.counts * heaviest), 0
    )


def _doubted(domain: Domain, guess: Guess | None) -> Floats | float:
    """How far the rows beyond the proxies' sampled range could move the totals."""
    if guess is None or not guess.doubt or domain.frame_sums is None:
        return 0.0
    return domain.frame_sums([domain.sample.when_scored(value) for value in guess.doubt], True)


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
