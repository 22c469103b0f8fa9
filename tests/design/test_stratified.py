import numpy as np
import polars as pl
import pytest

import polars_annot as an


def strata(*sizes, spreads=None):
    group = np.repeat(np.arange(len(sizes)), sizes)
    sign = np.resize([1.0, -1.0], len(group))
    return pl.DataFrame({"g": group, "p": sign * np.array(spreads or [1] * len(sizes))[group]})


def labels(frame, n, by="g", **options):
    design = frame.annot.design_stratified(n, by, **options)
    return design.annot.design_summary()["expected_labels"].to_list()


def test_a_small_stratum_beside_a_large_one_gets_its_minimum():
    assert labels(strata(3, 1000), 20) == [2, 18]
    assert labels(strata(3, 1000), 20, proxy="p") == [2, 18]
    assert labels(strata(3, 1000), 20, min_per_stratum=5) == [3, 17]


def test_a_one_row_stratum_is_certain():
    assert labels(strata(1, 50, 50), 11, proxy="p") == [1, 5, 5]


def test_what_a_full_stratum_cannot_take_is_passed_on():
    assert labels(strata(4, 100, 100, spreads=[1000, 1, 3]), 44, proxy="p") == [4, 10, 30]
    assert labels(strata(4, 100, 200), 44, allocation="equal") == [4, 20, 20]


def test_a_budget_too_small_says_what_would_do():
    with pytest.raises(an.DataError, match="A budget of 7 would do"):
        labels(strata(1, 9, 9, 9), 6)


def test_a_constant_proxy_starves_no_stratum():
    assert labels(strata(100, 100, spreads=[0, 1]), 30, proxy="p") == [10, 20]
    verdicts = pl.DataFrame({"number": [0.1] * 300 + [0.7] * 100})
    verdicts = verdicts.with_columns(flag=pl.col("number") > 0.5, text=pl.format("{}", "number"))
    for name in verdicts.columns:
        assert labels(verdicts, 40, name, proxy=name) == [30, 10]


def test_a_categorical_proxy_allocates_as_its_indicator_does():
    frame = pl.DataFrame({"g": [0] * 100 + [1] * 100, "flag": [False, True] * 60 + [False] * 80})
    text = frame.with_columns(pl.col("flag").cast(pl.String))
    assert labels(text, 40, proxy="flag") == labels(frame, 40, proxy="flag") == [25, 15]


def test_several_proxies_count_alike_whatever_their_scales():
    frame = strata(100, 100, spreads=[1, 3]).with_columns(q=1e6 / pl.col("p"))
    assert labels(frame, 40, proxy=["p", "q"]) == [20, 20]


def test_missing_proxies_are_left_out_and_infinite_ones_refused():
    frame = pl.DataFrame(
        {"g": [0] * 40 + [1] * 40, "p": [1, -1, None, np.nan] * 10 + [3, -3] * 20}, strict=False
    )
    assert labels(frame, 20, proxy="p") == [5, 15]
    with pytest.raises(an.DataError, match="infinite"):
        labels(frame.fill_null(np.inf), 20, proxy="p")


def test_null_is_a_stratum_and_several_columns_cross():
    frame = pl.DataFrame({"a": ["x", None] * 20, "b": [1, 1, None, None] * 10})
    assert labels(frame, 12, ["a", "b"]) == [3, 3, 3, 3]
    assert labels(frame, 12, pl.col("b").is_null()) == [6, 6]


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["c", "b", "a"])])
def test_ties_go_by_name_whatever_the_dtype(dtype):
    frame = pl.DataFrame({"g": pl.Series(["c", "a", "b"] * 10, dtype=dtype)})
    assert frame.annot.design_stratified(7, "g")["pi"].head(3).to_list() == [0.2, 0.3, 0.2]
