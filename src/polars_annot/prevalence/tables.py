"""A fit's arrays as tidy tables."""

import numpy as np
import polars as pl

from polars_annot.core.arrays import Floats, Ints
from polars_annot.kernels.gibbs_rows import Sparse, draw_labels, memberships
from polars_annot.prevalence.chains import generator
from polars_annot.prevalence.diagnostics import diagnose
from polars_annot.prevalence.fit import Fit

_SLICE = 10**8  # products between returns to Python, which is when Ctrl-C acts


def summarise(
    keys: pl.DataFrame,
    draws: Floats,
    level: float,
    diagnostics: tuple[Floats, Floats] | None = None,
) -> pl.DataFrame:
    """The mean, standard deviation, central interval and diagnostics of each quantity."""
    ess, rhat = diagnostics or diagnose(draws)
    flat = np.ascontiguousarray(draws.reshape(-1, draws.shape[2]).T)
    low, high = np.quantile(flat, [(1 - level) / 2, (1 + level) / 2], axis=1)
    se = flat.std(axis=1, ddof=1) if flat.shape[1] > 1 else np.full(len(flat), np.nan)
    columns = {"estimate": flat.mean(axis=1), "se": se, "ci_low": low, "ci_high": high}
    return keys.hstack(pl.DataFrame(columns | {"ess": ess, "rhat": rhat}, nan_to_null=True))


def draws_table(bins: pl.Series, values: Floats, first: int = 0) -> pl.DataFrame:
    """One row for each chain, draw and bin. Draws are numbered from `first`."""
    index, place = _index(values.shape, first)
    return index.with_columns(bins.gather(place), pl.Series("value", values.ravel()))


def labels_table(fit: Fit) -> pl.DataFrame:
    """The stored rows' bins, drawn given each draw, which makes them joint draws."""
    rows, stored, codes = _likelihood(fit), fit.rows.stored, []
    for chain in range(len(fit.states)):
        rng = generator(fit.chains.settings.seed, "labels", chain)
        uniform = rng.random((fit.n_draws, len(stored)))
        codes.append(draw_labels(rows, stored, _weights(fit, fit.states[chain]), uniform))
    labels = np.stack(codes)
    index, place = _index(labels.shape, 0)
    bins = fit.bins.gather(labels.ravel() % len(fit.bins))
    return index.hstack(fit.rows.ids[stored][place]).with_columns(bins)


def assignments_table(fit: Fit, n_draws: int) -> pl.DataFrame:
    """Each row's probability of each of its possible bins, averaged over `n_draws` draws."""
    states = fit.states.reshape(-1, fit.states.shape[2])
    spaced = np.linspace(0, len(states) - 1, min(n_draws, len(states))).round().astype(int)
    row, bin, probability = _memberships(fit, states[spaced])
    return fit.rows.ids[row].with_columns(
        fit.bins.gather(bin), pl.Series("probability", probability)
    )


def missing_information_table(fit: Fit) -> pl.DataFrame:
    """Each bin's sum of w r (1 - r) over its sum of w r, at the posterior mean."""
    row, bin, r = _memberships(fit, fit.states.mean(axis=(0, 1))[None])
    count = fit.rows.weight[row] * r
    complete, missing = (np.bincount(bin, x, len(fit.bins)) for x in (count, count * (1 - r)))
    fraction = (missing / np.where(complete > 0, complete, 1)).clip(0)
    return pl.DataFrame([fit.bins, pl.Series("missing_information", fraction)])


def _index(shape: tuple[int, ...], first: int) -> tuple[pl.DataFrame, pl.Series]:
    """The chain and draw of each value in an array of that shape, and its last index."""
    chain, draw, place = np.indices(shape, np.uint32).reshape(3, -1)
    return pl.DataFrame({"chain": chain, "draw": draw + np.uint32(first)}), pl.Series(place)


def _memberships(fit: Fit, states: Floats) -> tuple[Ints, Ints, Floats]:
    rows, weights = _likelihood(fit), _weights(fit, states)
    n_rows, probability = len(rows.start) - 1, np.zeros(len(rows.value))
    length = max(_SLICE * n_rows // (len(probability) * len(states)), 1)
    for first in range(0, n_rows, length):
        memberships(rows, first, min(first + length, n_rows), weights, probability)
    row = np.repeat(np.arange(n_rows), np.diff(rows.start))
    return row, rows.column.astype(np.intp) % len(fit.bins), probability


def _likelihood(fit: Fit) -> Sparse:
    """The rows. Under a response, column verdict * K + bin stands for that cell."""
    rows, n_bins = fit.rows, len(fit.bins)
    if fit.response is None:
        return rows.likelihood
    possible = (rows.label[:, None] < 0) | (rows.label[:, None] == np.arange(n_bins))
    row, bin = np.nonzero(possible)
    start = np.append(0, possible.sum(axis=1).cumsum())
    column = (rows.verdict[row] * n_bins + bin).astype(np.int32)
    return Sparse(start, column, np.ones(len(row), np.float32))


def _weights(fit: Fit, states: Floats) -> Floats:
    """For each draw, what multiplies each column of `_likelihood`."""
    n_bins = len(fit.bins)
    shares = np.ascontiguousarray(states[:, :n_bins])
    if fit.response is None:
        return shares
    cells = states[:, -(n_bins**2) :].reshape(-1, n_bins, n_bins) * shares[:, :, None]
    return np.ascontiguousarray(cells.transpose(0, 2, 1)).reshape(len(states), -1)
