import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing.parametric import dataframes

from polars_annot.core.sorting import arg_sort, dense_rank

DTYPES = [pl.Int8, pl.Int64, pl.UInt64, pl.Int128, pl.Float32, pl.Float64, pl.String, pl.Boolean]


def by_polars(frame):
    return frame.with_row_index().sort(frame.columns, maintain_order=True)["index"].to_list()


@given(dataframes(max_cols=3, max_size=30, allowed_dtypes=[*DTYPES, pl.Date]), st.integers(1, 3))
def test_the_order_is_that_of_a_stable_sort(frame, copies):
    frame = pl.concat([frame] * copies)
    assert arg_sort(frame.get_columns()).tolist() == by_polars(frame)


@pytest.mark.parametrize("spacing", [1, 2**20, 2**50])
def test_rows_that_agree_in_their_leading_bits(spacing):
    rng = np.random.default_rng(0)
    wide = rng.choice([-(2**62), 0, 2**62], 5000) + rng.integers(50, size=5000) * spacing
    close = rng.choice([-1.0, -0.0, 0.0, 1.0, np.nan, np.inf], 5000) * rng.choice(
        [1, 1 + 2e-16], 5000
    )
    frame = pl.DataFrame({"a": wide, "b": close, "c": rng.integers(2**63, size=5000)})
    assert arg_sort(frame.get_columns()).tolist() == by_polars(frame)


def test_dense_rank_puts_null_first():
    days = pl.Series([datetime.date(2020, 1, 2), None, datetime.date(2020, 1, 1), None])
    assert dense_rank(days).to_list() == [2, 0, 1, 0]
