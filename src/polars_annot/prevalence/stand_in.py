"""The quadratic stand-in for the posterior, and the plan of moves on it.

Nothing here can make a chain wrong, only slow: every move is corrected by the true density.
No step calls BLAS, whose rounding depends on its thread count.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from polars_annot.core.arrays import Flags, Floats, Ints
from polars_annot.kernels.gibbs_inverse import invert
from polars_annot.kernels.gibbs_model import unit_mass
from polars_annot.kernels.gibbs_tiles import derivatives, log_likelihood
from polars_annot.kernels.gibbs_walk import StandIn
from polars_annot.prevalence.target import Target

# The stand-in takes K^2 memory and K^3 time. With more bins, chains only sweep.
MOST_BINS = 512

_EM_STEPS = 10
_NEWTON_STEPS = 40
_SLOW = 1.3  # a bin is slow if its variance is this many times what known labels would leave
_PARTNERS = 2  # bins with which a slow bin trades mass directly
_NEIGHBOURS = 4  # under a small prior, it also trades with sets of these many bins
_SIZES = (2, 3)
_MOVES = 3
_STEPS_A_BIN = 4
_LARGE = 2_000_000  # likelihood entries from which a pass dwarfs a walk
_CROWDED = (
    200  # certain rows' worth of information in a bin from which the stand-in is close to exact
)
_LARGE_PERIOD = 10
_LARGE_STEPS = 20  # how many times longer a walk may then be


class Moves(NamedTuple):
    """The stand-in, and the first three fields of a `Schedule`."""

    stand_in: StandIn
    period: int
    moves: int
    steps: int


class _Smooth:
    """The log density without the bins' own powers, at the typical selection and response."""

    def __init__(self, target: Target) -> None:
        model, n_bins = target.model, len(target.selection)
        self.tiles, self.exponent = target.typical, model.exponent
        forms = np.zeros((len(model.parent), n_bins))
        np.fill_diagonal(forms, unit_mass(model.exposure, model.prior_rate, target.selection))
        for node, parent in enumerate(model.parent[:-1]):
            forms[parent] += forms[node]
        self.forms = forms[n_bins:]

    def value(self, x: Floats) -> float:
        nodes = self.exponent * np.log((self.forms * x).sum(axis=1))
        return float(log_likelihood(self.tiles, x) + nodes.sum())

    def derivatives(self, x: Floats) -> tuple[Floats, Floats, Floats]:
        """The gradient, the curvature, and the curvature of the concave terms alone."""
        gradient, curvature = derivatives(self.tiles, x, True)
        scaled = self.forms / (self.forms * x).sum(axis=1, keepdims=True)
        full, concave = (
            curvature + np.einsum("gj,gk->jk", scaled * exponent[:, None], scaled)
            for exponent in (self.exponent, np.maximum(self.exponent, 0))
        )
        return gradient + np.einsum("g,gk->k", self.exponent, scaled), full, concave


def plan_moves(target: Target) -> Moves:
    """Fit the stand-in, and choose directions for the bins that sweeps move slowly."""
    n_bins = len(target.selection)
    shape = target.model.concentration[:n_bins] + target.model.known
    barrier = np.maximum(shape, 1.0)
    centre = barrier / barrier.sum()
    for _ in range(_EM_STEPS):
        counts = barrier + centre * derivatives(target.typical, centre, False)[0]
        centre = counts / counts.sum()
    if n_bins > MOST_BINS:
        return _sweeps_only(centre)
    centre, slope, curvature, covariance = _find_centre(_Smooth(target), barrier, centre)
    slope = slope + (barrier - 1) / centre
    curvature = curvature + np.diag((barrier - 1) / centre**2)

    total = barrier.sum() + target.typical.weight.sum()
    if not len(target.model.exposure):
        total = total / target.selection  # a sweep also conditions on the undetected rows
    slow = np.flatnonzero(np.diag(covariance) > _SLOW * centre * (1 - centre) / total)
    large = len(target.tiles.value) >= _LARGE
    if large:
        # Walks can then take over from sweeps, which cost about three passes each.
        slow = np.union1d(slow, np.flatnonzero(centre**2 > _CROWDED * np.diag(covariance)))
    if not len(slow):
        return _sweeps_only(centre)
    spike = np.minimum(shape, 1.0) - 1
    local = _local(curvature, centre, slow, spike < 0)
    directions = np.concatenate([covariance[slow], _conjugate(covariance, slow), local])
    directions /= np.abs(directions).max(axis=1, keepdims=True)
    directions[np.abs(directions) < 1e-12] = 0
    # Each direction must keep the sum exactly.
    directions[np.arange(len(directions)), directions.argmax(axis=1)] -= directions.sum(axis=1)
    pulls = np.einsum("dj,jk->dk", directions, curvature)
    inverses = np.divide(1, directions, out=np.full_like(pulls, np.inf), where=directions != 0)
    along = [(directions * slope + pulls * centre).sum(axis=1), (pulls * directions).sum(axis=1)]
    stand_in = StandIn(
        centre,
        slope,
        curvature,
        spike,
        np.stack([directions, pulls, inverses], axis=1),
        np.stack(along, axis=1),
    )
    steps = _STEPS_A_BIN * len(slow) * (2 if spike.any() else 1)
    if large and len(slow) == n_bins:
        return Moves(stand_in, _LARGE_PERIOD, 1, _LARGE_STEPS * steps)
    return Moves(stand_in, 1, 1 if large else _MOVES, _LARGE_STEPS * steps if large else steps)


def _sweeps_only(centre: Floats) -> Moves:
    none, table = np.empty(0), np.empty((0, 2))
    lines = np.empty((0, 3, 0))
    return Moves(StandIn(centre, none, table, none, lines, table), 1, 0, 1)


def _find_centre(
    smooth: _Smooth, barrier: Floats, x: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The mode in log-shares, which is near the mean; the derivatives and covariance there."""

    def height(point: Floats) -> float:
        return smooth.value(point) + float((barrier * np.log(point)).sum())

    for remaining in reversed(range(_NEWTON_STEPS)):
        slope, curvature, concave = smooth.derivatives(x)
        covariance = _covariance([curvature, concave], barrier, x)
        gradient = slope + barrier / x
        gradient -= (gradient * x).sum()
        step = (covariance * gradient).sum(axis=1)
        if (gain := (step * gradient).sum()) < 0.05 or not remaining:
            break
        length, level = 0.9 / max(0.9, float((-step / x).max())), height(x)
        while length > 1e-6 and height(x + length * step) < level + 0.1 * length * gain:
            length /= 2
        x = x + length * step
        x /= x.sum()
    return x, slope, curvature, covariance


def _covariance(curvatures: list[Floats], barrier: Floats, x: Floats) -> Floats:
    """The inverse, on the simplex, of the first curvature that has one."""
    outer = np.outer(x, x)
    for curvature in [*curvatures, 0 * outer]:
        # In relative changes, with a penalty on leaving the simplex that conditioning removes.
        matrix = curvature * outer + np.diag(barrier)
        matrix += outer * (np.abs(matrix).sum() / (x * x).sum())
        if invert(matrix, matrix, True):
            break
    matrix *= outer
    column = matrix.sum(axis=1)
    covariance: Floats = matrix - np.outer(column, column) / column.sum()
    return covariance


def _conjugate(covariance: Floats, slow: Ints) -> Floats:
    """Columns of a pivoted Cholesky factor: directions that are independent of each other."""
    left, columns = covariance.copy(), []
    for _ in range(min(len(slow), len(left) - 1)):
        pivot = slow[np.diag(left)[slow].argmax()]
        if not left[pivot, pivot] > 1e-12 * covariance[pivot, pivot]:
            break
        columns.append(left[pivot].copy())
        left -= np.outer(left[pivot], left[pivot] / left[pivot, pivot])
        left[pivot] = left[:, pivot] = 0
    return np.array(columns).reshape(-1, len(left))


def _local(curvature: Floats, centre: Floats, slow: Ints, spiked: Flags) -> Floats:
    """Directions within a few bins that the rows confuse.

    A bin near zero blocks every direction that involves it, so under a small prior each slow bin
    gets many small sets, of which some avoid the bins that are empty at the time.
    """
    n_bins = len(centre)
    scale = np.sqrt(np.abs(np.diag(curvature)) + 1 / centre**2)
    alike = curvature / np.outer(scale, scale)
    np.fill_diagonal(alike, -np.inf)
    sets = set()
    for k in slow:
        near = np.argsort(-alike[k], kind="stable")[: min(_NEIGHBOURS, n_bins - 1)].tolist()
        groups: list[tuple[int, ...]] = [(other,) for other in near[:_PARTNERS]]
        if spiked[k]:
            groups += [group for size in _SIZES for group in combinations(near, size)]
        sets |= {tuple(sorted((k, *group))) for group in groups}
    directions = np.zeros((len(sets), n_bins))
    for direction, bins in zip(directions, map(list, sorted(sets)), strict=True):
        if len(bins) == 2:
            direction[bins] = 1, -1
        else:
            within = _covariance([curvature[np.ix_(bins, bins)]], np.ones(len(bins)), centre[bins])
            direction[bins] = within[within.diagonal().argmax()]
    return directions
