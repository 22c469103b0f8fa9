"""A verb on a LazyFrame reads nothing until `collect`, and nothing downstream can reach into it."""

import subprocess
import sys

import polars as pl
import pytest
from draw.designs import DESIGNS, DRAWS, TWO_PHASE, population
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.core import bridge


def watched(frame):
    """A lazy `frame`, and the list of the columns that each scan of it asked for."""
    scans = []

    def source(columns, predicate, n_rows, _):
        scans.append(set(columns or frame.columns))
        rows = frame if predicate is None else frame.filter(predicate)
        yield rows.select(columns or frame.columns).slice(0, n_rows)

    return register_io_source(source, schema=frame.schema), scans


def sample_of(frame, **options):
    return DESIGNS["pps in strata"](frame).annot.draw("id", seed=1, **options)


@pytest.mark.parametrize("design", DESIGNS | TWO_PHASE)
def test_building_a_plan_reads_nothing(design):
    lazy, scans = watched(population())
    plan = (DESIGNS | TWO_PHASE)[design](lazy).annot.draw("id", balance="kind").annot.top_up(1)
    summary = plan.annot.design_summary()
    assert "annot.design_summary" in summary.explain()
    assert plan.collect_schema()["selected"] == pl.Boolean
    assert scans == []
    plan.collect()
    assert len(scans) == 1


def test_unused_columns_are_not_read():
    lazy, scans = watched(population())
    sample_of(lazy).filter("selected").select("x").collect()
    assert scans == [{"id", "group", "size", "x"}]


LATER = {
    "filter": lambda f: f.filter(pl.col("x") > 0),
    "filter on the result": lambda f: f.filter("selected").select("id"),
    "head": lambda f: f.head(7),
    "tail": lambda f: f.tail(7),
    "slice": lambda f: f.slice(5, 7),
    "filter, head": lambda f: f.filter(pl.col("x") > 0).head(7),
    "head, filter": lambda f: f.head(7).filter(pl.col("x") > 0),
    "select": lambda f: f.select("selected"),
    "select in another order": lambda f: f.select("annot_seal", "pi", "x", "annot"),
    "length": lambda f: f.select(pl.len()),
    "top": lambda f: f.sort("x").head(3),
    "join": lambda f: f.select("id", "pi").join(f.filter("selected"), on="id").sort("id"),
}


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("later", LATER)
def test_later_steps_do_not_change_the_draw(later, engine):
    for options in (DRAWS["fixed"], DRAWS["spread cube"]):
        found = LATER[later](sample_of(population().lazy(), **options)).collect(engine=engine)
        assert_frame_equal(found, LATER[later](sample_of(population(), **options)))


@pytest.mark.parametrize("engine", ["streaming", "in-memory"])
@pytest.mark.parametrize("later", LATER)
def test_later_steps_do_not_remove_a_check(later, engine):
    frame = population().with_columns(size=pl.when(pl.col("x") > 0).then("size").otherwise(-1))
    plan = LATER[later](sample_of(frame.lazy()))
    with pytest.raises(an.DataError, match="must be finite and positive"):
        plan.collect(engine=engine)


def test_a_plan_without_a_seed_gives_the_same_sample_each_time():
    plan = population().lazy().annot.design_uniform(9).annot.draw()
    assert_frame_equal(plan.collect(), plan.collect())


def test_input_too_large_to_hold_gives_the_same_sample(monkeypatch):
    monkeypatch.setattr(bridge, "HOLD_BYTES", 0)
    lazy, scans = watched(population())
    assert_frame_equal(sample_of(lazy).collect(), sample_of(population()))
    assert len(scans) > 1


def test_other_frames_are_refused():
    with pytest.raises(an.ArgumentError, match="Expected a Polars"):
        an.design_uniform({"id": [1, 2]}, 1)


def test_importing_loads_nothing_heavy():
    code = "import sys, polars_annot; print(*{'numpy', 'scipy', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
