"""Effective draws a second for the slowest bin, against NUTS and against plain Gibbs.

Every side runs 4 chains with 500 warm-up iterations. Ours then stops by its default rule, and the
peers keep 1,000 draws a chain. Our time includes the diagnostics; the peers' does not.
"""

from __future__ import annotations

import os
import time
from functools import partial

from benchmarks.case import Case

CHAINS, WARMUP, DRAWS = 4, 500, 1000
FILE = "log_likelihood.npy"


def simulate(n_rows, error, folder, data, n_bins=30):
    """Two humps over a floor, each row measured with a normal error of `error` bins."""
    import numpy as np

    rng, bins = np.random.default_rng(0), np.arange(n_bins)
    humps = np.exp(-(((bins - 9) / 3) ** 2) / 2) + 0.6 * np.exp(-(((bins - 20) / 4) ** 2) / 2)
    shares = (humps + 0.02) / (humps + 0.02).sum()
    measured = rng.choice(n_bins, n_rows, p=shares) + error * rng.standard_normal(n_rows)
    np.save(folder / FILE, -(((measured[:, None] - bins) / error) ** 2) / 2)


def rubias(name, folder, data):
    import numpy as np
    import polars as pl

    if data is None:
        raise FileNotFoundError(f"{name} needs --data")
    fish = pl.read_parquet(data / name / "loglik.parquet")
    np.save(folder / FILE, fish.select("^loglik_.*$").to_numpy())


def ours(prior, folder):
    import numpy as np
    import polars as pl

    import polars_annot  # noqa: F401

    frame = pl.DataFrame(np.load(folder / FILE), orient="row")

    def job():
        summary = frame.annot.estimate_prevalence(frame.columns, kind="log", prior=prior, seed=1)
        return {"units": summary["ess"].min(), "rhat": summary["rhat"].max()}

    return job


def scaled_likelihood(folder):
    import numpy as np

    logs = np.load(folder / FILE)
    return np.exp(logs - logs.max(axis=1, keepdims=True))


def peer_job(sample):
    """Time `sample`, and judge its draws, shaped (chain, draw, bin), with ArviZ."""
    import arviz

    def job():
        began = time.perf_counter()
        draws = sample()
        seconds = time.perf_counter() - began
        bins = [draws[:, :, k] for k in range(draws.shape[2])]
        least = min(float(arviz.ess(values)) for values in bins)
        return {"units": least, "rhat": max(float(arviz.rhat(v)) for v in bins), "seconds": seconds}

    return job


def nuts(prior, folder):
    """NumPyro with its defaults, in parallel chains. JAX compiles within each run."""
    os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CHAINS}"
    import jax
    import jax.numpy as jnp
    import numpy as np
    import numpyro
    from numpyro.distributions import Dirichlet
    from numpyro.infer import MCMC, NUTS

    likelihood = jnp.asarray(scaled_likelihood(folder))

    def model():
        shares = numpyro.sample("shares", Dirichlet(jnp.full(likelihood.shape[1], prior)))
        numpyro.factor("rows", jnp.log(likelihood @ shares).sum())

    def sample():
        run = MCMC(
            NUTS(model), num_warmup=WARMUP, num_samples=DRAWS, num_chains=CHAINS, progress_bar=False
        )
        run.run(jax.random.PRNGKey(1))
        return np.asarray(run.get_samples(group_by_chain=True)["shares"])

    return peer_job(sample)


def plain_gibbs(prior, folder):
    import numpy as np

    likelihood = scaled_likelihood(folder)
    n_rows, n_bins = likelihood.shape

    def sample():
        rng, draws = np.random.default_rng(1), np.empty((CHAINS, WARMUP + DRAWS, n_bins))
        for chain in draws:
            shares = rng.dirichlet(np.ones(n_bins))
            for draw in chain:
                running = (likelihood * shares).cumsum(axis=1)
                labels = (running < rng.random((n_rows, 1)) * running[:, -1:]).sum(axis=1)
                draw[:] = shares = rng.dirichlet(prior + np.bincount(labels, minlength=n_bins))
        return draws[:, WARMUP:]

    return peer_job(sample)


def case(work, prepare, prior=1.0, peers=True):
    sides = {"numpyro NUTS": partial(nuts, prior), "numpy Gibbs": partial(plain_gibbs, prior)}
    return Case(work, prepare, {"eager": partial(ours, prior)}, sides if peers else {})


CHINOOK = partial(rubias, "rubias_chinook")
CASES = {
    "S16a": case("prevalence, 2,000 rows, 30 bins, error 0.3 bins", partial(simulate, 2000, 0.3)),
    "S16b": case("prevalence, 2,000 rows, 30 bins, error 1 bin", partial(simulate, 2000, 1.0)),
    "S16c": case("prevalence, 2,000 rows, 30 bins, error 3 bins", partial(simulate, 2000, 3.0)),
    "S16d": case("prevalence, rubias_alewife, 21 stocks", partial(rubias, "rubias_alewife")),
    "S16e": case("prevalence, rubias_chinook, 69 stocks, prior 1", CHINOOK),
    "S16f": case("prevalence, rubias_chinook, 69 stocks, prior 1/69", CHINOOK, 1 / 69),
    "S16g": case(
        "prevalence, 1M rows, 30 bins, error 1 bin", partial(simulate, 10**6, 1.0), peers=False
    ),
}
