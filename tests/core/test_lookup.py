import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_annot.core.lookup import PLACE, lookup, matched, placer

LEVELS = pl.Enum(["d", "c", "b", "a"])
KEYS = {
    "serial": ([3, 4, 5], [5, 2, 6, None, 3, 3, -(2**63), 2**63 - 1], pl.Int64),
    "gaps": ([9, -4, 0], [0, 1, 9, -4, -5, 10, None], pl.Int32),
    "whole range": ([-128, 127], [127, 0, -128], pl.Int8),
    "unsigned": ([1, 0], [2**64 - 1, 0, 2**63, 1], pl.UInt64),
    "large": ([2**64 - 1, 2**64 - 2], [2**64 - 1, 0, None], pl.UInt64),
    "sparse": ([1, 10**12], [10**12, 2, 1], pl.Int64),
    "null": ([1, None, 2], [None, 2, 3], pl.Int64),
    "one": ([7], [7, 8, 7], pl.Int64),
    "one row": ([7, 8], [8], pl.Int64),
    "no rows": ([7, 8], [], pl.Int64),
    "text": (["b", None, ""], ["", "a", None, "b"], pl.String),
    "zero and powers": ([0, *(2**k for k in range(64))], [0, 3, 2**63, None, 1], pl.UInt64),
    "many sparse": (range(-(10**9), 10**9, 10**5), range(-(10**7), 10**7, 10**4), pl.Int64),
    "many texts": ([f"k{n}" for n in range(5000)], [f"k{3 * n}" for n in range(3000)], pl.String),
    "enum": (["a", "c"], ["c", "d", "a", None, "b"], LEVELS),
}


def tables(keys, rows, dtype):
    place = pl.int_range(pl.len())
    table = pl.Series("key", keys, dtype).to_frame()
    table = table.with_columns(
        number=place * 1.5, text=pl.format("v{}", place), items=pl.concat_list(place, place)
    )
    return pl.Series("key", rows, dtype).to_frame().with_row_index(), table


@pytest.mark.parametrize("case", KEYS)
def test_lookup_is_a_left_join_in_order(case):
    rows, table = tables(*KEYS[case])
    joined = rows.join(table, on="key", how="left", nulls_equal=True, maintain_order="left")
    assert_frame_equal(lookup(rows.lazy(), table, ["key"]).collect(), joined)


@pytest.mark.parametrize("case", KEYS)
def test_matched_is_an_inner_join(case):
    rows, table = tables(*KEYS[case])
    found = matched(rows.lazy(), table, ["key"]).collect()
    assert_frame_equal(found, rows.join(table, on="key"), check_row_order=False)


@pytest.mark.parametrize("case", ["zero and powers", "many sparse", "many texts"])
def test_sparse_keys_need_no_join(case):
    rows, table = tables(*KEYS[case])
    assert "JOIN" not in lookup(rows.lazy(), table, ["key"]).explain()


@pytest.mark.parametrize("step", [10**6, 2**20, 2**50])
def test_evenly_spaced_keys_from_zero_all_get_their_place(step):
    for size in range(2, 400, 3):
        key = pl.Series("key", range(0, size * step, step))
        assert placer(key)(key.to_frame().lazy()).collect()[PLACE].to_list() == list(range(size))
