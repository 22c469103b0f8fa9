"""PPS, active, cluster and the risk-based designs at their edges."""

import numpy as np
import polars as pl
import pytest

import polars_annot as an


def pi(values, verb, *args, **options):
    frame = pl.DataFrame({"score": values}, strict=False)
    return getattr(frame.annot, verb)(*args, **options)["pi"].to_list()


@pytest.mark.parametrize("verb", ["design_active", "design_pps"])
def test_a_capped_row_leaves_the_rest_of_the_budget_to_the_others(verb):
    assert pi([1000, 1, 1, 1], verb, 3, "score") == pytest.approx([1, *[2 / 3] * 3], rel=1e-14)


def test_zero_uncertainty_keeps_a_chance():
    assert pi([0, 0, 1, 1], "design_active", 1, "score") == pytest.approx([0.025] * 2 + [0.475] * 2)
    assert pi([0, 0, 0, 1], "design_active", 2, "score") == pytest.approx([1 / 3] * 3 + [1])
    assert pi([0, 0, 0, 0], "design_active", 2, "score") == [0.5] * 4
    with pytest.raises(an.DataError, match="Zeros need a `floor`"):
        pi([0, 1], "design_active", 1, "score", floor=0)


def test_zero_size_is_refused():
    with pytest.raises(an.DataError, match="could never be drawn"):
        pi([0, 1, 2], "design_pps", 1, "score")
    chats = pl.DataFrame({"chat": [1, 1, 2, 3], "size": [0, 0, 1, 2]})
    with pytest.raises(an.DataError, match="could never be drawn"):
        chats.annot.design_cluster(1, "chat", size="size")


RISK_BASED = {
    "design_optimal": {"pi_min": 0.01},
    "design_core_tail": {},
    "design_robust": {"prevalence": 0.3},
    "design_for_risk": {},
}


@pytest.mark.parametrize("verb", RISK_BASED)
def test_only_a_zero_score_gets_no_chance(verb):
    rates = np.array(pi([0, 1e-30, 1, 2, 0, 1e12], verb, 2, **RISK_BASED[verb]))
    assert (rates > 0).tolist() == [False, True, True, True, False, True]


@pytest.mark.parametrize("verb", RISK_BASED)
def test_all_scores_zero_is_refused(verb):
    with pytest.raises(an.DataError, match=r"score|every row that counts"):
        pi([0, 0], verb, 1, **RISK_BASED[verb])


@pytest.mark.parametrize("verb", ["design_optimal", "design_core_tail", "design_robust"])
@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_the_scale_of_the_scores_does_not_matter(verb, scale):
    scores = np.array([1, 2, 2, 30, 500, 0.1])
    expected = pi(scores, verb, 3, **RISK_BASED[verb])
    assert pi(scores * scale, verb, 3, **RISK_BASED[verb]) == pytest.approx(expected, rel=1e-6)
    assert pi(scores * scale, verb, 6, **RISK_BASED[verb]) == [1] * 6


def test_tied_scores_are_all_in_the_core_or_all_in_the_tail():
    assert pi([90, 90, 1, 1, 1, 1], "design_core_tail", 3) == [1, 1, 0.25, 0.25, 0.25, 0.25]
    assert pi([90, 90, 1, 1, 1, 1], "design_core_tail", 2) == pytest.approx([1 / 3] * 6)


@pytest.mark.parametrize("share", [0, 1e-12, 1e-7, 1e-3, 1, 1e6])
def test_a_design_for_any_risk_can_be_drawn(share):
    frame = pl.DataFrame({"score": np.random.default_rng(0).lognormal(0, 3, 5000)})
    total = frame["score"].sum()
    sample = frame.annot.design_for_risk(total * share).annot.draw(seed=1)
    risk = sample.annot.design_summary()["risk"].item()
    assert risk == pytest.approx(total * share, rel=1e-9, abs=1e-11 * total)


def test_a_floor_over_the_budget_says_what_would_do():
    for verb, options in [("design_optimal", {}), ("design_robust", {"prevalence": 0.5})]:
        with pytest.raises(an.DataError, match="Raise the budget to 3"):
            pi([1] * 10, verb, 2, pi_min=0.25, **options)


@pytest.mark.parametrize("cost", [2, 2.0, np.int64(2), np.float32(2), pl.lit(2)])
def test_one_cost_for_all_rows(cost):
    assert pi([1, 9], "design_optimal", 2, cost=cost) == pytest.approx([0.25, 0.75])


def test_pps_strata_get_whole_numbers():
    frame = pl.DataFrame({"g": [0] * 4 + [1] * 10, "s": [50, 1, 1, 2] + [10] * 10})
    design = frame.annot.design_pps(6, "s", strata="g")
    assert design["pi"].to_list() == pytest.approx([1, 0.25, 0.25, 0.5] + [0.4] * 10)


def test_cluster_sizes():
    frame = pl.DataFrame({"chat": [1, 2, 2, 2], "length": [3, 1, 1, 1], "words": [2, 1, 2, 5]})

    def first_pi(size):
        return frame.annot.design_cluster(1, "chat", size=size)["pi"][0]

    assert [first_pi(size) for size in (None, "length", "words", pl.lit(1))] == pytest.approx(
        [0.5, 0.75, 0.2, 0.25]
    )


def test_one_cluster_id_in_two_strata_is_two_clusters():
    frame = pl.DataFrame({"g": [0] * 8 + [1] * 8, "chat": [1, 2, 3, 4] * 4})
    summary = frame.annot.design_cluster(4, "chat", strata="g").annot.design_summary()
    assert (
        summary.select("n_clusters", "expected_clusters", "expected_labels").rows()
        == [(4, 2, 4)] * 2
    )
