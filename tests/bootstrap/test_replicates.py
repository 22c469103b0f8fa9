import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.bootstrap import picks
from polars_annot.bootstrap.totals import Totals

y, k, gaps = pl.col("y"), pl.col("k"), pl.col("gaps")
OF_TOTALS = [
    y.mean(),
    gaps.mean(),
    gaps.count() - pl.len().cast(pl.Int64),
    gaps.null_count() / gaps.len(),
    (k > 4).mean(),
    y.sum() / k.sum(),
    1 - 2 * (y * k).sum() / k.sum(),
    y.filter(k > 7).mean(),
    ((y**2).mean() - y.mean() ** 2).sqrt(),
    -k.mean().log(),
    k.cast(pl.Int8).sum(),
]
OF_ROWS = [
    y.median(),
    pl.corr("y", "k"),
    (y - y.mean()).abs().sum(),
    y.sum() / y.max(),
    k.unique().len(),
    y.head(3).sum(),
    (y / pl.len()).sum(),
    pl.col("copy").n_unique(),
]
DESIGNS = [
    {"strata": "h", "cluster": "c"},
    {"strata": ["h", "g"]},
    {"cluster": ["c", "k"], "method": "classic"},
    {},
]


@pytest.mark.parametrize("statistic", OF_TOTALS, ids=str)
def test_sums_means_and_counts_are_recognised(visits, statistic):
    assert Totals.of([statistic.alias("value")], visits.schema) is not None


@pytest.mark.parametrize("design", DESIGNS, ids=str)
@pytest.mark.parametrize("by", [[], ["g"]], ids=str)
def test_replicates_are_the_statistics_of_the_resampled_rows(visits, monkeypatch, design, by):
    rows = an.resample(visits, 8, seed=3, **design)
    monkeypatch.setattr(picks, "BATCH_ROWS", 3 * visits.height)
    for chosen in [OF_TOTALS, *([statistic] for statistic in OF_ROWS)]:
        named = [statistic.alias(f"t{index}") for index, statistic in enumerate(chosen)]
        found = an.bootstrap_replicates(visits, named, replicates=8, by=by, seed=3, **design)
        expected = rows.group_by("replicate", *by).agg(named).sort("replicate", *by)
        assert_frame_equal(found, expected, check_dtypes=False, rel_tol=1e-10, abs_tol=1e-12)


@pytest.mark.parametrize("extra", [[], [y.get(0).alias("first")]])
def test_a_group_that_was_not_drawn_has_no_rows(extra):
    frame = pl.DataFrame({"g": [None, "b", "b", "b"], "y": [5.0, 1.0, 2.0, 3.0]})
    named = [y.sum().alias("sum"), y.mean().alias("mean"), *extra]
    values = an.bootstrap_replicates(frame, named, by="g", replicates=40, seed=1)
    rare = values.filter(pl.col("g").is_null())
    rows = an.resample(frame, 40, seed=1).filter(pl.col("g").is_null())
    times = [rows["replicate"].to_list().count(replicate) for replicate in range(40)]
    assert 0 in times
    assert rare["sum"].to_list() == [5.0 * count for count in times]
    for name in rare.columns[3:]:
        assert rare[name].to_list() == [5.0 if count else None for count in times]


@pytest.mark.parametrize("reduce", [pl.Expr.mean, pl.Expr.std])
def test_selectors_see_neither_groups_nor_computed_arguments(visits, reduce):
    frame = visits.select("c", "y", "k")
    options = {"by": "c", "strata": k % 2, "replicates": 5, "seed": 1}
    found = an.bootstrap_replicates(frame, reduce(cs.numeric()), **options)
    assert_frame_equal(found, an.bootstrap_replicates(frame, reduce(y), reduce(k), **options))


def test_a_statistic_may_read_a_group_column(visits):
    values = an.bootstrap_replicates(visits, k.max().alias("top"), by="k", replicates=3, seed=1)
    assert values["top"].to_list() == values["k"].to_list()


def test_progress(visits, capsys):
    an.bootstrap_replicates(visits, y.mean(), replicates=30)
    assert capsys.readouterr().err == ""
    an.bootstrap_replicates(visits, y.mean(), replicates=30, progress=True)
    assert "30/30" in capsys.readouterr().err
