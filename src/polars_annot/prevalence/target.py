"""The posterior to sample, in the arrays that the kernels take."""

from dataclasses import dataclass

import numpy as np

from polars_annot.core.arrays import Array, Floats, Ints
from polars_annot.core.errors import DataError
from polars_annot.kernels.gibbs_model import Model
from polars_annot.kernels.gibbs_rows import Sparse
from polars_annot.kernels.gibbs_tiles import Tiles, pack
from polars_annot.prevalence.model import Numbers
from polars_annot.prevalence.rows import Rows


@dataclass(frozen=True)
class Target:
    """What every chain shares.

    Attributes:
        selection: The detection probabilities, or their mean under the injections.
        response: The response's mean under its tally; empty without one.
        typical: The uncertain rows' likelihood at that mean response.
        size: The number of rows, by weight.
    """

    tiles: Tiles
    model: Model
    selection: Floats
    response: Floats
    typical: Tiles
    size: float


def make_target(rows: Rows, numbers: Numbers, *, learn: bool) -> Target:
    """Join the rows and the model. `learn` says that only labelled rows inform the response."""
    n_bins, size = len(numbers.factor), float(rows.weight.sum())
    tally = np.array(numbers.tally, float).reshape(len(numbers.tally), len(numbers.tally))
    if len(tally):
        labelled, verdicts = _tally(rows, n_bins)
        if learn and not labelled.any():
            raise DataError(
                "response='learn' needs labelled rows, and there are none. Pass `label=`, with "
                "the true bin of a sample of the rows, or a tallied `response`."
            )
        tally, known = tally + labelled, labelled.sum(axis=1)
        response = tally / tally.sum(axis=1, keepdims=True)
        tiles = pack(rows.likelihood, np.empty(0, np.intp), np.empty(0), n_bins)
        typical = _verdict_tiles(response, verdicts)
        anchor = (response * (known + 1)[:, None]).argmax(axis=0)
    else:
        known, tiles = _split(rows, n_bins)
        response, typical, verdicts, anchor = tally, tiles, np.empty(0), np.empty(0, np.intp)

    parent, concentration = np.array(numbers.nodes.parent), np.array(numbers.nodes.concentration)
    parent[-1] = len(parent) - 1
    exponent = (concentration - np.bincount(parent, concentration))[n_bins:]
    if numbers.exposure:
        exponent[-1] -= size
    model = Model(
        parent,
        concentration,
        exponent,
        known,
        np.array(numbers.exposure, float),
        np.array(numbers.prior_rate, float),
        np.array(numbers.injections, float).reshape(len(numbers.injections), 2),
        verdicts,
        tally,
        anchor,
    )
    return Target(tiles, model, np.array(numbers.selection), response, typical, size)


def _split(rows: Rows, n_bins: int) -> tuple[Floats, Tiles]:
    """Count the rows that have one possible bin, and tile the others, similar ones together."""
    start, column, _ = rows.likelihood
    certain, first = np.diff(start) == 1, column[start[:-1]]
    known = _count(first[certain], rows.weight[certain], n_bins)
    order = np.flatnonzero(~certain & (rows.weight > 0))
    key = (rows.weight[order] != 1) * n_bins + rows.verdict[order]
    order = order[np.argsort(key.astype(np.min_scalar_type(2 * n_bins)), kind="stable")]
    return known, pack(rows.likelihood, order, rows.weight[order], n_bins)


def _tally(rows: Rows, n_bins: int) -> tuple[Floats, Floats]:
    """The labelled rows by bin and verdict, and the other rows by verdict.

    Rows that were labelled with unequal chances misrepresent their verdict: an active design
    favours the likely errors. So they are weighted by 1 / pi, and scaled to Kish's effective
    count, which is the plain count where the chances are equal.
    """
    has = rows.label >= 0
    verdict, count = rows.verdict[has], rows.weight[has]
    inverse = np.ones(len(count)) if rows.pi is None else 1 / rows.pi[has]
    total = _count(verdict, count * inverse, n_bins)
    square = _count(verdict, count * inverse**2, n_bins)
    effective = np.round(total**2 / np.where(square > 0, square, 1))
    count = count * inverse * (effective / np.where(total > 0, total, 1))[verdict]
    cells = _count(rows.label[has] * n_bins + verdict, count, n_bins**2)
    return cells.reshape(n_bins, n_bins), _count(rows.verdict, rows.weight, n_bins) - effective


def _count(codes: Ints | Array[np.int32], weight: Floats, size: int) -> Floats:
    return np.bincount(codes, weight, size).astype(float)


def _verdict_tiles(response: Floats, verdicts: Floats) -> Tiles:
    n_bins = len(verdicts)
    rows = Sparse(
        np.arange(n_bins + 1) * n_bins,
        np.tile(np.arange(n_bins, dtype=np.int32), n_bins),
        (response / response.max(axis=0)).T.astype(np.float32).ravel(),
    )
    return pack(rows, np.arange(n_bins), verdicts, n_bins)
