"""How the size of the labels follows their chance of being drawn. Arrays in, numbers out."""

import math

from polars_annot.core.arrays import Flags, Floats, np
from polars_annot.estimate.tails import next_after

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
    further = next_after(distances) / distances[-1] if len(distances) else 0.0
    return abs(usual) + distances.max(initial=abs(usual)), further
