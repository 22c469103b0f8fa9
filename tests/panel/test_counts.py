import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import polars_annot as an


def test_repeats_are_summed_and_shared_out(world):
    table = world.events.annot.counts("user", "site", "n")
    place = table["user"].to_numpy(), table["site"].str.slice(1).cast(int).to_numpy()
    assert table.height == world.events.n_unique(["user", "site"])
    assert_frame_equal(table, table.sort("user", "site"))
    assert table["count"].to_list() == world.counts[place].tolist()
    shares = world.counts / np.maximum(world.counts.sum(axis=1, keepdims=True), 1)
    assert_allclose(table["share"], shares[place], rtol=1e-12)


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (None, pl.Series([2, 1])),
        ("n", pl.Series([200, 0])),
        (pl.col("n") > 0, pl.Series([2, 0])),
        (pl.col("n") / 8, pl.Series([25.0, 0.0])),
    ],
)
def test_kinds_of_count(count, expected):
    events = pl.DataFrame(
        {"u": 1, "e": ["a", "a", "b"], "n": pl.Series([100, 100, 0], dtype=pl.Int8)}
    )
    found = events.lazy().annot.counts("u", "e", count).collect()["count"]
    assert found.equals(expected, check_dtypes=True)


def test_a_later_filter_leaves_the_shares(world, scatter):
    keep = pl.col("site") == "s07"
    found = scatter(world.events).annot.counts("user", "site", "n").filter(keep).collect()
    assert_frame_equal(found, world.events.annot.counts("user", "site", "n").filter(keep))


def test_names_that_would_be_overwritten(world):
    with pytest.raises(an.ArgumentError, match=r"'share'.*Rename"):
        world.events.rename({"site": "share"}).annot.counts("user", "share")
