import datetime as dt
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
from scipy import stats

import polars_annot as an
from polars_annot.core import ids
from polars_annot.core.random import KEY, uniform, with_key


def numbers(frame, seed=1, purpose="row"):
    keyed = with_key(frame.lazy(), frame.columns, seed, purpose)
    return keyed.select(uniform(pl.col(KEY))).collect().to_series().to_numpy()


def column(values, dtype=None):
    return pl.Series("id", values, dtype).to_frame()


ROW = np.arange(50_000)
PATTERNS = {
    "consecutive": column(ROW),
    "high bits only": column(ROW << 44),
    "floats": column(ROW / 8),
    "text": column(ROW).cast(pl.String),
    "pairs": pl.DataFrame({"a": ROW // 250, "b": ROW % 250}),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_numbers_are_uniform_and_independent(pattern):
    frame = PATTERNS[pattern]
    base = numbers(frame)
    assert len(np.unique(base)) == len(base)
    assert stats.kstest(base, "uniform").pvalue > 1e-5
    for other in (np.roll(base, 1), np.roll(base, 250), numbers(frame, 2), numbers(frame, 1, "x")):
        cells = np.histogram2d(base, other, 16, [[0, 1], [0, 1]])[0]
        assert stats.chisquare(cells.ravel()).pvalue > 1e-5


@pytest.mark.parametrize(
    ("values", "dtypes"),
    [
        ([0, 7, 100, None], [pl.Int64, pl.Int8, pl.UInt16, pl.Int32, pl.UInt64, pl.Int128]),
        ([-5, -1], [pl.Int64, pl.Int8, pl.Int32, pl.Int128]),
        (["b", "a", "", None], [pl.String, pl.Categorical, pl.Enum(["", "a", "z", "b"])]),
        ([0.5, -2.0, None], [pl.Float64, pl.Float32]),
        (
            [dt.datetime(2024, 5, 1, 12), dt.datetime(1960, 1, 1)],
            [*map(pl.Datetime, ["us", "ms", "ns"])],
        ),
        ([dt.timedelta(seconds=3), dt.timedelta(days=-2)], [*map(pl.Duration, ["us", "ms", "ns"])]),
    ],
)
def test_keys_follow_the_value_not_the_dtype(values, dtypes):
    found = {tuple(numbers(column(values, dtype))) for dtype in dtypes}
    assert len(found) == 1
    assert len(set(found.pop())) == len(values)


@pytest.mark.parametrize(
    "values",
    [
        column([dt.date(2024, 1, 1), dt.date(2024, 1, 2)]),
        column([dt.time(1), dt.time(2)]),
        column([1, 2]).cast(pl.Datetime("ns")),
        column([b"a", b"b"]),
        column([Decimal("1.5"), Decimal("1.25")]),
        column([2**100, 2**100 + 2**64], pl.Int128),
        column([{"a": 1, "b": "x"}, {"a": 1, "b": "y"}]),
        column([[1, 2], [2, 1]]),
        pl.DataFrame({"a": [1, 2], "b": [2, 1]}),
    ],
)
def test_other_kinds_of_id_can_be_drawn(values):
    assert len(set(numbers(values))) == 2
    assert values.annot.design_uniform(1).annot.draw(values.columns)["selected"].sum() == 1


@pytest.mark.parametrize("size", [1, 1000])
def test_the_two_zeros_are_one_cluster(size):
    zeros = column([0.0, -0.0] * size)
    assert len(set(numbers(zeros, purpose="cluster"))) == 1
    rows = pl.concat([zeros, column([1.0, 2.0])]).annot.design_cluster(1, "id")
    for seed in range(12):
        sample = rows.annot.draw(seed=seed)
        assert sample.filter(id=0)["selected"].n_unique() == 1
        assert sample.filter("selected")["id"].n_unique() == 1


def test_a_row_whose_id_is_minus_zero_keeps_the_key_of_format_1():
    keys = with_key(column([0.0, -0.0, 1.0]).lazy(), ["id"], 1, "row").collect()[KEY]
    assert keys.to_list() == [8121212002633698380, 17052646662068476459, 3457006822462514690]


def test_repeats_are_found_when_the_keys_take_several_passes(monkeypatch):
    monkeypatch.setattr(ids, "_KEYS_A_PASS", 10)
    design = column([*range(50), 17]).annot.design_uniform(5)
    with pytest.raises(an.DataError, match=r"repeated: 17\."):
        design.annot.draw("id")
