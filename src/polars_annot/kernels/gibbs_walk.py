"""A reversible walk on a stand-in for the posterior, which costs no pass over the rows.

On the simplex the stand-in's log density is

    slope . (x - centre) - (x - centre)' curvature (x - centre) / 2 + sum_k spike_k log x_k

where `spike` is the part of the prior that is unbounded at zero. Steps are chosen independently
and each is reversible, so the whole walk is, and one true evaluation corrects it exactly
(the surrogate transition method, Liu 2001, section 9.4.3).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats, Ints
from polars_annot.kernels.gibbs_random import TINY


class StandIn(NamedTuple):
    """The stand-in and the steps to take on it.

    Attributes:
        lines: For each direction v: v, curvature @ v, and 1 / v (0 where v is).
        along: For each direction: the slope along it at x = 0, and the curvature along it.
        pairs: Bins between which mass may jump, to enter and leave a spike.
    """

    centre: Floats
    slope: Floats
    curvature: Floats
    spike: Floats
    lines: Floats
    along: Floats
    pairs: Ints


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


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
def walk(rng: Generator, stand_in: StandIn, x: Floats, n_steps: int) -> None:
    """Take `n_steps` from `x`, in place."""
    lines, along, spike, pairs = stand_in.lines, stand_in.along, stand_in.spike, stand_in.pairs
    n_bins, spiked = len(x), False
    for k in range(n_bins):
        spiked |= spike[k] != 0.0
    for _ in range(n_steps):
        line = int(rng.random() * (len(lines) + len(pairs)))
        if line >= len(lines):
            _jump(rng, stand_in, x, pairs[line - len(lines), 0], pairs[line - len(lines), 1])
            continue
        pull, back, forth = 0.0, np.inf, np.inf
        for k in range(n_bins):
            pull += lines[line, 1, k] * x[k]
        for k in range(n_bins):
            room = x[k] * lines[line, 2, k]
            back = min(back, room if room > 0.0 else np.inf)
            forth = min(forth, -room if room < 0.0 else np.inf)
        slope, bend = along[line, 0] - pull, along[line, 1]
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
            for k in range(n_bins):
                if spike[k] != 0.0 and lines[line, 0, k] != 0.0:
                    ratio += spike[k] * math.log(1.0 + step * lines[line, 0, k] / x[k])
            if not -rng.standard_exponential() < ratio < np.inf:
                continue
        for k in range(n_bins):
            x[k] = max(x[k] + step * lines[line, 0, k], TINY)


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc", "contract"})
def _jump(rng: Generator, stand_in: StandIn, x: Floats, j: int, k: int) -> None:
    """Split the two bins' mass anew: evenly at random, or from the spike of either."""
    spike, curvature, total = stand_in.spike, stand_in.curvature, x[j] + x[k]
    kind, part = rng.random(), rng.random()
    if kind < 0.25:
        j, k = k, j
    if kind < 0.5:
        part **= 1.0 / (1.0 + spike[j])
    new_j, new_k = max(total * part, TINY), max(total * (1.0 - part), TINY)
    step, slope = new_j - x[j], stand_in.slope[j] - stand_in.slope[k]
    for m in range(len(x)):
        slope -= (curvature[j, m] - curvature[k, m]) * (x[m] - stand_in.centre[m])
    bend = curvature[j, j] + curvature[k, k] - 2.0 * curvature[j, k]
    before = _over_proposal(x[j] / total, x[k] / total, spike[j], spike[k])
    after = _over_proposal(new_j / total, new_k / total, spike[j], spike[k])
    if rng.random() * before < after * math.exp(step * (slope - 0.5 * bend * step)):
        x[j], x[k] = new_j, new_k


@njit(cache=True, nogil=True, error_model="numpy")
def _over_proposal(first: float, second: float, first_spike: float, second_spike: float) -> float:
    """The spikes' density over that of `_jump`'s proposal, at a split into two fractions."""
    a, b = first**-first_spike, second**-second_spike
    return float(1.0 / (2.0 * a * b + (1.0 + first_spike) * b + (1.0 + second_spike) * a))


@njit(cache=True, nogil=True, error_model="numpy")
def invert(matrix: Floats) -> bool:
    """Invert a symmetric matrix in place, or return False if it is not positive definite.

    LAPACK's last bits depend on its thread count, and the draws must not.
    """
    n = len(matrix)
    for pivot in range(n):
        if not matrix[pivot, pivot] > 0.0:
            return False
        scale, matrix[pivot, pivot] = 1.0 / matrix[pivot, pivot], 1.0
        for k in range(n):
            matrix[pivot, k] *= scale
        for row in range(n):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for k in range(n):
                    matrix[row, k] -= factor * matrix[pivot, k]
    return True
