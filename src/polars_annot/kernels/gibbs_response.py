"""Moves on an inferred response: `response[k, v]` is the chance that bin k gives verdict v.

Many unlabelled rows fix the verdicts' totals and nothing else. Conjugate steps then crawl, so
two kinds of move change the shares and the response together and keep those totals.
"""

import math

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats
from polars_annot.kernels.gibbs_inverse import invert
from polars_annot.kernels.gibbs_model import Model, log_model, log_nodes, normalise
from polars_annot.kernels.gibbs_random import TINY, log_gamma, multinomial

_TRADES = 3  # rounds over the cells, an iteration
_REPLACEMENTS = 3  # proposals for each row, an iteration


@njit(cache=True, nogil=True, error_model="numpy")
def draw_response(
    rng: Generator, model: Model, share: Floats, response: Floats, counts: Floats
) -> None:
    """Split each verdict's rows over the bins, add them to `counts`, and draw the response."""
    n_bins = len(share)
    cells, mass = np.empty((n_bins, n_bins)), np.empty(n_bins)
    for verdict in range(n_bins):
        for k in range(n_bins):
            mass[k] = share[k] * response[k, verdict]
        multinomial(rng, model.verdicts[verdict], mass, cells[verdict])
    for k in range(n_bins):
        for verdict in range(n_bins):
            counts[k] += cells[verdict, k]
            response[k, verdict] = model.tally[k, verdict] + cells[verdict, k]
        _to_dirichlet(rng, response[k])


@njit(cache=True, nogil=True, error_model="numpy")
def _to_dirichlet(rng: Generator, values: Floats) -> None:
    """Replace Dirichlet parameters with a draw."""
    top = -np.inf
    for k in range(len(values)):
        values[k] = log_gamma(rng, values[k])
        top = max(top, values[k])
    for k in range(len(values)):
        values[k] = math.exp(values[k] - top)
    normalise(values)


@njit(cache=True, nogil=True, error_model="numpy")
def replace_rows(
    rng: Generator, model: Model, share: Floats, unit: Floats, response: Floats
) -> None:
    """Propose each bin's response from its tally, with the shares that keep the verdicts' totals.

    The shares move by one solve with the response, whose determinant is the move's Jacobian.
    """
    n_bins = len(share)
    inverse, drawn = np.empty((n_bins, n_bins)), np.empty(n_bins)
    shift, moved = np.empty(n_bins), np.empty(n_bins)
    if not invert(response, inverse, False):
        return
    current = log_model(model, share, unit, response)
    for _ in range(_REPLACEMENTS * n_bins):
        k = int(rng.random() * n_bins)
        for verdict in range(n_bins):
            drawn[verdict] = model.tally[k, verdict]
        _to_dirichlet(rng, drawn)
        for m in range(n_bins):
            shift[m] = 0.0
            for verdict in range(n_bins):
                shift[m] += (drawn[verdict] - response[k, verdict]) * inverse[verdict, m]
        growth, inside = 1.0 + shift[k], True
        for m in range(n_bins):
            moved[m] = share[m] - shift[m] * share[k] / growth
            inside &= moved[m] > 0.0
        if not inside:
            continue
        for verdict in range(n_bins):
            drawn[verdict], response[k, verdict] = response[k, verdict], drawn[verdict]
        normalise(moved)
        proposed = log_model(model, moved, unit, response)
        if proposed - current - math.log(growth) > -rng.standard_exponential():
            current = proposed
            for row in range(n_bins):
                share[row], factor = moved[row], inverse[row, k] / growth
                for m in range(n_bins):
                    inverse[row, m] -= factor * shift[m]
        else:
            for verdict in range(n_bins):
                response[k, verdict] = drawn[verdict]


@njit(cache=True, nogil=True, error_model="numpy")
def trade_cells(
    rng: Generator, model: Model, share: Floats, unit: Floats, response: Floats
) -> None:
    """Trade mass between two bins within one verdict, by a random walk on its log-odds.

    Each verdict keeps its total, so the unlabelled rows have no say, however many they are.
    While it runs, `response` holds the joint probabilities of bin and verdict.
    """
    n_bins = len(share)
    power = np.empty(n_bins)
    for k in range(n_bins):
        power[k] = model.concentration[k] + model.known[k]
        for verdict in range(n_bins):
            power[k] -= model.tally[k, verdict]
            response[k, verdict] = max(response[k, verdict] * share[k], TINY)
    nodes = log_nodes(model.parent, model.exponent, share, unit)
    for turn in range(_TRADES * n_bins * n_bins):
        k, verdict = turn % n_bins, turn // n_bins % n_bins
        other = model.anchor[verdict]
        if other == k:
            other = (k + 1 + int(rng.random() * (n_bins - 1))) % n_bins
        a, b = model.tally[k, verdict], model.tally[other, verdict]
        spread = math.sqrt((1.0 + a) / (a * a) + (1.0 + b) / (b * b))
        x, y = response[k, verdict], response[other, verdict]
        odds = x / y * math.exp(2.4 * spread * rng.standard_normal())
        new_x, new_y = (x + y) / (1.0 + 1.0 / odds), (x + y) / (1.0 + odds)
        if not min(x, y, new_x, new_y) > TINY:
            continue
        held_k, held_other = share[k], share[other]
        response[k, verdict], response[other, verdict] = new_x, new_y
        share[k] = share[other] = 0.0
        for cell in range(n_bins):
            share[k] += response[k, cell]
            share[other] += response[other, cell]
        proposed = log_nodes(model.parent, model.exponent, share, unit)
        ratio = a * math.log(new_x / x) + power[k] * math.log(share[k] / held_k)
        ratio += b * math.log(new_y / y) + power[other] * math.log(share[other] / held_other)
        if ratio + proposed - nodes > -rng.standard_exponential():
            nodes = proposed
        else:
            response[k, verdict], response[other, verdict] = x, y
            share[k], share[other] = held_k, held_other
    for k in range(n_bins):
        normalise(response[k])
