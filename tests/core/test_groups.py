import itertools

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from polars_annot.core.groups import grouped

VALUES = {
    pl.Int8: [-128, -1, 0, 127, None],
    pl.Int64: [-(2**63), -1, 0, 1, 2**63 - 1, None],
    pl.UInt64: [0, 1, 2**63, 2**64 - 1, None],
    pl.Int128: [-(2**100), 0, 2**64],
    pl.String: ["a", "", None],
}


@pytest.mark.parametrize(("first", "second"), list(itertools.product(VALUES, repeat=2)))
@pytest.mark.parametrize("aggregates", [[], [pl.len(), pl.sum("index"), pl.max("a").alias("top")]])
def test_the_groups_are_those_of_group_by(first, second, aggregates):
    pairs = list(itertools.product(VALUES[first], VALUES[second])) * 2
    rows = pl.DataFrame(pairs, {"a": first, "b": second}, orient="row").with_row_index()
    found = grouped(rows.lazy(), ["a", "b"], *aggregates).collect()
    assert_frame_equal(found, rows.group_by("a", "b").agg(aggregates), check_row_order=False)
