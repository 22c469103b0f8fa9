"""The model above the rows: the prior, the selection and the response.

The chain's state is `share`, the bins' shares among *detected* rows, since those are what the
rows inform. With detection probabilities s, every model's density in it is

    prod_i (L_i . share)^w_i  prod_k share_k^(a_k - 1) s_k^(-a_k)  prod_g mass_g^(e_g)

where mass_g adds share_k * `unit_mass` over the bins under node g of the prior's tree. A
Dirichlet prior is a tree with the root alone. So are Gamma rates, once their total is
integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.random import Generator

from polars_annot.core.arrays import Floats, Ints
from polars_annot.kernels.gibbs_random import TINY, beta, log_gamma, poisson


class Model(NamedTuple):
    """The constants of a posterior. A part that the model lacks has empty arrays.

    Attributes:
        parent: Each node's parent. The bins come first, then children before their parents.
        concentration: The prior's parameter on the branch into each node.
        exponent: e_g for each node after the bins.
        known: Each bin's count of rows that can be in no other.
        exposure: For rates, each bin's exposure.
        prior_rate: For rates, the Gamma prior's rate.
        injections: The two Beta parameters of each bin's detection probability.
        verdicts: For a response, the count of unlabelled rows with each verdict.
        tally: The Dirichlet parameters of each bin's response, labelled rows included.
        anchor: For each verdict, the bin that is expected to give most of it.
    """

    parent: Ints
    concentration: Floats
    exponent: Floats
    known: Floats
    exposure: Floats
    prior_rate: Floats
    injections: Floats
    verdicts: Floats
    tally: Floats
    anchor: Ints


@njit(cache=True, nogil=True, error_model="numpy")
def unit_mass(exposure: Floats, prior_rate: Floats, selection: Floats) -> Floats:
    """What a unit of each bin's share adds to the nodes above it."""
    unit = np.empty(len(selection))
    for k in range(len(selection)):
        if len(exposure):
            unit[k] = 1.0 + prior_rate[k] / (exposure[k] * selection[k])
        else:
            unit[k] = 1.0 / selection[k]
    return unit


@njit(cache=True, nogil=True, error_model="numpy")
def log_nodes(parent: Ints, exponent: Floats, share: Floats, unit: Floats) -> float:
    """The log of the product over the tree's nodes."""
    n_bins = len(share)
    mass = np.zeros(len(exponent))
    for k in range(n_bins):
        mass[parent[k] - n_bins] += share[k] * unit[k]
    result = 0.0
    for node in range(len(exponent)):
        result += exponent[node] * math.log(mass[node])
        if node < len(exponent) - 1:
            mass[parent[n_bins + node] - n_bins] += mass[node]
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def log_model(model: Model, share: Floats, unit: Floats, response: Floats) -> float:
    """The log density in `share`, without the tiles' likelihood."""
    result = log_nodes(model.parent, model.exponent, share, unit)
    for k in range(len(share)):
        power = model.concentration[k] + model.known[k] - 1.0
        if power != 0.0:
            result += power * math.log(share[k])
    for verdict in range(len(model.verdicts)):
        total = 0.0
        for k in range(len(share)):
            total += share[k] * response[k, verdict]
        result += model.verdicts[verdict] * math.log(total)
    return result


@njit(cache=True, nogil=True, error_model="numpy")
def normalise(values: Floats) -> None:
    """Scale to a sum of 1, with no value under `TINY`."""
    total = 0.0
    for value in values:
        total += value
    for k in range(len(values)):
        values[k] = max(values[k] / total, TINY)


@njit(cache=True, nogil=True, error_model="numpy")
def _draw_tree(
    rng: Generator, parent: Ints, concentration: Floats, counts: Floats, out: Floats
) -> None:
    """Draw fractions from a Dirichlet tree, given the bins' counts."""
    root = len(parent) - 1
    below, top, total = np.zeros(root + 1), np.empty(root + 1), np.zeros(root + 1)
    drawn = np.empty(root + 1)
    for node in range(root + 1):
        top[node] = -np.inf
    for node in range(root):
        below[node] += counts[node] if node < len(counts) else 0.0
        below[parent[node]] += below[node]
        drawn[node] = log_gamma(rng, concentration[node] + below[node])
        top[parent[node]] = max(top[parent[node]], drawn[node])
    for node in range(root):
        drawn[node] = math.exp(drawn[node] - top[parent[node]])
        total[parent[node]] += drawn[node]
    drawn[root] = 1.0
    for node in range(root - 1, -1, -1):
        drawn[node] *= drawn[parent[node]] / total[parent[node]]
    for k in range(len(out)):
        out[k] = max(drawn[k], TINY)


@njit(cache=True, nogil=True, error_model="numpy")
def draw_population(
    rng: Generator, model: Model, counts: Floats, share: Floats, selection: Floats
) -> None:
    """Draw `share`, and `selection` if it is inferred, given the detected rows' counts."""
    n_bins = len(share)
    missed, everyone = np.zeros(n_bins), np.empty(n_bins)
    if len(model.exposure):
        for k in range(n_bins):
            rate = model.prior_rate[k] / model.exposure[k] + selection[k]
            drawn = math.exp(log_gamma(rng, model.concentration[k] + counts[k]))
            share[k] = max(drawn, TINY) / rate
            if len(model.injections):
                missed[k] = poisson(rng, share[k] * (1.0 - selection[k]))
    else:
        # The undetected rows are negative binomial: Poisson, with a Gamma mean.
        detected = 0.0
        for k in range(n_bins):
            detected += counts[k]
        scale = math.exp(log_gamma(rng, detected))
        for k in range(n_bins):
            if selection[k] < 1.0:
                missed[k] = poisson(rng, scale * share[k] * (1.0 / selection[k] - 1.0))
            everyone[k] = counts[k] + missed[k]
        _draw_tree(rng, model.parent, model.concentration, everyone, share)
    for k in range(n_bins):
        if len(model.injections):
            found, lost = model.injections[k, 0] + counts[k], model.injections[k, 1] + missed[k]
            selection[k] = beta(rng, found, lost)
        share[k] *= selection[k]
    normalise(share)


@njit(cache=True, nogil=True, error_model="numpy")
def move_selection(rng: Generator, model: Model, share: Floats, selection: Floats) -> None:
    """Propose each detection probability from its injections, with `share` held.

    The rows' likelihood does not change, so many rows do not pin the selection down as they
    do in the conjugate step.
    """
    current = 0.0
    for k in range(-1, len(share)):
        before, ratio = selection[k], np.inf
        if k >= 0:
            selection[k] = beta(rng, model.injections[k, 0], model.injections[k, 1])
            ratio = model.concentration[k] * math.log(before / selection[k])
        unit = unit_mass(model.exposure, model.prior_rate, selection)
        proposed = log_nodes(model.parent, model.exponent, share, unit)
        if ratio + proposed - current > -rng.standard_exponential():
            current = proposed
        else:
            selection[k] = before
