"""How large the labels of rows that were not drawn may be. Arrays in, numbers out.

A sample of prices or durations that misses the few largest has too low a mean and too low a
variance at once. Its upper values still show how heavy the tail is (Hill 1975), and so where the
larger ones would lie (Weissman 1978).
"""

from __future__ import annotations

import math

from polars_annot.core.arrays import Flags, Floats, np

# A tail over this many times as long as the other is lopsided.
_LOPSIDED = 2
# The level that one sample in this many passes is taken as the next extreme.
_SAMPLES = 7
# A lopsided tail counts in full if it is as heavy as an exponential one, and not at all if its
# index is lower by this much. Two like tails do less harm, and count only if they are heavier.
_LIGHTER = 0.15
# So many of the largest values, or more, may show a lower index with this chance of error.
_FEWEST, _DOUBT = 12, 0.001
_FEWEST_TO_FIT, _LEAST_POWER, _ROWS_TO_RULE_OUT = 6, 0.1, 2**16


def growth_with(labels: Floats, pi: Floats, known: Flags) -> float:
    """The power of `pi`, from 0 to 1, with which the size of the labels surely grows.

    A draw in proportion to a size that predicts the label gives its heavy weights to small labels.
    """
    if not len(labels) or pi.min() == pi.max():
        return 0.0
    chance = pi if known.all() else pi[known]
    # A part of a large sample is mostly enough to rule growth out.
    for step in dict.fromkeys([len(labels) // _ROWS_TO_RULE_OUT | 1, 1]):
        used = (labels[::step] != 0) & (chance[::step] < 1)
        slope, error = power_law(chance[::step][used], abs(labels[::step][used]))
        if slope + 6 * error < _LEAST_POWER:
            return 0.0
    power = min(slope - 3 * error, 1.0)
    return power if power > _LEAST_POWER and used.sum() >= _FEWEST_TO_FIT else 0.0


def power_law(x: Floats, y: Floats) -> tuple[float, float]:
    """The slope of `log(y)` on `log(x)` and its standard error; 1 and infinity if there is none."""
    if len(x) < 3:
        return 1.0, math.inf
    x, y = (logs - logs.mean() for logs in (np.log(x), np.log(y)))
    if (spread := (x * x).sum()) < 1e-9:
        return 1.0, math.inf
    slope = float((x * y).sum() / spread)
    return slope, math.sqrt(max((y * y).sum() / spread - slope**2, 0) / (len(x) - 2))


def overhang(ordered: Floats, least: float, most: float) -> float:
    """The distance from an end of the sorted labels to the next extreme, within the limits."""
    if not len(ordered):
        return 0.0
    middle = ordered[len(ordered) // 2]
    short, long = sorted([middle - ordered[0], ordered[-1] - middle])
    lopsided = min(max(long / short - _LOPSIDED, -0.5), 1) if short else 1
    if ordered[-1] - middle < long:
        ordered, most = -ordered[::-1], -least
    origin = ordered[len(ordered) // 10]
    distances = ordered[np.searchsorted(ordered, origin, "right") :] - origin
    return float(max(min(_beyond(distances, lopsided), most - ordered[-1]), 0))


def departures(ratios: Floats) -> tuple[float, float]:
    """If most ratios are one value: the size that a ratio may have, and a factor on departures.

    An audit in proportion to book values finds most of them right, and a few errors. An error
    may be as large as the value itself, and the next one larger than those seen.
    """
    usual = float(np.median(ratios))
    distances = abs(ratios - usual)
    distances = np.sort(distances[distances > 1e-9 * abs(usual)])
    if not usual or 2 * len(distances) >= len(ratios):
        return 0.0, 0.0
    further = max(_beyond(distances, 1.0), 0.0) / distances[-1] if len(distances) else 0.0
    return abs(usual) + distances.max(initial=abs(usual)), further


def _beyond(distances: Floats, lopsided: float) -> float:
    """For rising distances from the other end of the bulk, how far the next passes the last."""
    from scipy.special import exp1, gammaincinv, stdtrit

    if 1 < len(distances) <= _FEWEST and np.diff(distances).all():
        # Too few to show a tail, as with rare amounts among zeros: take it to be lognormal.
        logs = np.log(distances)
        steps = -stdtrit(len(logs) - 1, 1 / _SAMPLES / len(logs)) * math.sqrt(1 + 1 / len(logs))
        level = min(logs.mean() + max(logs.std(ddof=1), 1.0) * steps, logs[-1] + math.log(_SAMPLES))
        return float(max(lopsided, 0) * (math.exp(level) - distances[-1]))
    n_top = min(int(2 * math.sqrt(len(distances))), len(distances) // 2)
    if n_top < 2:
        return 0.0
    start, depth = distances[-n_top - 1], math.log(len(distances) / n_top)
    logs, count = np.log(distances[: -n_top - 2 : -1]), np.arange(1, n_top + 1)
    sums = np.cumsum(logs[:-1]) - count * logs[1:]
    # The very largest overrule the rest where they clearly bunch up, as they do under a ceiling.
    ceilings = (sums / gammaincinv(count, _DOUBT))[_FEWEST - 1 :]
    index = float(ceilings.min(initial=sums[-1] / n_top))
    heavy = min(max(lopsided + (index - math.exp(depth) * exp1(depth)) / _LIGHTER, 0), 1)
    # Past an index of 1 the label would have no mean.
    return float(heavy * (start * (n_top * _SAMPLES) ** min(index, 1) - distances[-1]))
