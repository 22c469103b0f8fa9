import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an

ID = pl.col("id")
ROWS = pl.DataFrame({"id": range(24)}).with_columns(
    stratum=pl.when(ID >= 8).then(pl.lit("b")),
    cluster=ID // 2,
    y=(ID * 7 % 11).cast(pl.Float64),
    chosen=ID.is_in([0, 1, 2, 3, 8, 9, 20, 21]),
    p=0.25,
    w=4.0,
)


def test_selected_alone_is_simple_random_within_strata():
    sample = an.declare(ROWS, selected="chosen", strata="stratum")
    assert sample["pi"].to_list() == [0.5] * 8 + [0.25] * 16
    assert sample["selected"].equals(ROWS["chosen"])
    assert_frame_equal(sample.select(ROWS.columns), ROWS)


def test_clusters_count_once_whatever_their_size():
    rows = ROWS.with_columns(cluster=ID.clip(upper_bound=3))
    sample = an.declare(rows, selected=ID >= 2, cluster="cluster")
    assert sample["pi"].to_list() == [0.5] * 24


def test_one_cluster_id_in_two_strata_is_two_clusters():
    reused = ROWS.with_columns(cluster=pl.col("cluster").rank("dense").over("stratum"))
    options = {"selected": "chosen", "strata": "stratum", "cluster": "cluster"}
    assert_frame_equal(*(an.declare(r, **options).annot.estimate_mean("y") for r in (ROWS, reused)))


def test_weight_is_one_over_pi():
    by_pi = an.declare(ROWS, selected="chosen", pi="p").annot.estimate_total("y")
    by_weight = an.declare(ROWS, selected="chosen", weight="w").annot.estimate_total("y")
    assert_frame_equal(by_pi, by_weight)
    assert by_pi["estimate"][0] == 4 * ROWS.filter("chosen")["y"].sum()


def test_weights_on_selected_rows_only_do_not_show_a_fixed_size():
    sample = an.declare(ROWS, selected="chosen", weight=pl.when("chosen").then(3.0))
    simple = an.declare(ROWS, selected="chosen")
    for ours, theirs in (("auto", "poisson"), ("hajek", "auto")):
        assert_frame_equal(
            sample.annot.estimate_total("y", variance=ours),
            simple.annot.estimate_total("y", variance=theirs),
        )


def test_fpc_as_a_count_or_as_a_share():
    results = [
        an.declare(ROWS.with_columns(f=fpc), weight="w", fpc="f").annot.estimate_mean("y")
        for fpc in (96, 0.25)
    ]
    assert_frame_equal(*results)
    assert results[0]["se"][0] == pytest.approx((0.75 * ROWS["y"].var() / 24) ** 0.5)


@pytest.mark.parametrize("factor", [1e-3, 0.2, 1e3])
@pytest.mark.parametrize("target", ["frame", "population"])
def test_scale_of_survey_weights_does_not_move_a_mean(factor, target):
    results = [
        an.declare(ROWS, weight=(ID + 1) * scale).annot.estimate_mean("y", target=target)
        for scale in (1.0, factor)
    ]
    assert_frame_equal(*(r.select("estimate", "se", "ci_low", "ci_high") for r in results))


def test_second_stage_adds_variance_when_every_cluster_is_taken():
    rows = ROWS.with_columns(p=0.5)
    sample = an.declare(rows, selected=ID % 2 == 0, pi="p", cluster="cluster")
    assert sample.annot.estimate_mean("y")["se"][0] > 0


def test_two_stages_do_not_depend_on_row_order():
    rows = ROWS.with_columns(p=pl.when(ID % 2 == 0).then(0.9).otherwise(0.1))
    sample = an.declare(rows, selected="chosen", pi="p", cluster="cluster", id="id")
    assert_frame_equal(*(r.annot.estimate_total("y") for r in (sample, sample.reverse())))


def test_stratum_without_a_selected_row_cannot_be_estimated():
    sample = an.declare(ROWS, selected=ID < 4, strata="stratum")
    with pytest.raises(an.SampleError, match="pi = 0"):
        sample.annot.estimate_mean("y")


def test_lazy_equals_eager_and_the_result_is_sealed():
    options = {"selected": "chosen", "strata": "stratum", "id": "id"}
    sample = an.declare(ROWS, **options)
    assert_frame_equal(an.declare(ROWS.lazy(), **options).collect(), sample)
    with pytest.raises(an.SampleError, match="whole frame"):
        sample.head(20).annot.estimate_mean("y")
    with pytest.raises(an.SampleError, match="already has a design"):
        an.declare(sample, selected="chosen")


def test_survey_file_takes_no_proxy():
    with pytest.raises(an.ArgumentError, match="only the sample"):
        an.declare(ROWS, weight="w").annot.estimate_mean("y", proxy="cluster")


def test_own_column_is_not_overwritten():
    with pytest.raises(an.AnnotError, match="'pi'"):
        an.declare(ROWS.with_columns(pi=3.14), selected="chosen")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fpc": "w"},
        {"pi": "p", "weight": "w"},
        {"selected": "chosen", "fpc": "w"},
        {"selected": "stratum"},
        {"weight": "absent"},
    ],
    ids=str,
)
def test_bad_arguments(options):
    with pytest.raises(an.ArgumentError):
        an.declare(ROWS.lazy(), **options)


BAD_DATA = {
    "selected is a count": ({"selected": "y"}, "Boolean"),
    "nothing selected": ({"selected": ID < 0}, "no row"),
    "pi over one": ({"pi": "w"}, "pi"),
    "pi zero": ({"pi": ID / 24}, "pi"),
    "weight null": ({"weight": pl.when("chosen").then("w")}, "weight"),
    "weight negative": ({"weight": -pl.col("w")}, "weight"),
    "weight under one in a whole frame": ({"selected": "chosen", "weight": "p"}, "weight"),
    "unselected pi over one": (
        {"selected": "chosen", "pi": pl.when("chosen").then("p").otherwise(7.0)},
        "pi",
    ),
    "repeated id": ({"weight": "w", "id": "cluster"}, "id"),
    "null cluster": ({"weight": "w", "cluster": "stratum"}, "cluster"),
    "split cluster": ({"selected": ID < 3, "cluster": "cluster"}, "Only some rows"),
    "fpc under the sample": ({"weight": "w", "fpc": "w"}, "fpc"),
    "fpc varies in a stratum": ({"weight": "w", "fpc": 100 + 50 * ID}, "fpc"),
}


@pytest.mark.parametrize("name", BAD_DATA)
def test_bad_data(name):
    options, message = BAD_DATA[name]
    with pytest.raises(an.DataError, match=message):
        an.declare(ROWS, **options).annot.estimate_mean("y")
