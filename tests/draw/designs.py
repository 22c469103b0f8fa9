"""A small frame, every design on it, and the tools to check inclusion rates."""

import numpy as np
import polars as pl
from scipy import stats

from polars_annot.core.record import find_record

PILOT = pl.DataFrame({"y": [0, 1, 0, 1, 1, 0], "judge": [0.2, 0.7, 0.1, 0.9, 0.6, 0.3]})


def population(n_rows=40):
    rng = np.random.default_rng(0)
    row = np.arange(n_rows)
    return pl.DataFrame(
        {
            "id": row * 7 - 30,
            "group": np.array(["a", "b", "c", "c"])[row % 4],
            "chat": rng.integers(0, n_rows // 5, n_rows),
            "x": rng.normal(size=n_rows),
            "kind": rng.choice(["p", "q", "r"], n_rows),
            "size": rng.lognormal(0, 1.2, n_rows),
            "u": rng.uniform(0.02, 0.6, n_rows),
            "score": rng.lognormal(0, 2.5, n_rows) * (row % 13 > 0),
            "cost": rng.uniform(1, 5, n_rows),
            "p": np.where(row < 2, row, rng.uniform(0.05, 0.9, n_rows)),
        }
    )


def cost_optimal(frame, budget, **source):
    return frame.annot.design_cost_optimal(
        budget, label_cost=3, proxy_cost=1, pilot=PILOT, label="y", **source
    )


DESIGNS = {
    "uniform": lambda f: f.annot.design_uniform(9),
    "stratified": lambda f: f.annot.design_stratified(11, "group", proxy="x"),
    "cluster": lambda f: f.annot.design_cluster(3, "chat"),
    "cluster in strata": lambda f: f.annot.design_cluster(8, "chat", strata="group"),
    "cluster by size": lambda f: f.annot.design_cluster(3, "chat", size="size"),
    "pps": lambda f: f.annot.design_pps(12, "size"),
    "pps in strata": lambda f: f.annot.design_pps(12, "size", strata="group"),
    "active": lambda f: f.annot.design_active(10, "u"),
    "optimal": lambda f: f.annot.design_optimal(10),
    "optimal with costs": lambda f: f.annot.design_optimal(30, cost="cost"),
    "core and tail": lambda f: f.annot.design_core_tail(12),
    "robust": lambda f: f.annot.design_robust(10, prevalence=0.1),
    "for risk": lambda f: f.annot.design_for_risk(40.0, cost="cost"),
    "given": lambda f: f.annot.design_given("p", strata="group"),
}
TWO_PHASE = {
    "one rate": lambda f: cost_optimal(f, 45, proxy="judge"),
    "a rate a row": lambda f: cost_optimal(f, 45, uncertainty="u"),
    "all scored": lambda f: cost_optimal(f, 100, uncertainty="u"),
}
DRAWS = {
    "fixed": {"method": "fixed"},
    "poisson": {"method": "poisson"},
    "spread": {"method": "fixed", "spread": ["kind", "x"]},
    "cube": {"balance": ["x", "kind"]},
    "spread cube": {"balance": "size", "spread": "x"},
}


def record_of(frame):
    return find_record(frame.collect_schema())


def copies(design, n_copies):
    """The design many times over, each copy in strata of its own: one draw is many replicates."""
    record = record_of(design)
    options = {
        name: value * n_copies if name in ("budget", "risk") else value
        for name, value in record.options.items()
    }
    record = record.replace(strata=["copy", *record.strata], options=options)
    frame = pl.DataFrame({"copy": range(n_copies)}).join(design, how="cross")
    return frame.with_columns(record.column())


def assert_rates(hits, pi, n_draws):
    """Exact binomial tests, which a correct draw fails once in 100,000 calls."""
    hits, pi = np.asarray(hits, dtype=np.int64), np.asarray(pi)
    tail = np.minimum(stats.binom.cdf(hits, n_draws, pi), stats.binom.sf(hits - 1, n_draws, pi))
    worst = tail.argmin()
    assert tail[worst] > 1e-5 / (2 * len(pi)), f"{hits[worst] / n_draws} for pi {pi[worst]}"


def assert_delivers(samples, n_draws, flag="selected", pi=None):
    pi = pl.col("pi") if pi is None else pi
    rates = samples.group_by("id").agg(hits=pl.col(flag).sum(), pi=pi.mean().clip(0, 1))
    assert_rates(rates["hits"], rates["pi"], n_draws)
