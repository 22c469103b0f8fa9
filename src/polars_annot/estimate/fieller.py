"""Intervals for a ratio: the values that the interval rule does not reject (Fieller 1954)."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from polars_annot.core.arrays import Flags, Floats, np
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.interval import Margins, margins
from polars_annot.estimate.linear import Linear

_MOST_STEPS = 30
_TOLERANCE = 1e-3


def ratio_margins(ratio: Linear, top: Linear, bottom: Linear, *, same_label: bool) -> Margins:
    """The margins of `ratio`, which is `top.over(bottom)`.

    A value t is kept while the interval for `top - t bottom` holds zero. If the denominator may
    itself be zero, no value is rejected on one side or both, and that margin is infinite.
    """
    return _inverted(_linearised(ratio), ratio, top, bottom, same_label=same_label)


def margins_of_amounts(ratio: Linear, top: Linear, bottom: Linear) -> Margins:
    """The same for two labels, of which the denominator is not negative.

    Giants that were missed can only add to that, which draws the ratio in. So a long tail widens
    the margins by as much as it does the linearised ones, and does not enter the inversion. A few
    clusters show too little of a tail for this.
    """
    nothing = np.zeros_like(ratio.estimate)
    seen = [replace(part, tail=nothing) for part in (ratio, top, bottom)]
    least = _linearised(seen[0])
    found = _inverted(least, *seen, same_label=False)
    if not ratio.tail.any():
        return found
    # Where nothing shows a variance, all three margins are infinite.
    first, shown = _linearised(ratio), np.isfinite(least.variance)
    below = found.below * divide(first.below, np.where(shown, least.below, 0.0), 1.0)
    above = found.above * divide(first.above, np.where(shown, least.above, 0.0), 1.0)
    return replace(first, below=below, above=above)


def _linearised(ratio: Linear) -> Margins:
    """The ratio fits one unit exactly, so one unit alone shows no variance."""
    cells = ratio.cells
    open_to_chance = (ratio.unseen > 0) | (cells.by.sum(cells.chance) > 0)
    return margins(ratio).unless((cells.by.counts == 1) & open_to_chance)


def _inverted(
    first: Margins, ratio: Linear, top: Linear, bottom: Linear, *, same_label: bool
) -> Margins:
    centre = np.nan_to_num(ratio.estimate)
    scale = divide(np.ones(1), bottom.estimate)

    def margin(sign: int, distance: Floats, wanted: Flags) -> Floats:
        # Most groups settle in a step or two, and the rest go on without them.
        kept = wanted if wanted.mean() < 0.5 else np.ones_like(wanted)
        upper, lower = (part if kept.all() else part.within(kept) for part in (top, bottom))
        scaled = lower.times(-(centre + sign * distance)[:, kept])
        gap = upper.plus(scaled) if same_label else upper.plus_another(scaled)
        found, result = margins(gap.times(scale[:, kept])), distance.copy()
        result[:, kept] = found.above if sign > 0 else found.below
        return result

    below = _fixed_point(partial(margin, -1), first.below)
    return replace(first, below=below, above=_fixed_point(partial(margin, 1), first.above))


def _fixed_point(margin: Callable[[Floats, Flags], Floats], start: Floats) -> Floats:
    """The distance that equals the margin at that distance, by a guarded secant method."""
    open_ended = ~np.isfinite(start)
    inner, spare = np.zeros_like(start), np.where(open_ended, 0.0, start)
    outer, trial = np.full_like(start, np.inf), spare
    before, done = inner, spare == 0
    for _ in range(_MOST_STEPS):
        if done.all():
            break
        now = np.nan_to_num(margin(trial, ~done.all(axis=0)) - trial, posinf=1e150)
        done |= abs(now) <= _TOLERANCE * trial
        inner, outer = np.where(now > 0, trial, inner), np.where(now < 0, trial, outer)
        secant = trial + divide(now * (trial - before), spare - now)
        fallback = np.where(np.isfinite(outer), (inner + outer) / 2, 8 * trial)
        step = np.where((secant > inner) & (secant < outer), secant, fallback)
        before, spare, trial = trial, now, np.where(done, trial, step)
        unbounded = ~done & np.isinf(outer) & (trial > 1e4 * start)
        open_ended, done = open_ended | unbounded, done | unbounded
    return np.where(open_ended, np.inf, np.where(done, trial, outer))
