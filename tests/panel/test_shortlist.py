import polars as pl
import pytest

import polars_annot as an

ROWS = pl.DataFrame({"id": list("abcde"), "score": [1, 4, 0, 4, 1]})


@pytest.mark.parametrize("frame", [ROWS, ROWS.lazy()])
def test_the_best_rows_with_ties_in_order(frame):
    found = frame.annot.shortlist(3).lazy().select("id", "rank", "coverage").collect()
    assert found.rows() == [("b", 1, 0.4), ("d", 2, 0.8), ("a", 3, 0.9)]


def test_more_than_there_are():
    found = ROWS.annot.shortlist(99, score=4 - pl.col("score"))
    assert found["id"].to_list() == list("caebd")
    assert found["coverage"][-1] == 1


def test_a_later_filter_leaves_the_ranks():
    assert ROWS.lazy().annot.shortlist(3).filter(id="a").collect()["rank"].to_list() == [3]


def test_it_is_not_a_sample():
    with pytest.raises(an.SampleError, match=r"ranking.*design_optimal"):
        ROWS.annot.shortlist(2).annot.estimate_mean("score")


@pytest.mark.parametrize(
    ("frame", "n", "message"),
    [
        (ROWS, 0, "whole number"),
        (ROWS.clear(), 1, "no rows"),
        (ROWS.with_columns(score=0), 1, "Every score is zero"),
        (ROWS.with_columns(score=-1), 1, "not negative"),
        (ROWS.with_columns(rank=1), 1, "Rename or drop"),
    ],
)
def test_bad_input(frame, n, message):
    with pytest.raises(an.AnnotError, match=message):
        frame.annot.shortlist(n)
