"""Frames and arguments from which no honest estimate follows."""

import polars as pl
import pytest
from estimate.samples import PANEL, ROWS, TARGETS, sample

import polars_annot as an

NOT_SAMPLES = {
    "plain": (lambda: ROWS, "declare"),
    "shortlist": (lambda: an.shortlist(ROWS, 50), "design_optimal"),
    "undrawn": (lambda: an.design_uniform(ROWS, 50), "Call `draw`"),
    "filtered": (lambda: sample().filter("selected"), "where="),
    "one row less": (lambda: sample().slice(1), "where="),
    "repeated": (lambda: pl.concat([sample(), sample()]), "repeated"),
    "edited": (lambda: sample().with_columns(pl.col("pi") / 2), "edited"),
    "empty": (lambda: sample().clear(), "whole frame"),
}
BAD_OPTIONS = [
    {"level": 95},
    {"level": 0},
    {"level": 1},
    {"level": "0.9"},
    {"target": "world"},
    {"variance": "exact"},
    {"missing": "drop"},
    {"tune": "no"},
    {"proxy": "absent"},
    {"proxy": "y"},
    {"proxy": ["judge", "x"], "tune": False},
    {"by": "absent"},
    {"by": pl.col("group").alias("term")},
    {"where": "x"},
    {"cluster": "cluster"},
    {"label_range": (3, 1)},
    {"label_range": 1},
    {"prxy": "judge"},
]
BAD_CALLS = {
    "absent label": lambda s: s.estimate_mean("absent"),
    "no label": lambda s: s.estimate_mean([]),
    "mixed labels": lambda s: s.estimate_mean(["y", "kind"]),
    "date label": lambda s: s.estimate_mean(pl.col("id").cast(pl.Date)),
    "text quantile": lambda s: s.estimate_quantile("kind", 0.5),
    "q over one": lambda s: s.estimate_quantile("y", 50),
    "no q": lambda s: s.estimate_quantile("y", []),
    "own denominator": lambda s: s.estimate_ratio("y", "y"),
    "nothing to compare": lambda s: s.estimate_difference("y"),
    "two comparisons": lambda s: s.estimate_difference("y", "x", between="group"),
    "between and by": lambda s: s.estimate_difference("y", between="group", by="group"),
    "family": lambda s: s.estimate_regression("y", "x", family="gamma"),
    "contrast": lambda s: s.estimate_coefficients("y", contrast="height"),
    "not a panel": lambda s: s.estimate_coefficients("y", panel=ROWS),
    "no units": lambda s: s.estimate_coefficients("y", target="population"),
    "outcome": lambda s: s.estimate_share_effect("y", panel=PANEL, outcome="absent"),
    "covariance level": lambda s: s.estimate_covariance("y", level=0.9),
}
BAD_DATA = {
    "infinite": lambda s: s.estimate_mean(pl.col("y") / 0),
    "label_range": lambda s: s.estimate_mean("y", label_range=(0, 1)),
    "no row": lambda s: s.estimate_mean("y", where=pl.col("id") < 0),
    "0 and 1": lambda s: s.estimate_classifier("flag", "judge"),
    "binomial": lambda s: s.estimate_regression("y", "x", family="binomial"),
    "poisson": lambda s: s.estimate_regression("x", "y", family="poisson"),
    "collinear": lambda s: s.estimate_regression("y", ["x", (2 * pl.col("x")).alias("twice")]),
    "features": lambda s: s.estimate_regression("y", pl.when(pl.col("x") > 0).then("x")),
    "no two values": lambda s: s.estimate_difference("y", between=pl.col("id") < 0),
}


@pytest.mark.parametrize("frame", NOT_SAMPLES)
def test_only_a_whole_sample_is_taken(frame):
    make, remedy = NOT_SAMPLES[frame]
    for verb in TARGETS.values():
        with pytest.raises(an.SampleError, match=remedy):
            verb(make())


def test_later_steps_do_not_optimise_the_check_away():
    plan = an.estimate_mean(sample().lazy().filter("selected"), "y").select("term").head(1)
    with pytest.raises(an.SampleError, match="where="):
        plan.collect()


@pytest.mark.parametrize("target", TARGETS)
def test_rows_without_a_chance(target):
    design = ROWS.with_columns(p=0.25 * (pl.col("id") >= 40)).annot.design_given("p")
    rows = design.annot.draw("id", seed=1, method="fixed")
    with pytest.raises(an.SampleError, match="pi = 0"):
        TARGETS[target](rows)
    assert TARGETS[target](rows, where=pl.col("pi") > 0)["n_labeled"].min() > 0


@pytest.mark.parametrize("options", BAD_OPTIONS, ids=lambda options: str(options)[:32])
def test_bad_option_is_refused_at_the_call(options):
    with pytest.raises(an.ArgumentError):
        an.estimate_mean(sample().lazy(), "y", **options)


@pytest.mark.parametrize("name", BAD_CALLS)
def test_bad_argument_is_refused_at_the_call(name):
    with pytest.raises(an.ArgumentError):
        BAD_CALLS[name](sample().lazy().annot)


@pytest.mark.parametrize("cause", BAD_DATA)
def test_bad_data_is_refused_at_collect(cause):
    plan = BAD_DATA[cause](sample().lazy().annot)
    with pytest.raises(an.DataError, match=cause):
        plan.collect()
