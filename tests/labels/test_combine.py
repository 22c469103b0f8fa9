import polars as pl
import pytest

import polars_annot as an


@pytest.fixture
def votes():
    return pl.DataFrame(
        {"item": [1, 1, 1, 2, 2], "who": list("abcab"), "y": list("xxzxz"), "n": [1, 2, 6, 4, 5]}
    )


def test_auto_is_majority_for_classes_and_mean_for_numbers(items, votes):
    result = items.annot.attach(votes, ["y", "n"], on="item", annotator="who", ties="blank")
    assert result.rows() == [(1, "x", 3.0), (2, None, 4.5), (3, None, None)]


def test_an_annotator_counts_once(items, votes):
    again = pl.concat([votes, votes[2], votes[2]])
    assert items.annot.attach(again, "y", on="item", annotator="who")["y"][0] == "x"
    with pytest.raises(an.DataError, match="One annotator gave both"):
        items.annot.attach(votes.with_columns(who=1), "y", on="item", annotator="who")


def test_files_by_annotator(items, save):
    files = {n: save(f"item,y\n1,{y}\n", f"{n}.csv") for n, y in zip("abcd", "yyyn", strict=True)}
    assert items.annot.attach(files, "y", on="item", combine="mean")["y"][0] == 0.75


def test_random_ties_are_fair_and_free_of_order():
    items = pl.DataFrame({"item": range(4000)})
    votes = pl.concat(items.with_columns(annotator=int(y), y=y) for y in (True, False))
    result = items.annot.attach(votes, "y", on="item")
    assert result.equals(items.annot.attach(votes.reverse(), "y", on="item"))
    assert result["y"].null_count() == 0
    assert abs(result["y"].mean() - 0.5) < 3 * 0.5 / 4000**0.5


def test_ties_can_be_refused(items, votes):
    with pytest.raises(an.DataError, match=r"tied: 2, 'x'.*row 3.*2, 'z'.*row 4"):
        items.annot.attach(votes, "y", on="item", annotator="who", ties="raise")


def test_soft_labels_over_batches_with_other_classes(items, votes):
    result = items.lazy().annot.attach(votes, "y", on="item", combine="soft")
    second = pl.DataFrame({"item": [3, 3], "y": ["w", "X"]})
    result = result.annot.attach(second, "y", on="item", combine="soft").collect()
    assert result.columns == ["item", "y=x", "y=z", "y=w"]
    assert result.rows() == [(1, 2 / 3, 1 / 3, 0), (2, 0.5, 0.5, 0), (3, 0.5, 0, 0.5)]


def test_soft_booleans_have_both_classes(items, save):
    result = items.annot.attach(save("item,y\n1,yes\n"), "y", on="item", combine="soft")
    result = result.annot.attach(save("item,y\n2,0\n"), "y", on="item", combine="soft")
    assert result.select("y=false", "y=true").rows() == [(0, 1), (1, 0), (None, None)]


def test_classes_have_no_mean(items, votes):
    with pytest.raises(an.ArgumentError, match="no mean"):
        items.annot.attach(votes, "y", on="item", combine="mean")
