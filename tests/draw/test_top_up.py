import polars as pl
import pytest
from draw.designs import DESIGNS, DRAWS, TWO_PHASE, assert_delivers, copies, population, record_of
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.core.record import Record
from polars_annot.core.seal import check_seal, seal_column, seal_parts, total_of, with_row_key

COPIES = 1500


def drawn(design="uniform", **options):
    return (DESIGNS | TWO_PHASE)[design](population()).annot.draw("id", seed=1, **options)


def n_selected(sample):
    record = record_of(sample)
    return (sample.unique(record.unit) if record.cluster else sample)["selected"].sum()


def resealed(frame, record):
    rows = with_row_key(frame.lazy(), record, fresh=True)
    total = total_of(rows.select(seal_parts(record)).collect(), record)
    sealed = rows.with_columns(seal_column(total, record), record.column())
    return sealed.select(pl.exclude("^__.*$")).collect()


@pytest.mark.parametrize("draw", ["fixed", "poisson", "spread cube"])
@pytest.mark.parametrize("design", DESIGNS)
def test_the_combined_sample_delivers_pi(design, draw):
    first = copies(DESIGNS[design](population()), COPIES)
    first = first.annot.draw(["copy", "id"], seed=1, **DRAWS[draw])
    # The same seed again, which must not repeat the first draw's random numbers.
    both = first.annot.top_up(3 * COPIES, seed=1)
    assert_delivers(both, COPIES)
    assert both.filter(pl.col("pi") == 1)["selected"].all()
    assert (both["pi"] >= first["pi"]).all()
    assert ((both["pi"] == 0) == (first["pi"] == 0)).all()


@pytest.mark.parametrize("draw", ["fixed", "spread", "cube"])
@pytest.mark.parametrize("design", DESIGNS | TWO_PHASE)
def test_each_wave_buys_n_new_labels_and_keeps_the_old(design, draw):
    samples = [drawn(design, **DRAWS[draw])]
    for n in (2, 1):
        samples.append(samples[-1].annot.top_up(n, seed=n))
        assert n_selected(samples[-1]) == n_selected(samples[-2]) + n
    last = samples[-1]
    for wave, sample in enumerate(samples, 1):
        assert (last["wave"] <= wave).fill_null(False).equals(sample["selected"])
    assert_frame_equal(last.select(population().columns), population())
    check_seal(last.lazy(), record_of(last), "test")
    assert (record_of(last).seed, record_of(last).waves) == (1, [2, 1])


@pytest.mark.parametrize("design", ["stratified", "cluster by size", "optimal", "a rate a row"])
def test_lazy_and_shuffled_give_the_same_waves(design):
    def waves(frame):
        sample = (DESIGNS | TWO_PHASE)[design](frame).annot.draw("id", seed=1, spread="x")
        return sample.annot.top_up(2, seed=2).annot.top_up(1, seed=3)

    lazy = waves(population().reverse().lazy())
    assert lazy.collect_schema() == waves(population()).schema
    assert_frame_equal(lazy.collect().reverse(), waves(population()))
    assert lazy.select("wave").collect().equals(waves(population()).select("wave").reverse())


@pytest.mark.parametrize(
    "design",
    [
        lambda frame, n: frame.annot.design_uniform(n),
        lambda frame, n: frame.annot.design_stratified(n, "group", proxy="size"),
        lambda frame, n: frame.annot.design_pps(n, "size"),
        lambda frame, n: frame.annot.design_optimal(n),
        lambda frame, n: frame.annot.design_cluster(n, "chat", strata="group"),
    ],
)
@pytest.mark.parametrize(("method", "scale"), [("poisson", 1), ("fixed", 30)])
def test_pi_and_budget_are_those_of_the_larger_design(design, method, scale):
    frame = population(40 * scale)
    first = design(frame, 8 * scale).annot.draw("id", seed=1, method=method)
    both, larger = first.annot.top_up(8 * scale, seed=2), design(frame, 16 * scale)
    assert both["pi"].to_list() == pytest.approx(larger["pi"].to_list(), rel=1e-9)
    assert record_of(both).options == record_of(larger).options


def test_no_stratum_gives_labels_back():
    # Largest remainders give the small stratum 2 of 10 labels, but only 1 of 11.
    frame = pl.DataFrame({"g": ["a"] * 60 + ["b"] * 60 + ["c"] * 20})
    first = frame.annot.design_stratified(10, "g", min_per_stratum=1).annot.draw(seed=1)
    summary = first.annot.top_up(1, seed=1).annot.design_summary()
    assert summary["expected_labels"].to_list() == [5, 4, 2]


@pytest.mark.parametrize("design", ["uniform", "stratified", "pps in strata", "optimal"])
def test_up_to_a_census_and_no_further(design):
    first = drawn(design)
    room = (first["pi"] > 0).sum() - first["selected"].sum()
    census = first.annot.top_up(room)
    assert census["selected"].equals(first["pi"] > 0)
    assert census["pi"].equals(census["selected"].cast(pl.Float64))
    with pytest.raises(an.DataError, match=f"grow by only {room} rows"):
        first.annot.top_up(room + 1)


@pytest.mark.parametrize("off", [-1e-7, 1e-7])
@pytest.mark.parametrize("n", [1, 4])
def test_probabilities_that_only_nearly_add_up(off, n):
    frame = pl.DataFrame({"g": [0, 0, 0, 1, 1, 1], "p": [0.2, 0.3, 0.5 + off] * 2})
    first = frame.annot.design_given("p", strata="g").annot.draw(seed=1)
    assert first.annot.top_up(n, seed=1)["selected"].sum() == 2 + n


def test_one_more_label_where_pi_is_near_one():
    frame = pl.DataFrame({"id": range(20), "p": [0.9] * 10 + [0.1] * 10})
    first = copies(frame.annot.design_given("p"), 10_000).annot.draw(seed=1)
    both = first.annot.top_up(10_000, seed=2)
    assert both.group_by("copy").agg(pl.col("selected").sum())["selected"].unique().item() == 11
    assert_delivers(both, 10_000)


@pytest.mark.parametrize(("missed", "bought"), [(95, 105), (105, 105), (110, 110)])
def test_rows_that_become_certain_are_all_taken(missed, bought):
    frame = pl.DataFrame({"pi": [0.8] * 500 + [0.001] * 20_000})
    first = frame.with_columns(selected=pl.int_range(pl.len()).is_between(missed, missed + 419))
    both = resealed(first, Record("declared", draw="fixed")).annot.top_up(105, seed=1)
    assert both["selected"].head(500).all()
    assert (both["wave"] == 2).sum() == bought


@pytest.mark.parametrize("design", ["uniform", "pps", "cluster"])
def test_order_ranks_all_selected_rows_along_the_spread(design):
    frame = DESIGNS[design](population().with_columns(place=pl.col("chat") * -1.5))
    both = frame.annot.draw("id", seed=1, spread="place").annot.top_up(3, seed=2)
    assert both["annot_order"].is_not_null().equals(both["selected"])
    assert both["annot_order"].unique().drop_nulls().sort().to_list() == [*range(n_selected(both))]
    assert both.filter("selected", pl.col("pi") < 1).sort("annot_order")["place"].is_sorted()


def test_a_wave_of_a_balanced_draw_is_balanced():
    design = copies(population(200).annot.design_uniform(15), 100)
    error = (pl.col("x") * (pl.col("selected") / pl.col("pi") - 1)).sum() ** 2

    def squared_error(**options):
        both = design.annot.draw(seed=1, **options).annot.top_up(1500, seed=2)
        return both.group_by("copy").agg(error)["x"].mean()

    assert squared_error(balance="x") < 0.3 * squared_error()


def test_two_phase_waves_come_from_the_scored_rows():
    first = drawn("a rate a row")
    both = first.annot.top_up(4, seed=2)
    assert both["scored"].equals(first["scored"])
    assert both.filter("selected")["scored"].all()
    assert both.annot.design_summary()["n_scored"].item() == first["scored"].sum()
    assert record_of(both).options["prices"]["budget"] == 45 + 4 * 3


def test_a_declared_sample_without_ids_in_another_order():
    frame = population().with_columns(selected=pl.int_range(pl.len()) < 8)
    frame = frame.with_columns(pi=pl.col("selected").mean().over("group"))
    sample = resealed(frame, Record("declared", strata=["group"], draw="fixed"))
    both = sample.sort("x").annot.top_up(8, seed=1)
    assert_frame_equal(both.sort("id"), sample.annot.top_up(8, seed=1))
    assert both["selected"].sum() == 16
    assert both["pi"].equals(both.select(pl.col("selected").mean().over("group")).to_series())
    check_seal(both.lazy(), record_of(both), "test")


def test_a_seed_is_made_and_recorded():
    both = drawn().annot.top_up(5)
    assert_frame_equal(both, drawn().annot.top_up(5, seed=record_of(both).waves[0]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"draw": "survey"}, "survey file"),
        ({"calibration": ["x"]}, "before `calibrate` or `trim`"),
        ({"trim": 3.0}, "before `calibrate` or `trim`"),
        ({"draw": None}, "Call `draw` first"),
    ],
)
def test_samples_that_cannot_grow(change, message):
    sample = drawn()
    with pytest.raises(an.SampleError, match=message):
        sample.with_columns(record_of(sample).replace(**change).column()).annot.top_up(1)


def test_bad_input():
    with pytest.raises(an.SampleError, match="whole frame"):
        drawn().filter("selected").annot.top_up(1)
    with pytest.raises(an.ArgumentError, match="`n` must be a whole number"):
        drawn().annot.top_up(0)
    with pytest.raises(an.ArgumentError, match=r"\['wave'\], which the frame already has"):
        drawn().with_columns(wave=1).annot.top_up(1)
    with pytest.raises(an.SampleError, match=r"needs the columns \['wave'\]"):
        drawn().annot.top_up(1).drop("wave").annot.top_up(1)
    with pytest.raises(an.SampleError, match=r"needs the columns \['x'\]"):
        drawn("stratified").drop("x").annot.top_up(1)
