"""A run and its draws as arrays: what a `Posterior` holds."""

import copy
import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.random import Generator

from polars_annot.core.arrays import Floats
from polars_annot.prevalence.chains import Chains, generator
from polars_annot.prevalence.diagnostics import diagnose
from polars_annot.prevalence.model import Assumptions
from polars_annot.prevalence.rows import Rows, find_bins, read_rows
from polars_annot.prevalence.settings import (
    LEAST_ESS,
    MOST_RHAT,
    MOST_VALUES,
    Settings,
    require_room_for_draws,
    require_room_for_labels,
)
from polars_annot.prevalence.source import Source
from polars_annot.prevalence.target import make_target


@dataclass(frozen=True)
class Fit:
    """Arrays of draws are shaped (chain, draw, ...).

    Attributes:
        states: The chains' own draws.
        values: The fractions or the rates.
        rngs: For rates, draw their total, which the chains integrate out.
    """

    bins: pl.Series
    rows: Rows
    chains: Chains
    states: Floats
    values: Floats
    rngs: list[Generator]

    @classmethod
    def run(
        cls, frame: pl.DataFrame, source: Source, assumed: Assumptions, settings: Settings
    ) -> Fit:
        """Sample: `settings.draws`, or until the diagnostics pass or a cap is reached."""
        bins = find_bins(frame, source)
        numbers = assumed.lay_out(bins)
        n_draws = settings.chains * settings.first_draws
        if source.stored is True and source.bin is None:
            require_room_for_labels(n_draws, frame.height)
        rows = read_rows(frame, source, bins, numbers.factor, assumed.kind == "log")
        require_room_for_labels(n_draws, len(rows.stored))
        target = make_target(rows, numbers, learn=isinstance(assumed.response, str))
        chains = Chains.start(target, settings, numbers.init)
        rngs = [generator(settings.seed, "total", chain) for chain in range(settings.chains)]
        states, values = (np.empty((settings.chains, 0, n)) for n in (chains.width, len(bins)))
        fit = cls(bins, rows, chains, states, values, rngs).extend(settings.first_draws)
        cap = min(settings.max_draws, MOST_VALUES // (settings.chains * chains.width))
        while settings.draws is None and not fit.converged and fit.n_draws < cap:
            fit = fit.extend(min(math.ceil(fit.n_draws * fit._growth()), cap) - fit.n_draws)
        return fit

    @property
    def n_draws(self) -> int:
        """The draws of one chain."""
        return int(self.values.shape[1])

    @property
    def shares(self) -> Floats:
        """The bins' shares among detected rows."""
        return self.states[..., : len(self.bins)]

    @property
    def selection(self) -> Floats | None:
        """The detection probabilities, if they are inferred."""
        n_bins = len(self.chains.target.model.injections)
        return self.states[..., n_bins : 2 * n_bins] if n_bins else None

    @property
    def response(self) -> Floats | None:
        """The response by bin and then verdict, in one axis, if it is inferred."""
        n_cells = self.chains.target.response.size
        return self.states[..., -n_cells:] if n_cells else None

    @cached_property
    def diagnostics(self) -> tuple[Floats, Floats]:
        """Each bin's bulk ESS and R-hat."""
        return diagnose(self.values)

    @property
    def converged(self) -> bool:
        """Whether every bin passes both diagnostics."""
        ess, rhat = self.diagnostics
        return bool(((ess >= LEAST_ESS) & (rhat <= MOST_RHAT)).all())

    def extend(self, n_draws: int) -> Fit:
        """This fit with `n_draws` more in each chain."""
        require_room_for_draws(len(self.rngs) * (self.n_draws + n_draws), self.chains.width)
        more = self.following(n_draws)
        states = np.concatenate([self.states, more.states], axis=1)
        return replace(more, states=states, values=np.concatenate([self.values, more.values], 1))

    def following(self, n_draws: int, *, quiet: bool = False) -> Fit:
        """A fit that holds only the next `n_draws`."""
        chains, states = self.chains.run(n_draws, quiet=quiet)
        more = replace(self, chains=chains, states=states, rngs=copy.deepcopy(self.rngs))
        return replace(more, values=more._population())

    def _population(self) -> Floats:
        """Undo the selection; for rates, also draw the expected number of detected rows."""
        target, inferred = self.chains.target, self.selection
        values: Floats = self.shares / (target.selection if inferred is None else inferred)
        if not len(target.model.exposure):
            values /= values.sum(axis=2, keepdims=True)
            return values
        values /= target.model.exposure
        shape = -target.model.exponent[-1]
        total = np.array([rng.standard_gamma(shape, values.shape[1]) for rng in self.rngs])
        values *= (total / (1 + (values * target.model.prior_rate).sum(axis=2)))[..., None]
        return values

    def _growth(self) -> float:
        """By what factor to lengthen the run: ESS and R-hat - 1 both scale with its length."""
        ess, rhat = self.diagnostics
        needed = np.fmax(LEAST_ESS / ess, (rhat - 1) / (MOST_RHAT - 1))
        return float(np.clip(1.2 * np.nan_to_num(needed, nan=4, posinf=4).max(), 1.5, 4))
