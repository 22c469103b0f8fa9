import numpy as np
import polars as pl
import pytest


@pytest.fixture
def visits():
    """Unsorted rows in 3 strata of 6 uneven clusters, whose ids repeat across strata."""
    rng = np.random.default_rng(0)
    n = 240
    frame = pl.DataFrame(
        {
            "row": range(n),
            "h": rng.choice(["north", "south", "east"], n),
            "c": rng.integers(0, 6, n),
            "g": rng.choice(["a", "b"], n),
            "y": rng.normal(size=n),
            "k": rng.integers(0, 9, n),
        }
    )
    return frame.with_columns(gaps=pl.when(pl.col("k") > 2).then("y"))
