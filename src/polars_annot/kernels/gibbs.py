"""One chain: data-augmentation sweeps, with label-free Metropolis moves between them."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats
from polars_annot.kernels.gibbs_model import (
    Model,
    draw_population,
    log_model,
    move_selection,
    normalise,
    unit_mass,
)
from polars_annot.kernels.gibbs_response import draw_response, replace_rows, trade_cells
from polars_annot.kernels.gibbs_tiles import Tiles, draw_counts, log_likelihood
from polars_annot.kernels.gibbs_walk import StandIn, log_stand_in, walk

_ACCEPTANCE = 0.6  # warm-up shortens the walks until this share of them is accepted
_SHORT = 0.05  # walks cut to this part of their most get a sweep in every iteration


class Schedule(NamedTuple):
    """What an iteration does: a sweep each `period`, then `moves` walks of at most `steps`."""

    period: int
    moves: int
    steps: int
    warmup: int
    thin: int


class State(NamedTuple):
    """What a chain carries. `steps` holds one number, the length of its walks."""

    share: Floats
    selection: Floats
    response: Floats
    steps: Floats


@njit(cache=True, nogil=True, error_model="numpy")
def advance(
    rng: Generator,
    tiles: Tiles,
    model: Model,
    stand_in: StandIn,
    schedule: Schedule,
    state: State,
    first: int,
    last: int,
    out: Floats,
) -> int:
    """Run the iterations from `first` to `last`, and return how many draws went to `out`.

    A draw is the shares, then the selection and the response where they are inferred. The
    draws do not depend on how a run is cut into calls.
    """
    share, selection, response, steps = state
    n_bins, kept = len(share), 0
    counts, proposal = np.empty(n_bins), np.empty(n_bins)
    excess = np.nan  # the true log density less the stand-in's, while it is known
    for iteration in range(first, last):
        if iteration % schedule.period == 0 or steps[0] < _SHORT * schedule.steps:
            for k in range(n_bins):
                counts[k] = model.known[k]
            draw_counts(rng, tiles, share, counts)
            if len(response):
                draw_response(rng, model, share, response, counts)
            draw_population(rng, model, counts, share, selection)
            excess = np.nan
        if len(model.injections):
            move_selection(rng, model, share, selection)
            excess = np.nan
        unit = unit_mass(model.exposure, model.prior_rate, selection)
        if len(response):
            replace_rows(rng, model, share, unit, response)
            trade_cells(rng, model, share, unit, response)
            excess = np.nan

        for _ in range(schedule.moves):
            if math.isnan(excess):
                excess = _excess(tiles, model, stand_in, share, unit, response)
            for k in range(n_bins):
                proposal[k] = share[k]
            walk(rng, stand_in, proposal, int(steps[0]))
            normalise(proposal)
            proposed = _excess(tiles, model, stand_in, proposal, unit, response)
            accepted = proposed - excess > -rng.standard_exponential()
            if accepted:
                excess = proposed
                for k in range(n_bins):
                    share[k] = proposal[k]
            if iteration < schedule.warmup:
                change = math.exp((accepted - _ACCEPTANCE) / math.sqrt(4.0 + iteration) * 0.5)
                steps[0] = min(max(steps[0] * change, 1.0), schedule.steps)

        done = iteration + 1 - schedule.warmup
        if done > 0 and done % schedule.thin == 0:
            for k in range(n_bins):
                out[kept, k] = share[k]
                if len(model.injections):
                    out[kept, n_bins + k] = selection[k]
                for verdict in range(len(response)):
                    out[kept, (k - n_bins) * n_bins + verdict] = response[k, verdict]
            kept += 1
    return kept


@njit(cache=True, nogil=True, error_model="numpy")
def _excess(
    tiles: Tiles, model: Model, stand_in: StandIn, share: Floats, unit: Floats, response: Floats
) -> float:
    truth = log_likelihood(tiles, share) + log_model(model, share, unit, response)
    return float(truth - log_stand_in(stand_in, share))
