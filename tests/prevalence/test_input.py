import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an

QUICK = {"warmup": 10, "draws": 20, "seed": 1}
SMALL = pl.DataFrame({"a": [1.0, 0.2, 0.5], "b": [0.1, 1.0, 0.5], "id": ["x", "y", "z"]})
LONG = SMALL.unpivot(index="id", variable_name="bin")


def draws(frame, likelihood=None, **options):
    columns = cs.starts_with("b") if likelihood is None else likelihood
    return frame.annot.gibbs(columns, **QUICK, **options).draws()


def test_logs_far_below_zero(blurred):
    frame = blurred()
    assert_frame_equal(draws(frame, pl.all().log() - 10_000, kind="log"), draws(frame))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["b0", "b1", "b2", "b3"])])
def test_long_input_in_any_order_equals_wide(blurred, dtype):
    wide = (
        blurred()
        .select(pl.all() * (pl.all() > 0.02 * pl.max_horizontal(pl.all())))
        .with_row_index()
    )
    wide = wide.with_columns(
        n=pl.col("index") % 3, y=pl.when(pl.col("index") < 9).then(pl.lit("b1"))
    )
    long = wide.unpivot(index=["index", "n", "y"]).filter(pl.col("value") > 0)
    long = long.cast({"variable": dtype}).sample(fraction=1, shuffle=True, seed=0)
    options = {"id": "index", "weight": "n", "label": "y"}
    found = draws(long, "value", bin="variable", **options)
    assert found.schema["bin"] == dtype
    assert found.cast({"bin": pl.String}).equals(draws(wide.reverse(), **options))


def test_many_sparse_bins():
    n_rows, n_bins = 30_000, 10_000
    first = np.arange(n_rows) % n_bins
    long = pl.DataFrame(
        {"id": np.tile(np.arange(n_rows), 2), "bin": np.append(first, (first * 7 + 1) % n_bins)}
    ).with_columns(value=1.0)
    posterior = long.annot.gibbs("value", id="id", bin="bin", chains=1, **QUICK)
    assert len(posterior._fit.chains.target.tiles.value) <= 3 * long.height
    sums = posterior.assignments().group_by("id").agg(pl.col("probability").sum())
    assert sums["probability"].to_numpy() == pytest.approx(np.ones(n_rows))


@pytest.mark.parametrize("labels", [[1, None, 0], [True, None, False], [1.0, np.nan, 0.0]])
def test_labels_by_position(labels):
    by_name = draws(SMALL.with_columns(y=pl.Series(["b", None, "a"])), ["a", "b"], label="y")
    assert draws(SMALL.with_columns(y=pl.Series(labels)), ["a", "b"], label="y").equals(by_name)


def test_numbers_match_numeric_names_before_positions():
    frame = pl.DataFrame({"1": [1.0], "2": [1.0], "y": [1]})
    assert frame.annot.gibbs(["1", "2"], label="y", **QUICK).assignments()["bin"].item() == "1"


def test_stored_rows_by_number_and_by_expression():
    options = {"id": "id", **QUICK}
    by_number = SMALL.reverse().annot.gibbs(["a", "b"], store_labels=[0, 0], **options).labels()
    chosen = LONG.annot.gibbs("value", bin="bin", store_labels=pl.col("id") == "z", **options)
    assert by_number.columns == ["chain", "draw", "id", "bin"]
    assert by_number["id"].to_list() == ["z"] * 80
    assert chosen.labels().equals(by_number)


def test_an_active_sample_feeds_straight_in():
    # Errors sit in the doubtful rows, which the design favours. Unweighted, b would be near 0.3.
    doubtful = np.arange(20_000) % 10 == 0
    wrong = np.arange(20_000) % 20 == 0
    frame = pl.DataFrame({"doubt": np.where(doubtful, 1, 0.08), "y": wrong})
    sample = frame.with_columns(a=0.9, b=0.1).annot.design_active(2000, "doubt").annot.draw(seed=1)
    options = {"label": "y", "response": "learn", "seed": 1}
    found = sample.annot.estimate_prevalence(["a", "b"], **options)
    assert found["ci_low"][1] < 0.05 < found["ci_high"][1] < 0.08
    hidden = sample.with_columns(pl.when("selected").then("y"))
    assert hidden.annot.estimate_prevalence(["a", "b"], **options).equals(found)


@pytest.mark.parametrize("prior", [1e-6, 1.0, 1e10])
@pytest.mark.parametrize("weight", [1, 10**11])
def test_extreme_scales_stay_on_the_simplex(prior, weight):
    frame = SMALL.with_columns(copy=pl.col("a"), empty=0.0)
    found = draws(frame, cs.float(), prior=prior, weight=pl.lit(weight))
    assert (found["value"] > 0).all()
    assert found["value"].to_numpy().reshape(-1, 4).sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("bad", [0.0, -1.0, float("nan"), float("inf"), None])
def test_a_bad_row_is_named(bad):
    frame = SMALL.with_columns(a=pl.Series([1.0, bad, 1.0]), b=pl.Series([1.0, float(bad != 0), 1]))
    with pytest.raises(an.DataError, match="for row 1"):
        draws(frame, ["a", "b"])
    with pytest.raises(an.DataError, match="for id 'y'"):
        draws(frame.unpivot(index="id"), "value", id="id", bin="variable")


def test_a_row_of_impossible_logs_is_named():
    with pytest.raises(an.DataError, match=r"row 0.*not all -inf"):
        draws(pl.DataFrame({"b0": [-np.inf, 0], "b1": [-np.inf, -np.inf]}), kind="log")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "a"}, "at least 2 bins"),
        ({"likelihood": ["a", "id"]}, "must be numeric"),
        ({"likelihood": ["a", "a"]}, "must differ"),
        ({"bin": "id"}, "Long input takes one"),
        ({"kind": "posterior"}, "interim"),
        ({"interim": 1}, "go together"),
        ({"prior": 0}, "`prior` must be"),
        ({"prior": [1, 2, 3]}, "3 value.s. for 2 bins"),
        ({"prior": {"a": 1, "c": 1}}, r"Missing: \['b'\]. Not a bin: \['c'\]"),
        ({"prior": an.DirichletTree({"a": 1, "g": (1, {"a": 1, "b": 1})})}, "once"),
        ({"prior": an.GeneralizedDirichlet(1, 1), "rates": True}, "prior on fractions"),
        ({"exposure": 2}, "rates=True"),
        ({"selection": [0.5, 1.5]}, r"\(0, 1\]"),
        ({"selection": an.Injections(5, 6)}, "6 recovered of 5"),
        ({"selection": an.Injections(5, 0), "rates": True}, "improper"),
        ({"selection": an.Injections(5, 2), "detection": "data"}, "detection='bin'"),
        ({"rates": "no"}, "True or False"),
        ({"response": [1, 2]}, "2 x 2"),
        ({"response": [[1, 2]]}, "2 x 2"),
        ({"response": [[1, 2], [-1, 2]]}, "`response` must be a finite"),
        ({"response": SMALL}, "bin, verdict and count"),
        ({"response_prior": 1}, "needs a `response`"),
        ({"chains": 0}, "`chains`"),
        ({"draws": 1.5}, "`draws`"),
        ({"level": 95}, "`level`"),
        ({"store_labels": True}, "holds no labels"),
    ],
)
def test_arguments_are_checked_at_the_call(options, message):
    with pytest.raises(an.ArgumentError, match=message):
        SMALL.lazy().annot.estimate_prevalence(**{"likelihood": ["a", "b"]} | options)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (SMALL.clear(), {}, "no rows"),
        (SMALL, {"weight": "a"}, "must be whole"),
        (SMALL, {"weight": pl.lit(-1)}, "not negative"),
        (SMALL, {"weight": pl.lit(0)}, "adds up to 0"),
        (SMALL, {"label": "id"}, "holds 'x', 'y', 'z'"),
        (SMALL, {"label": pl.lit(2)}, "position, 0 to 1"),
        (SMALL, {"response": "learn"}, "needs labelled rows"),
        (SMALL, {"weight": pl.lit(2), "store_labels": True}, "no single label"),
        (SMALL, {"store_labels": [3]}, "from 0 to 2"),
        (SMALL, {"store_labels": True, "draws": 10**7}, "limit of 100,000,000 labels"),
        (SMALL, {"draws": 10**9}, "kept numbers"),
        (SMALL.vstack(SMALL[:1]), {"id": "id"}, "repeated: 'x'"),
        (LONG.vstack(LONG[:1]), {}, r"repeated: \('x', 'a'\)"),
        (LONG.with_columns(pl.col("bin").replace("a", None)), {}, "is null"),
        (LONG, {"label": "bin"}, "varies within 'x'"),
    ],
)
def test_bad_data_is_refused(frame, options, message):
    shape = {"likelihood": ["a", "b"]}
    if "bin" in frame:
        shape = {"likelihood": "value", "id": "id", "bin": "bin"}
    with pytest.raises(an.AnnotError, match=message):
        frame.annot.gibbs(**shape, **options)


@pytest.mark.parametrize("part", ["labels", "selection", "response"])
def test_a_part_that_was_not_sampled_says_how_to_get_it(part):
    with pytest.raises(an.ArgumentError, match="Pass"):
        getattr(SMALL.annot.gibbs(["a", "b"], **QUICK), part)()
