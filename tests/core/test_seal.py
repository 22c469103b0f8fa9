"""The record and the seal: what a sample survives, and what it is refused for."""

import polars as pl
import pytest
from draw.designs import DESIGNS, TWO_PHASE, population, record_of
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.core.record import Record, read_sample
from polars_annot.core.seal import check_seal


@pytest.fixture(params=["id", None])
def sample(request):
    return DESIGNS["pps in strata"](population()).annot.draw(request.param, seed=1, spread="x")


def check(frame):
    record = read_sample(frame.collect_schema(), "verb")
    check_seal(frame.lazy(), record, "verb")
    return record


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
@pytest.mark.parametrize("write", ["write", "sink"])
def test_a_sample_survives_a_file(sample, kind, write, tmp_path):
    getattr(sample.lazy() if write == "sink" else sample, f"{write}_{kind}")(tmp_path / "sample")
    stored = getattr(pl, f"scan_{kind}")(tmp_path / "sample")
    assert check(stored) == record_of(sample)
    assert_frame_equal(stored.annot.top_up(2, seed=1).collect(), sample.annot.top_up(2, seed=1))


def test_a_lazy_draw_can_be_sunk(tmp_path):
    population().lazy().annot.design_uniform(9).annot.draw("id").sink_parquet(tmp_path / "sample")
    assert check(pl.read_parquet(tmp_path / "sample")).options == {"budget": 9}


HARMLESS = {
    "sort": lambda f: f.sort("x"),
    "join": lambda f: f.join(pl.DataFrame({"kind": ["p"], "note": [1]}), on="kind", how="left"),
    "split": lambda f: pl.concat(f.partition_by("kind")),
    "narrower id": lambda f: f.cast({"id": pl.Int16}),
    "last bits of pi": lambda f: f.with_columns(pl.col("pi") * (1 - 2**-52)),
    "other columns": lambda f: f.drop("u").with_columns(x=0),
}
HARMFUL = {
    "selected only": lambda f: f.filter("selected"),
    "one row lost": lambda f: f.sort("selected").slice(1),
    "one row twice": lambda f: pl.concat([f, f.sort("selected").head(1)]),
    "all rows twice": lambda f: pl.concat([f, f]),
    "no rows": lambda f: f.clear(),
    "pi halved": lambda f: f.with_columns(pl.col("pi") / 2),
    "one pi nudged": lambda f: f.with_columns(pl.col("pi") * (1 - 1e-4 * (pl.col("id") == 5))),
    "pi moved": lambda f: f.with_columns(pl.col("pi").reverse()),
    "pi null": lambda f: f.with_columns(pl.when(pl.col("id") != 5).then("pi")),
    "one more selected": lambda f: f.with_columns(pl.col("selected") ^ (pl.col("id") == 5)),
    "selected moved": lambda f: f.with_columns(pl.col("selected").reverse()),
    "selected null": lambda f: f.with_columns(pl.when("selected").then("selected")),
}


@pytest.mark.parametrize("change", HARMLESS)
def test_harmless_changes_pass(sample, change):
    assert check(HARMLESS[change](sample)) == record_of(sample)


@pytest.mark.parametrize("change", HARMFUL)
def test_harmful_changes_are_refused_with_the_remedy(sample, change):
    with pytest.raises(an.SampleError, match="`where=` or `by=`"):
        check(HARMFUL[change](sample))


def test_ids_and_scored_are_sealed():
    sample = TWO_PHASE["one rate"](population()).annot.draw("id", seed=1)
    for edit in (pl.col("id") + 1, pl.lit(True).alias("scored")):
        with pytest.raises(an.SampleError, match="whole frame"):
            check(sample.with_columns(edit))
    with pytest.raises(an.SampleError, match=r"needs the columns \['scored'\]"):
        check(sample.drop("scored"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.drop("annot"), "no 'annot' column"),
        (lambda f: f.cast({"annot": pl.String}), "write_parquet"),
        (lambda f: f.drop("group"), r"needs the columns \['group'\]"),
        (lambda f: f.drop("annot_seal"), r"needs the columns \['annot_seal'\]"),
        (lambda f: f.cast({"annot_seal": pl.Float64}), "'annot_seal' is now Float64"),
        (lambda f: f.cast({"selected": pl.String}), "'selected' is now String"),
        (lambda f: f.with_columns(Record("shortlist").column()), "design_optimal"),
        (lambda f: f.with_columns(Record("uniform").column()), "Call `draw` first"),
        (lambda f: f.with_columns(annot=pl.lit(None, pl.Enum(['{"format":99}']))), "Upgrade"),
    ],
)
def test_a_frame_that_is_no_sample(sample, change, message):
    with pytest.raises(an.SampleError, match=message):
        check(change(sample))


def test_the_stored_format():
    sample = pl.DataFrame({"id": range(9)}).annot.design_uniform(3).annot.draw("id", seed=1)
    assert sample["annot"][0] == (
        '{"format":1,"design":"uniform","options":{"budget":3},"draw":"fixed","id":["id"],"seed":1}'
    )
    assert sample["annot_seal"].unique().item() == 7287593228159680512
