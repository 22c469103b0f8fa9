import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import stats

import polars_annot as an

y = pl.col("y")
DESIGN = {"strata": "h", "cluster": "c", "seed": 1}
INTERVALS = ["auto", "percentile", "basic", "normal", "bca"]


def test_standard_errors_match_r_survey():
    """The data and the values are those of survey_reference.R."""
    i, h, c, w = (pl.col(name) for name in "ihcw")
    frame = (
        pl.DataFrame({"i": range(600)})
        .with_columns(h=i % 8, g=i % 3, w=1 + i % 5, x=5 + i * 11 % 7)
        .with_columns(c=i // 8 % (2 + h % 4))
        .with_columns(y=i * i % 17 + 3 * ((h * 7 + c * 5) % 4))
    )
    total = y.dot(w)
    statistics = [total, (total / w.sum()).alias("mean"), (total / w.dot("x")).alias("ratio")]
    result = an.bootstrap(frame, statistics, replicates=20_000, **DESIGN)
    assert result["estimate"].to_list() == pytest.approx(
        [20977, 11.6538888889, 1.457140872], rel=1e-8
    )
    assert result["se"].to_list() == pytest.approx(
        [1657.6074, 0.7028934309, 0.08772844174], rel=0.02
    )
    groups = an.bootstrap(frame, total, by="g", replicates=20_000, **DESIGN)
    assert groups["se"].to_list() == pytest.approx(
        [1118.688816, 1457.216696, 1666.455220], rel=0.02
    )


@pytest.mark.parametrize("interval", ["percentile", "basic", "bca"])
@pytest.mark.parametrize(
    ("ours", "theirs"), [(y.mean(), np.mean), (y.std(ddof=0), np.std)], ids=["totals", "rows"]
)
def test_matches_scipy(interval, ours, theirs):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"y": rng.lognormal(size=40)})
    options = {"replicates": 20_000, "method": "classic", "level": 0.9, "seed": 1}
    result = an.bootstrap(frame, ours, interval=interval, **options).row(0, named=True)
    data = (frame["y"].to_numpy(),)
    peer = stats.bootstrap(data, theirs, n_resamples=20_000, random_state=rng)
    assert result["se"] == pytest.approx(peer.standard_error, rel=0.03)

    # On the same replicates the limits agree exactly.
    del options["level"]
    peer.bootstrap_distribution = an.bootstrap_replicates(frame, ours, **options)["y"].to_numpy()
    limits = stats.bootstrap(
        data, theirs, n_resamples=0, bootstrap_result=peer, method=interval, confidence_level=0.9
    ).confidence_interval
    assert (result["ci_low"], result["ci_high"]) == pytest.approx(tuple(limits), rel=1e-9)


@pytest.mark.parametrize("n", [2, 3, 5])
def test_bootknife_has_the_design_variance_and_classic_falls_short(n):
    values = np.random.default_rng(n).normal(size=(6, n))
    frame = pl.DataFrame({"h": np.repeat(range(6), n), "y": values.ravel()})
    variance = n * values.var(axis=1, ddof=1).sum()
    for method, share in [("bootknife", 1), ("classic", (n - 1) / n)]:
        result = an.bootstrap(frame, y.sum(), strata="h", method=method, replicates=20_000, seed=1)
        assert result["se"].item() == pytest.approx((share * variance) ** 0.5, rel=0.02)


def stretch(acceleration):
    z = stats.norm.ppf(0.975)
    return 1 + max(acceleration, 0) * (2 * z**2 + 1) / z


def test_auto_has_welchs_degrees_of_freedom_and_normal_has_none():
    a, b = [-9.0, 0.0, 9.0], [-2.0, -1.0, 1.0, 2.0]
    frame = pl.DataFrame({"h": [0] * 3 + [1] * 4, "y": a + b})
    difference = y.filter(h=0).sum() / 3 - y.filter(h=1).sum() / 4
    freedom = stats.ttest_ind(a, b, equal_var=False).df
    for interval, law, more in [("auto", stats.t(freedom), 6**-0.5 / 7), ("normal", stats.norm, 0)]:
        result = an.bootstrap(frame, difference, strata="h", interval=interval, seed=1)
        _, _, se, low, high, _ = result.row(0)
        assert (low, high) == pytest.approx(law.interval(0.95) * np.array(se * stretch(more)))


def test_auto_is_longer_on_the_skewed_side():
    values = np.array([-1.0, 0.0, 0.0, 1.0, 10.0])
    _, mean, se, low, high, _ = an.bootstrap(pl.DataFrame({"y": values}), y.mean(), seed=1).row(0)
    margin = stats.t.ppf(0.975, 4) * se
    seen, unseen = stats.skew(values) / (6 * 5**0.5), (6 / 5) ** 0.5 / (6 * 5**0.5)
    expected = margin * stretch(unseen - seen), margin * stretch(unseen + seen)
    assert (mean - low, high - mean) == pytest.approx(expected)


def test_auto_fears_a_gamma_skew_in_amounts():
    counts = np.array([0.0, 0.0, 1.0, 1.0, 1.0])
    frame = pl.DataFrame({"y": counts, "z": counts - 0.5})
    result = an.bootstrap(frame, y.mean(), pl.col("z").mean(), seed=1)
    (_, mean, se, low, high, _), (_, shifted, _, shifted_low, shifted_high, _) = result.rows()
    margin, unseen = stats.t.ppf(0.975, 4) * se, 6**-0.5 / 5
    seen, gamma = stats.skew(counts) / (6 * 5**0.5), 2 * se / mean / 6
    feared = (5 * seen + 20 * gamma) / 25
    assert high - mean == pytest.approx(margin * stretch(unseen + feared))
    assert shifted_high - shifted == pytest.approx(margin * stretch(unseen + seen))
    assert mean - low == pytest.approx(shifted - shifted_low)


def test_auto_covers_with_five_lognormal_rows():
    values = np.random.default_rng(0).lognormal(0, 0.75, size=(1000, 5))
    frame = pl.DataFrame({"g": np.indices(values.shape)[0].ravel(), "y": values.ravel()})
    result = an.bootstrap(frame, y.mean(), strata="g", by="g", replicates=300, seed=1)
    truth = np.exp(0.75**2 / 2)
    assert ((result["ci_low"] < truth) & (result["ci_high"] > truth)).mean() >= 0.93


def test_auto_covers_with_two_clusters_a_stratum():
    # Each group is an independent sample: 3 strata of 2 clusters, with unequal spreads.
    draws = 1000
    values = np.random.default_rng(0).normal(size=(draws, 3, 2)) * np.array([[1], [1.5], [2]])
    group, stratum, _ = np.indices(values.shape).reshape(3, -1)
    frame = pl.DataFrame({"g": group, "h": stratum, "y": values.ravel()})
    result = an.bootstrap(frame, y.mean(), strata=["g", "h"], by="g", replicates=300, seed=1)
    assert ((result["ci_low"] < 0) & (result["ci_high"] > 0)).mean() >= 0.93
    assert (result["se"] ** 2).mean() ** 0.5 == pytest.approx((2 * 7.25) ** 0.5 / 6, rel=0.05)


@pytest.mark.parametrize("interval", INTERVALS)
def test_totals_and_rows_give_the_same_result(visits, interval):
    frame = visits.filter((pl.col("g") == "a") | (pl.col("c") > 1))
    statistics = [y.mean(), pl.col("k").sum()]
    options = {"by": "g", "interval": interval, "replicates": 200, **DESIGN}
    of_rows = an.bootstrap(frame, *statistics, y.max().alias("top"), **options)
    of_totals = an.bootstrap(frame, *statistics, **options)
    assert of_totals.select("g", "term").rows() == [("a", "y"), ("a", "k"), ("b", "y"), ("b", "k")]
    assert_frame_equal(of_totals, of_rows.filter(pl.col("term") != "top"), rel_tol=1e-9)


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("statistic", [y.mean(), y.median()], ids=["totals", "rows"])
def test_constant_data_gives_a_point(visits, interval, statistic):
    frame = visits.with_columns(y=0.1)
    result = an.bootstrap(frame, statistic, interval=interval, replicates=100, **DESIGN)
    _, estimate, *rest = result.row(0)
    assert estimate == pytest.approx(0.1)
    assert rest == [0.0, estimate, estimate, 0]


def test_undefined_replicates_are_counted():
    frame = pl.DataFrame({"y": [1.0, 2.0, 4.0, 8.0], "n": [0, 0, 1, 2]})
    ratio = y.sum() / pl.col("n").sum()
    result = an.bootstrap(frame, ratio, seed=1)
    values = an.bootstrap_replicates(frame, ratio, seed=1)["y"]
    assert result["n_undefined"].item() == values.is_infinite().sum() > 0
    assert result["se"].item() == pytest.approx(values.filter(values.is_finite()).std())


@pytest.mark.parametrize("interval", INTERVALS)
def test_no_interval_for_an_undefined_estimate_or_a_group_in_one_cluster(interval):
    frame = pl.DataFrame(
        {"g": list("aabbcc"), "c": [0, 0, 1, 2, 1, 2], "y": [1.0, 2.0, None, None, 3.0, 4.0]}
    )
    result = an.bootstrap(frame, y.mean(), cluster="c", by="g", interval=interval, seed=1)
    assert result["estimate"].to_list() == [1.5, None, 3.5]
    for name in ["se", "ci_low", "ci_high"]:
        assert result[name].is_null().to_list() == [True, True, False]
    assert result["n_undefined"][1] == 1000


def test_a_certain_cluster_adds_no_variance():
    frame = pl.DataFrame({"h": [0, 1, 1], "y": [100.0, 1.0, 3.0]})
    result = an.bootstrap(frame, y.sum(), strata="h", by="h", singletons="certain", seed=1)
    assert result.row(0) == (0, "y", 100.0, 0.0, 100.0, 100.0, 0)
    assert result["se"][1] == pytest.approx(2.0, rel=0.01)


def test_statistics_of_one_column_get_distinct_terms(visits):
    result = an.bootstrap(visits, y.min(), y.max(), pl.len(), replicates=10)
    assert result["term"].to_list() == [str(y.min()), str(y.max()), "len"]
    assert result["estimate"].to_list() == [visits["y"].min(), visits["y"].max(), visits.height]


@pytest.mark.parametrize(
    ("statistics", "options", "message"),
    [
        ([], {}, "no statistic"),
        (["y"], {}, "Polars aggregation"),
        ([y], {}, "End it with an aggregation"),
        ([pl.col("h").max()], {}, "Convert it to a number"),
        ([pl.col("z").mean()], {}, "does not fit"),
        ([pl.nth(0).std()], {}, "by position"),
        ([y.min().alias("a"), y.max().alias("a")], {}, "Several statistics"),
        ([y.mean()], {"by": pl.col("g").alias("term")}, "two columns"),
        ([y.mean()], {"level": 95}, "level"),
        ([y.mean()], {"interval": "t"}, "percentile"),
        ([y.mean()], {"replicates": 1}, "at least 2"),
    ],
)
def test_bad_arguments_are_refused_at_the_call(visits, statistics, options, message):
    with pytest.raises(an.ArgumentError, match=message):
        an.bootstrap(visits.lazy(), *statistics, **options)


def test_work_past_the_limits_is_refused(visits):
    with pytest.raises(an.DataError, match="replicates x groups"):
        an.bootstrap(visits, y.mean(), by="row", replicates=10**6)
    with pytest.raises(an.DataError, match="interval='auto'"):
        an.bootstrap(pl.DataFrame({"y": range(200_000)}), y.median(), interval="bca")
