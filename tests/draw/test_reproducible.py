"""The same seed selects the same ids, however the rows arrive.

pinned_ids.json holds what `selections` gave when the stored format was fixed. Run this file to
print it again, for a new format only.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import polars_annot  # noqa: F401

PINNED = Path(__file__).with_name("pinned_ids.json")
DRAWS = {
    "uniform": lambda f: f.annot.design_uniform(12).annot.draw("id", seed=7),
    "text ids": lambda f: f.annot.design_uniform(12).annot.draw("name", seed=7),
    "two ids": lambda f: f.annot.design_uniform(12).annot.draw(["group", "id"], seed=7),
    "neyman": lambda f: f.annot.design_stratified(12, "group", proxy="x").annot.draw("id", seed=7),
    "cluster": lambda f: f.annot.design_cluster(6, "chat", strata="group").annot.draw("id", seed=7),
    "pps": lambda f: f.annot.design_pps(12, "size", strata="group").annot.draw("id", seed=7),
    "poisson": lambda f: f.annot.design_pps(12, "size").annot.draw("id", seed=7, method="poisson"),
    "costs": lambda f: f.annot.design_optimal(30, score="size", cost="cost").annot.draw(
        "id", seed=7
    ),
    "spread": lambda f: f.annot.design_uniform(12).annot.draw("id", seed=7, spread=["group", "x"]),
    "cube": lambda f: f.annot.design_pps(12, "size", strata="group").annot.draw(
        "id", seed=7, balance=["x", "cost"]
    ),
    "top-up": lambda f: DRAWS["pps"](f).annot.top_up(6, seed=8),
}


def rows(n_rows=3000):
    row = pl.int_range(n_rows, dtype=pl.Int64)
    return pl.select(
        id=row,
        name=pl.format("row-{}", row),
        group=pl.format("g{}", row % 3),
        chat=row // 5,
        x=(row * 7919 % 1009) / 1009 * (1 + row % 3),
        size=1 + (row * 104729 % 997) / 7,
        cost=1 + row % 4,
    )


def selections(frame, engine="streaming"):
    found = {}
    for name, draw in DRAWS.items():
        sample = draw(frame.lazy()).filter("selected").collect(engine=engine).sort("id")
        found[name] = {"ids": sample["id"].to_list(), "seal": sample["annot_seal"][0]}
    return found


@pytest.fixture(scope="module")
def pinned():
    return json.loads(PINNED.read_text())


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
def test_shuffled_rows(pinned, engine):
    assert selections(rows(), engine) == pinned
    assert selections(rows().sample(fraction=1, shuffle=True, seed=1), engine) == pinned


def test_split_files(pinned, tmp_path):
    for part in range(4):
        share = rows().filter(pl.col("cost") == part + 1)
        share.write_parquet(tmp_path / f"{part}.parquet", row_group_size=200)
    assert selections(pl.scan_parquet(tmp_path / "*.parquet")) == pinned


def test_dtypes(pinned):
    frame = rows()
    narrow = {"id": pl.Int32, "chat": pl.UInt16, "name": pl.Categorical, "group": pl.Categorical}
    assert selections(frame.reverse().cast(narrow)) == pinned
    enums = {
        name: pl.Enum(frame[name].unique().sort(descending=True)) for name in ("name", "group")
    }
    assert selections(frame.cast(enums | {"id": pl.UInt64})) == pinned


@pytest.mark.parametrize("threads", ["1", "2"])
def test_threads(pinned, threads):
    env = os.environ | {"POLARS_MAX_THREADS": threads, "POLARS_IDEAL_MORSEL_SIZE": "500"}
    assert json.loads(subprocess.check_output([sys.executable, __file__], env=env)) == pinned


@pytest.mark.parametrize("options", [{}, {"spread": "x"}, {"balance": ["x", "cost", "group"]}])
def test_a_long_walk_does_not_hang_on_the_last_bits(options):
    def sample(frame):
        design = frame.annot.design_pps(5000, "size")
        return design.annot.draw("id", seed=1, **options).drop("pi", "size").sort("id")

    frame = rows(200_000)
    noisy = frame.reverse().with_columns(pl.col("size") * (1 + pl.col("id") % 3 * 2**-52))
    assert sample(frame).equals(sample(noisy))


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(ids)}" for name, ids in selections(rows()).items())
    print("{", ",\n".join(lines), "}", sep="\n")
