"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021)."""

import numpy as np
from scipy.special import ndtri

from polars_annot.core.arrays import Floats

_BLOCK = 2**20  # values ranked at a time


def diagnose(draws: Floats) -> tuple[Floats, Floats]:
    """Each quantity's bulk ESS and R-hat, from draws shaped (chain, draw, quantity).

    Both are NaN with under 4 draws a chain.
    """
    n_chains, n_draws, n_values = draws.shape
    ess, rhat = np.full((2, n_values), np.nan)
    half = n_draws // 2
    if half < 2:
        return ess, rhat
    size = 2 * n_chains * half
    # The normal scores of the ranks 1, 1.5, 2, ...: ties share their mean rank.
    scores = ndtri((np.arange(2, 2 * size + 1) / 2 - 0.375) / (size + 0.25))
    width = max(_BLOCK // size, 1)
    for first in range(0, n_values, width):
        block = slice(first, first + width)
        part = draws[:, :, block].transpose(2, 0, 1)
        split = np.ascontiguousarray(np.concatenate([part[..., :half], part[..., -half:]], axis=1))
        bulk = _normalise(split, scores)
        tail = _normalise(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)), scores)
        with np.errstate(invalid="ignore", divide="ignore"):
            ess[block], rhat[block] = _ess(bulk), np.fmax(_rhat(bulk), _rhat(tail))
    return ess, rhat


def _normalise(split: Floats, scores: Floats) -> Floats:
    flat = split.reshape(len(split), -1)
    result = np.empty_like(flat)
    for values, out in zip(flat, result, strict=True):
        order = values.argsort()
        ordered = values[order]
        rises = ordered[1:] != ordered[:-1]
        if rises.all():
            out[order] = scores[::2]
        else:
            edges = np.flatnonzero(np.concatenate([[True], rises, [True]]))
            out[order] = np.repeat(scores[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return result.reshape(split.shape)


def _variances(z: Floats) -> tuple[Floats, Floats]:
    """The variance within chains, and the estimate of the whole that adds that between them."""
    within = z.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / z.shape[2]) + z.mean(axis=2).var(axis=1, ddof=1)


def _rhat(z: Floats) -> Floats:
    within, whole = _variances(z)
    return np.sqrt(whole / within)


def _ess(z: Floats) -> Floats:
    """By Geyer's initial monotone sequence."""
    n_values, n_chains, n = z.shape
    length = 1 << (2 * n - 1).bit_length()
    spectrum = np.fft.rfft(z - z.mean(axis=2, keepdims=True), length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    within, whole = _variances(z)
    rho = 1 - (within[:, None] - np.fft.irfft(power, length)[:, :n] / n) / whole[:, None]
    rho[:, 0] = 1
    last = max((n - 3) // 2, 0)
    even = rho[:, : 2 * last + 1 : 2]
    pairs = even + rho[:, 1 : 2 * last + 2 : 2]
    stop = np.where((pairs <= 0).any(axis=1), (pairs <= 0).argmax(axis=1), last)
    kept = np.minimum.accumulate(pairs, axis=1) * (np.arange(last + 1) < stop[:, None])
    end = np.arange(n_values), stop
    time = 2 * kept.sum(axis=1) - 1 + np.where(pairs[end] >= 0, even[end], even[end].clip(0))
    ess: Floats = n_chains * n / np.maximum(time, 1 / np.log10(n_chains * n))
    return ess
