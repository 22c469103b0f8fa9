"""How far a heavy-tailed label may reach beyond the values seen. Arrays in, numbers out.

A sample of prices or durations that misses the few largest has too low a mean and too low a
variance at once. Its upper values still show how heavy the tail is (Hill 1975), and so where the
larger ones would lie (Weissman 1978).
"""

from __future__ import annotations

import math

from polars_annot.core.arrays import Floats, np

# A tail counts once it is this many times as long as the other.
_LOPSIDED = 2
# The level that one sample in this many passes is taken as the next extreme.
_SAMPLES = 7
# A tail counts in full if it is as heavy as an exponential one, and not at all if its index is
# lower by this much. A normal label is then left alone.
_LIGHTER = 0.15
# So many of the largest values, or more, may show a lower index with this chance of error.
_FEWEST, _DOUBT = 12, 0.001


def overhang(ordered: Floats, least: float, most: float) -> float:
    """The distance from an end of the sorted labels to the next extreme, within the limits."""
    if not len(ordered):
        return 0.0
    middle = ordered[len(ordered) // 2]
    short, long = sorted([middle - ordered[0], ordered[-1] - middle])
    # Two like tails leave the estimate's error symmetric, and its variance then tells enough.
    lopsided = min(max(long / short - _LOPSIDED, 0), 1) if short else 1
    if not lopsided:
        return 0.0
    if ordered[-1] - middle < long:
        ordered, most = -ordered[::-1], -least
    origin = ordered[len(ordered) // 10]
    distances = ordered[np.searchsorted(ordered, origin, "right") :] - origin
    return float(max(min(lopsided * _beyond(distances), most - ordered[-1]), 0))


def _beyond(distances: Floats) -> float:
    """For rising distances from the other end of the bulk, how far the next passes the last."""
    from scipy.special import exp1, gammaincinv

    if 1 < len(distances) <= _FEWEST and np.diff(distances).all():
        # Too few to show a tail, as with rare amounts among zeros: take it to be exponential.
        return float(distances.mean() * math.log(_SAMPLES))
    n_top = min(int(2 * math.sqrt(len(distances))), len(distances) // 2)
    if n_top < 2:
        return 0.0
    start, depth = distances[-n_top - 1], math.log(len(distances) / n_top)
    logs, count = np.log(distances[: -n_top - 2 : -1]), np.arange(1, n_top + 1)
    sums = np.cumsum(logs[:-1]) - count * logs[1:]
    # The very largest overrule the rest where they clearly bunch up, as they do under a ceiling.
    ceilings = (sums / gammaincinv(count, _DOUBT))[_FEWEST - 1 :]
    index = float(ceilings.min(initial=sums[-1] / n_top))
    heavy = min(max(1 + (index - math.exp(depth) * exp1(depth)) / _LIGHTER, 0), 1)
    # Past an index of 1 the label would have no mean.
    return float(heavy * (start * (n_top * _SAMPLES) ** min(index, 1) - distances[-1]))
