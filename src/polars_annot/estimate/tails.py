"""How large the labels of rows that were not drawn may be. Arrays in, numbers out.

A sample of prices or durations that misses the few largest has too low a mean and too low a
variance at once. Its upper values still show how heavy the tail is (Hill 1975), and so where the
larger ones would lie (Weissman 1978).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.estimate.grouping import Grouping, divide

# A tail over this many times as long as the other is lopsided.
_LOPSIDED = 2
# The level that one sample in this many passes is taken as the next extreme.
_SAMPLES = 7
# A lopsided tail counts in full if it is as heavy as an exponential one, and not at all if its
# index is lower by this much. Two like tails do less harm, and count only if they are heavier.
_LIGHTER = 0.15
# So many of the largest values, or more, may show a lower index with this chance of error.
_FEWEST, _DOUBT = 12, 0.001
# A group with this many labels shows its own tail, even if the whole sample seems to have none.
_AMPLE = 30
# A group shares the whole sample's tail if it would miss the larger labels with this chance.
_PLAUSIBLE = 0.1
# The next extreme of a part of the sample falls short of the whole's by this power of its share.
_PART_POWER = 1 / 3


@dataclass(frozen=True)
class Tails:
    """The longer tail of each of some runs of sorted labels.

    Attributes:
        side: 1 for an upper tail and -1 for a lower one.
        last, span: The label at its end, and how far off that at the other end is.
        heavy: How much the tail counts, from 0 to 1.
        overhang: The distance from `last` to the next extreme, within the label's limits.
    """

    side: Floats
    last: Floats
    span: Floats
    heavy: Floats
    overhang: Floats

    @classmethod
    def of(cls, ordered: Floats, least: float, most: float, runs: Grouping | None = None) -> Tails:
        """No run may be empty. Without `runs`, all the labels are one."""
        ordered = ordered if len(ordered) else np.zeros(1)
        runs = runs or Grouping.whole(len(ordered))
        sizes = runs.counts
        start = np.cumsum(sizes) - sizes
        low, middle, high = ordered[start], ordered[start + sizes // 2], ordered[start + sizes - 1]
        upper = high - middle >= middle - low
        short = np.where(upper, middle - low, high - middle)
        lopsided = np.clip(divide(high - low, short, np.inf) - 1 - _LOPSIDED, -0.5, 1)
        side, end = np.where(upper, 1, -1), start + upper * (sizes - 1)
        origin = ordered[end - side * (sizes - 1 - sizes // 10)]
        counts = runs.count(ordered > runs.spread(origin))
        if not upper.all():
            counts = np.where(upper, counts, runs.count(ordered < runs.spread(origin)))
        heavy, further = _beyond(
            lambda run, place: abs(ordered[end[run] - side[run] * place] - origin[run]),
            counts,
            lopsided,
        )
        room = np.where(upper, most - high, low - least)
        return cls(side * 1.0, ordered[end], high - low, heavy, np.minimum(heavy * further, room))


def next_after(distances: Floats) -> float:
    """For rising distances in a lopsided tail, how far the next passes the last."""
    counts = np.array([len(distances)])
    heavy, further = _beyond(lambda _, place: distances[-1 - place], counts, np.ones(1))
    return float((heavy * further)[0])


def of_groups(
    labels: Floats, ordered: Floats, whole: Tails, group: Ints, size: int, ends: tuple[float, float]
) -> Floats:
    """For each group, the distance to its next extreme as a share of the range that it has shown.

    A group's own labels decide, since groups may differ in scale. But a few of them show little,
    so it also fears the whole sample's giants unless it would then have had some larger labels.

    Args:
        ordered, whole: The `labels` sorted, and their tail.
        group: Each label's group, under `size`, or -1.
        ends: What no label can pass.
    """
    shares, order = np.zeros(size), np.argsort(labels)
    keys = np.sort(group[order] * len(labels) + np.arange(len(labels)))
    codes, ranks = np.divmod(keys[np.searchsorted(keys, 0) :], len(labels))
    if not len(codes):
        return shares
    runs, found = Grouping.of_numbers(codes, size)
    own, sizes = Tails.of(ordered[ranks], *ends, runs), runs.counts
    reached = np.where(own.side == whole.side, own.last, own.last - own.side * own.span)
    if whole.side[0] > 0:
        n_under = np.searchsorted(ordered, reached, "right")
    else:
        n_under = len(ordered) - np.searchsorted(ordered, reached)
    plausible = np.minimum((n_under / len(ordered)) ** sizes / _PLAUSIBLE, 1)
    # From the other end of the whole sample to the group's next extreme, and to its last label.
    part = (sizes / len(ordered)) ** _PART_POWER
    feared = (whole.span + divide(whole.overhang, whole.heavy)) * part
    shared = whole.heavy * plausible * (feared - whole.span + abs(whole.last - reached))
    alone = own.overhang * np.where(sizes < _AMPLE, whole.heavy, 1)
    # The interval already fears much of the whole range for a group with very few labels.
    shown = own.span + (whole.span - own.span) / (1 + (sizes / 2) ** 2)
    shares[found] = divide(np.maximum(alone, shared), shown)
    return shares


def _beyond(
    distance: Callable[[Ints, Ints], Floats], counts: Ints, lopsided: Floats
) -> tuple[Floats, Floats]:
    """By run, how much its tail counts, and how far its next distance would pass the last.

    `distance(run, place)` gives the `counts` distances from the other end of the bulk, falling.
    """
    from scipy.special import exp1, gammaincinv

    heavy, further = np.zeros(len(counts)), np.zeros(len(counts))
    n_top = np.minimum((2 * np.sqrt(counts)).astype(np.intp), counts // 2)
    if len(kept := np.flatnonzero(n_top > 1)):
        n_top, (runs, place) = n_top[kept], _places(n_top[kept])
        run, first = kept[runs.codes], np.cumsum(n_top) - n_top
        steps: Floats = np.log(distance(run, place) / distance(run, place + 1)) * (place + 1)
        sums = np.cumsum(steps)
        sums -= runs.spread((sums - steps)[first])
        # The very largest overrule the rest where they clearly bunch up, as under a ceiling.
        ceilings = sums / gammaincinv(np.arange(1, n_top.max() + 1), _DOUBT)[place]
        ceiling = np.minimum.reduceat(np.where(place < _FEWEST - 1, np.inf, ceilings), first)
        index, depth = np.minimum(runs.sum(steps) / n_top, ceiling), np.log(counts[kept] / n_top)
        heavy[kept] = lopsided[kept] + (index - np.exp(depth) * exp1(depth)) / _LIGHTER
        # Past an index of 1 the label would have no mean.
        level = distance(kept, n_top) * (n_top * _SAMPLES) ** np.minimum(index, 1)
        further[kept] = level - distance(kept, 0 * kept)
    if len(few := np.flatnonzero((counts > 1) & (counts <= _FEWEST))):
        runs, place = _places(counts[few])
        distinct, beyond = _lognormal(distance(few[runs.codes], place), runs)
        heavy[few[distinct]], further[few[distinct]] = lopsided[few[distinct]], beyond[distinct]
    return np.clip(heavy, 0, 1), np.maximum(further, 0)


def _lognormal(distances: Floats, runs: Grouping) -> tuple[Ints, Floats]:
    """The runs without ties, and how far their next distance passes the last if it is lognormal.

    They are too short to show a tail, as with rare amounts among zeros.
    """
    from scipy.special import stdtrit

    logs, sizes = np.log(distances), runs.counts
    tied = runs.codes[1:][(np.diff(distances) == 0) & (np.diff(runs.codes) == 0)]
    mean, last = runs.sum(logs) / sizes, logs[np.cumsum(sizes) - sizes]
    deviation = np.sqrt(runs.sum((logs - runs.spread(mean)) ** 2) / (sizes - 1))
    known, place = np.unique(sizes, return_inverse=True)
    steps = (-stdtrit(known - 1, 1 / _SAMPLES / known) * np.sqrt(1 + 1 / known))[place]
    level = np.minimum(mean + np.maximum(deviation, 1) * steps, last + math.log(_SAMPLES))
    return np.setdiff1d(np.arange(runs.size), tied), np.exp(level) - np.exp(last)


def _places(sizes: Ints) -> tuple[Grouping, Ints]:
    """Runs of these sizes, end to end, and each item's place in its run."""
    runs = Grouping(np.repeat(np.arange(len(sizes)), sizes), len(sizes))
    return runs, np.arange(len(runs.codes)) - runs.spread(np.cumsum(sizes) - sizes)
