import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polars_annot.core.ids import distinct
from polars_annot.estimate.grouping import Grouping

RANGES = [
    (pl.Int8, -128, 127),
    (pl.Int64, -(2**63), 2**63 - 1),
    (pl.Int64, 10**15, 10**15 + 20),
    (pl.UInt64, 2**64 - 20, 2**64 - 1),
]


@pytest.mark.parametrize(("dtype", "low", "high"), RANGES)
@given(data=st.data())
def test_distinct_ids_are_the_set(dtype, low, high, data):
    ids = pl.Series("id", data.draw(st.lists(st.integers(low, high), max_size=80)), dtype)
    found = distinct(ids.to_frame().lazy(), ["id"])["id"]
    assert found.dtype == dtype
    assert sorted(found) == sorted(set(ids))


@pytest.mark.parametrize(("dtype", "low", "high"), RANGES)
@given(data=st.data())
def test_rows_share_a_group_when_they_share_their_values(dtype, low, high, data):
    row = st.tuples(st.sampled_from(["a", "b", None]), st.integers(low, high))
    rows = data.draw(st.lists(row, min_size=1, max_size=40))
    frame = pl.DataFrame(rows, {"stratum": pl.String, "id": dtype}, orient="row")
    found = Grouping.of(frame, frame.columns)
    assert len(set(zip(rows, found.codes, strict=True))) == len(set(rows)) == found.size
    assert set(found.codes) == set(range(found.size))
    assert list(Grouping.of(frame.reverse(), frame.columns).codes) == list(found.codes[::-1])
