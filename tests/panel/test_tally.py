"""Sums taken at the places of known keys equal those of one `group_by`."""

import os
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_annot.core import engine
from polars_annot.panel import passes, tally

KEY = pl.col("key")
TEXT = pl.format("a name longer than a view {}", KEY)
PLACED = {
    "serial": KEY,
    "scattered": KEY * 10**12 - 7,
    "small": (KEY * 10**6).cast(pl.Int32),
    "text": TEXT,
    "enum": TEXT.cast(pl.Enum([f"a name longer than a view {key}" for key in range(300)])),
}
GROUPED = {
    "date": (KEY * 1000).cast(pl.Date),
    "float": KEY / 3,
    "categorical": TEXT.cast(pl.Categorical),
    "struct": pl.struct(a=KEY % 7, b=KEY // 7),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(engine, "SMALL_ROWS", 0)
    monkeypatch.setattr(passes, "_ROWS_A_BATCH", 50)
    monkeypatch.setattr(passes, "_ROWS_A_CHUNK", 1000)
    monkeypatch.setattr(tally, "_FIRST_CHUNK", 100)


@pytest.fixture
def sifted(monkeypatch):
    """How many rows the tally took from each batch."""
    counts, sift = [], tally.Tally.sift

    def counted(held, rows):
        counts.append(rows.height - (left := sift(held, rows)).height)
        return left

    monkeypatch.setattr(tally.Tally, "sift", counted)
    return counts


def events(key, rows=4000):
    rng = np.random.default_rng(0)
    raw = pl.DataFrame(
        {
            "key": rng.zipf(1.3, rows) % 300,
            "amount": rng.integers(-9, 99, rows) * 1.0,
            "checksum": rng.integers(2**64, size=rows, dtype=np.uint64),
        }
    )
    row = pl.int_range(pl.len())
    return raw.with_columns(
        key=pl.when(row % 41 > 0).then(key),
        amount=pl.when(row == rows - 2).then(np.nan).when(row % 13 > 0).then("amount"),
    )


def check(rows):
    batches = pl.concat(part.lazy() for part in rows.iter_slices(70))
    found = passes.run_locally(batches, passes.Sums([KEY], [pl.col("amount", "checksum")]))
    assert_frame_equal(found, rows.group_by(KEY).sum(), check_row_order=False, check_exact=True)


@pytest.mark.parametrize("kind", PLACED)
def test_most_rows_are_added_in_place(sifted, kind):
    check(events(PLACED[kind]))
    assert sum(sifted) > 2000


@pytest.mark.parametrize("kind", GROUPED)
def test_keys_of_other_types(kind):
    check(events(GROUPED[kind]))


@pytest.mark.parametrize("most", [1, 2, 20, 100])
@pytest.mark.parametrize("kind", ["serial", "text"])
def test_more_keys_than_can_be_held(monkeypatch, kind, most):
    monkeypatch.setattr(tally, "MOST_HASHED", most)
    check(events(PLACED[kind]))


@pytest.mark.parametrize("nulls_last", [False, True])
def test_rows_sorted_by_key(nulls_last):
    check(events(TEXT).sort(KEY, nulls_last=nulls_last))


def test_a_lazy_panel_on_one_thread():
    script = """
import polars as pl, polars_annot as an
row = pl.int_range(1_200_000)
rows = pl.select(unit=row % 1000, site=(row * row % 977).cast(pl.String), n=row % 5)
units = pl.select(unit=pl.int_range(1000), x=pl.int_range(1000) % 7)
scores = [
    an.panel(counts, unit="unit", entity="site", count="n", units=units, features="x").influence()
    for counts in (rows, pl.concat(part.lazy() for part in rows.iter_slices(10**5)))
]
eager, lazy = (found.lazy().collect()["score"] for found in scores)
assert ((eager - lazy).abs() <= 1e-9 * eager).all()
"""
    environment = {**os.environ, "POLARS_MAX_THREADS": "1"}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=300)
