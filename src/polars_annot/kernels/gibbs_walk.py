"""A reversible walk on a stand-in for the posterior, which costs no pass over the rows.

On the simplex the stand-in's log density is

    slope . (x - centre) - (x - centre)' curvature (x - centre) / 2 + sum_k spike_k log x_k

where `spike` is the part of the prior that is unbounded at zero. Steps are chosen independently
and each is reversible, so the whole walk is, and one true evaluation corrects it exactly
(the surrogate transition method, Liu 2001, section 9.4.3).
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats
from polars_annot.kernels.gibbs_random import TINY

_JUMPS = 0.5  # the share of jumps among the steps, where the prior has spikes
_SIGN = np.uint64(1 << 63)


class StandIn(NamedTuple):
    """The stand-in and the steps to take on it.

    Attributes:
        lines: For each direction v: v, curvature @ v, and 1 / v (infinite where v is 0).
        along: For each direction: the slope along it at x = 0, and the curvature along it.
    """

    centre: Floats
    slope: Floats
    curvature: Floats
    spike: Floats
    lines: Floats
    along: Floats


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def log_stand_in(stand_in: StandIn, x: Floats) -> float:
    """The stand-in's log density."""
    centre, curvature = stand_in.centre, stand_in.curvature
    result = 0.0
    for j in range(len(x)):
        pull = 0.0
        for k in range(len(x)):
            pull += curvature[j, k] * (x[k] - centre[k])
        result += (stand_in.slope[j] - 0.5 * pull) * (x[j] - centre[j])
        if stand_in.spike[j] != 0.0:
            result += stand_in.spike[j] * math.log(x[j])
    return result


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def walk(rng: Generator, stand_in: StandIn, x: Floats, n_steps: int) -> None:
    """Take `n_steps` from `x`, in place, each along a random direction within the simplex."""
    lines, along, spike = stand_in.lines, stand_in.along, stand_in.spike
    n_bins, spiked = len(x), False
    for k in range(n_bins):
        spiked |= spike[k] != 0.0
    for _ in range(n_steps):
        line = int(rng.random() * len(lines))
        # The nearest face each way is the least positive and the least negative room. Compared
        # as unsigned integers, that is one minimum each, which unlike a float's is vectorised.
        pull, behind, ahead = 0.0, ~np.uint64(0), ~np.uint64(0)
        for k in range(n_bins):
            pull += lines[line, 1, k] * x[k]
            room = np.float64(x[k] * lines[line, 2, k]).view(np.uint64)
            behind, ahead = min(behind, room), min(ahead, room ^ _SIGN)
        back, forth = np.uint64(behind).view(np.float64), np.uint64(ahead).view(np.float64)
        slope, bend = along[line, 0] - pull, along[line, 1]
        if spiked and rng.random() < _JUMPS:
            _jump(rng, lines[line], spike, x, float(back), float(forth), slope, bend)
            continue
        if bend > 0.0:
            # A slice of a Gaussian is an interval with ends in closed form.
            drop = 2.0 * rng.standard_exponential()
            reach = abs(slope) + math.sqrt(slope * slope + bend * drop)
            uphill, downhill = reach / bend, drop / reach
            back = min(back, downhill if slope > 0.0 else uphill)
            forth = min(forth, uphill if slope > 0.0 else downhill)
        step = (back + forth) * rng.random() - back
        if spiked or bend <= 0.0:
            ratio = 0.0 if bend > 0.0 else step * (slope - 0.5 * bend * step)
            ratio += _spike_change(lines[line, 0], spike, x, step, -1, -1)
            if not -rng.standard_exponential() < ratio < np.inf:
                continue
        for k in range(n_bins):
            x[k] = max(x[k] + step * lines[line, 0, k], TINY)


@njit(cache=True, nogil=True, error_model="numpy")
def _spike_change(
    direction: Floats, spike: Floats, x: Floats, step: float, but: int, nor: int
) -> float:
    """What a step adds to the spikes' log density, leaving two bins out."""
    change = 0.0
    for k in range(len(x)):
        if direction[k] != 0.0 and spike[k] != 0.0 and k != but and k != nor:
            change += spike[k] * math.log(1.0 + step * direction[k] / x[k])
    return change


@njit(cache=True, nogil=True, error_model="numpy")
def _jump(
    rng: Generator,
    line: Floats,
    spike: Floats,
    x: Floats,
    back: float,
    forth: float,
    slope: float,
    bend: float,
) -> None:
    """Propose a point on the whole segment: uniformly, or from the spike at either end.

    A small prior leaves a bin at 1e-30 as often as at 1e-2, and no local step crosses that gap.
    """
    j = k = 0  # the bins that run out at the two ends
    for m in range(len(x)):
        room = x[m] * line[2, m]
        j, k = m if room == back else j, m if room == -forth else k
    length, kind, first = back + forth, rng.random(), rng.random()
    if kind < 0.5:
        first **= 1.0 / (1.0 + spike[j if kind < 0.25 else k])
    first, second = (1.0 - first, first) if 0.25 <= kind < 0.5 else (first, 1.0 - first)
    step = first * length - back if first < second else forth - second * length
    ratio = step * (slope - 0.5 * bend * step) + _spike_change(line[0], spike, x, step, j, k)
    before = _over_proposal(back / length, forth / length, spike[j], spike[k])
    after = _over_proposal(first, second, spike[j], spike[k])
    if rng.random() * before < after * math.exp(ratio) < np.inf:
        for m in range(len(x)):
            x[m] = max(x[m] + step * line[0, m], TINY)
        # Adding the step would round a tiny share away.
        x[j], x[k] = (
            max(first * length * line[0, j], TINY),
            max(-second * length * line[0, k], TINY),
        )


@njit(cache=True, nogil=True, error_model="numpy")
def _over_proposal(first: float, second: float, first_spike: float, second_spike: float) -> float:
    """The spikes' density over that of `_jump`'s proposal, at fractions from the ends."""
    a, b = first**-first_spike, second**-second_spike
    return float(1.0 / (2.0 * a * b + (1.0 + first_spike) * b + (1.0 + second_spike) * a))
