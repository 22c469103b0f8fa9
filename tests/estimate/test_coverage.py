"""A small, seeded part of the coverage study in benchmarks/validation."""

import numpy as np
import polars as pl
import pytest

import polars_annot as an

N, DRAWS = 10_000, 300
# Three standard errors under 95%.
LEAST = 0.95 - 3 * (0.95 * 0.05 / DRAWS) ** 0.5


def _rows():
    rng = np.random.RandomState(0)
    rare, cluster = rng.permutation(N) < N // 100, np.arange(N) // 20
    value = rng.normal(size=N // 20)[cluster] + rng.normal(size=N)
    return pl.DataFrame(
        {
            "id": np.arange(N),
            "cluster": cluster,
            "rare": rare,
            "value": value,
            "common": value > 0,
            "sharp": (value > 0) ^ (rng.uniform(size=N) < 0.01),
            "judge": value + rng.normal(size=N),
            "size": rng.lognormal(0, 1.5, N),
        }
    )


ROWS = _rows()
CELLS = {
    "rare label": (an.design_uniform(ROWS, 100), "rare", {}, {}),
    "near-perfect judge": (an.design_uniform(ROWS, 100), "common", {}, {"proxy": "sharp"}),
    "heavy weights": (an.design_pps(ROWS, 200, "size"), "rare", {}, {}),
    "five clusters": (an.design_cluster(ROWS, 5, "cluster"), "value", {}, {}),
    "spread": (an.design_uniform(ROWS, 100), "value", {"spread": "judge"}, {}),
    "balanced": (an.design_uniform(ROWS, 100), "value", {"balance": "judge"}, {}),
}


@pytest.mark.parametrize("name", CELLS)
def test_intervals_cover_and_are_not_idly_wide(name):
    design, label, draw, options = CELLS[name]
    found = pl.concat(
        an.estimate_mean(an.draw(design, "id", seed=seed, **draw), label, **options)
        for seed in range(DRAWS)
    )
    truth, width = ROWS[label].mean(), found["ci_high"] - found["ci_low"]
    assert ((found["ci_low"] <= truth) & (found["ci_high"] >= truth)).mean() >= LEAST
    assert width.min() > 0
    if label == "value" and name != "five clusters":
        assert width.median() < 1.2 * 3.92 * found["estimate"].std()
