from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

import polars_annot as an


@dataclass
class World:
    """A panel as dense arrays and as tables. Unit 3 has no events; unit 5 only counts of zero."""

    counts: np.ndarray
    x: np.ndarray
    events: pl.DataFrame
    units: pl.DataFrame

    def panel(self, events=None, **options):
        defaults = {"count": "n", "units": self.units, "features": ["age", "region"]}
        frame = self.events if events is None else events
        return an.panel(frame, **{"unit": "user", "entity": "site", **defaults, **options})

    def dense(self, total=None, ridge=0.0):
        """V, X and H, for the units with a positive total."""
        total = self.counts.sum(axis=1) if total is None else total
        v, x = self.counts[total > 0] / total[total > 0, None], self.x[total > 0]
        return v, x, np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), x.T @ v)


@pytest.fixture(scope="session")
def world():
    rng = np.random.default_rng(0)
    n_units, n_entities = 40, 60
    user, site = rng.integers(0, n_units, 900), rng.integers(0, n_entities, 900)
    n = rng.integers(0, 6, 900) * (user != 5)
    user, site, n = user[user != 3], site[user != 3], n[user != 3]
    counts = np.zeros((n_units, n_entities))
    np.add.at(counts, (user, site), n)
    age, region = rng.uniform(18, 80, n_units), rng.choice(["west", "east", "north"], n_units)
    return World(
        counts,
        np.c_[np.ones(n_units), age, region == "north", region == "west"],
        pl.DataFrame({"user": user, "site": [f"s{j:02}" for j in site], "n": n}),
        pl.DataFrame({"user": np.arange(n_units), "age": age, "region": region}),
    )


@pytest.fixture
def scatter(tmp_path):
    """Write the rows, shuffled, to five files, and scan them."""

    def write(rows, kind="parquet", **options):
        rows = rows.sample(fraction=1, shuffle=True, seed=1)
        for place in range(5):
            getattr(rows[place::5], f"write_{kind}")(tmp_path / f"{place}.{kind}")
        return getattr(pl, f"scan_{kind}")(tmp_path / f"*.{kind}", **options)

    return write
