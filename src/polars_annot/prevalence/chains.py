"""Running chains side by side, in slices short enough for Ctrl-C and a progress bar."""

import copy
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.random import Generator

from polars_annot.core.arrays import Floats
from polars_annot.core.random import salt
from polars_annot.kernels.gibbs import Schedule, State, advance
from polars_annot.kernels.gibbs_walk import StandIn
from polars_annot.prevalence.settings import Settings
from polars_annot.prevalence.stand_in import plan_moves
from polars_annot.prevalence.target import Target

_SLICE = 10**8  # arithmetic operations between looks at the stop flag, roughly
_QUIET_SECONDS = 2.0  # by default, a shorter run shows no bar


@dataclass(frozen=True)
class Chains:
    """Chains at rest after `iteration` iterations. Running them gives new ones."""

    target: Target
    stand_in: StandIn
    schedule: Schedule
    settings: Settings
    states: list[tuple[Generator, State]]
    iteration: int = 0

    @classmethod
    def start(cls, target: Target, settings: Settings, init: list[float]) -> Chains:
        """Chains whose first sweep is from `init`, or from the posterior's centre."""
        stand_in, period, moves, steps = plan_moves(target)
        share = stand_in.centre
        if init:
            share = np.array(init) / max(init) * target.selection
            share *= target.model.exposure if len(target.model.exposure) else 1
            share = (share / share.sum()).clip(1e-200)
        state = State(share, target.selection, target.response, np.array([steps / 2 + 0.5]))
        states = [
            (generator(settings.seed, "chain", chain), copy.deepcopy(state))
            for chain in range(settings.chains)
        ]
        schedule = Schedule(period, moves, steps, int(settings.warmup), int(settings.thin))
        return cls(target, stand_in, schedule, settings, states)

    @property
    def width(self) -> int:
        """The numbers in one draw."""
        model = self.target.model
        return len(model.known) + len(model.injections) + model.tally.size

    @property
    def draws_a_slice(self) -> int:
        """How many draws a chain makes in a moment."""
        return max(self._slice // self.schedule.thin, 1)

    @property
    def _slice(self) -> int:
        tiles, schedule, n_bins = self.target.tiles, self.schedule, len(self.target.selection)
        one_pass = len(tiles.value) + 50 * (len(tiles.weight) + len(tiles.column) + n_bins)
        weighted = 500 * int(np.diff(tiles.value_start)[tiles.weighted].sum())
        walks = schedule.moves * (one_pass + schedule.steps * 10 * n_bins)
        inferred = 20 * (self.width - n_bins) * (n_bins + 100)
        return max(_SLICE // (2 * one_pass + weighted + walks + inferred), 1)

    def run(self, n_draws: int, *, quiet: bool = False) -> tuple[Chains, Floats]:
        """The chains after `n_draws` more, and those draws, shaped (chain, draw, number)."""
        last = max(self.iteration, self.schedule.warmup) + n_draws * self.schedule.thin
        states, length = copy.deepcopy(self.states), self._slice
        draws = np.empty((len(states), n_draws, self.width))
        done, stop = [0] * len(states), threading.Event()
        shared = self.target.tiles, self.target.model, self.stand_in, self.schedule

        def work(chain: int) -> None:
            (rng, state), kept = states[chain], 0
            for first in range(self.iteration, last, length):
                if stop.is_set():
                    return
                end = min(first + length, last)
                kept += advance(rng, *shared, state, first, end, draws[chain, kept:])
                done[chain] = end - self.iteration

        # Any compiling happens here, in the thread that Ctrl-C reaches.
        advance(states[0][0], *shared, states[0][1], 0, 0, draws[0])
        total = len(states) * (last - self.iteration)
        self._in_parallel(work, stop, lambda: sum(done), total, quiet)
        return replace(self, states=states, iteration=last), draws

    def _in_parallel(
        self,
        work: Callable[[int], None],
        stop: threading.Event,
        done: Callable[[], int],
        total: int,
        quiet: bool,
    ) -> None:
        progress = False if quiet else self.settings.progress
        bar, began = _bar(total, asked=True) if progress else None, time.monotonic()
        with ThreadPoolExecutor(self.settings.threads or pl.thread_pool_size(), "gibbs") as pool:
            try:
                pending = {pool.submit(work, chain) for chain in range(len(self.states))}
                while pending:
                    finished, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if pending:
                        _notice_ctrl_c()
                    if bar is not None:
                        bar.update(done() - bar.n)
                    elif progress is None and time.monotonic() - began > _QUIET_SECONDS:
                        bar = _bar(total, asked=False)
            finally:
                stop.set()
                if bar is not None:
                    bar.close()


def _notice_ctrl_c() -> None:
    # Inside `collect` this is not the main thread, and Python raises KeyboardInterrupt only there.
    # Polars notes the signal too, and raises it from any query that runs meanwhile.
    if threading.current_thread() is not threading.main_thread():
        pl.LazyFrame({"a": [0]}).select(pl.col("a") + 1).collect(engine="in-memory")


def _bar(total: int, *, asked: bool) -> Any:
    from tqdm import tqdm

    # With disable=None, tqdm writes to terminals only.
    return tqdm(desc="gibbs", total=total, disable=False if asked else None, leave=asked)


def generator(seed: int, purpose: str, chain: int) -> Generator:
    """One chain's random numbers for one purpose."""
    return Generator(np.random.PCG64(salt(seed, f"gibbs/{purpose}/{chain}")))
