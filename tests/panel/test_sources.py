"""The results do not depend on how the counts are stored or read."""

from itertools import product

import polars as pl
import pytest
from polars.io.plugins import register_io_source
from polars.testing import assert_frame_equal

from polars_annot.panel import passes, tally


def same(found, expected):
    assert_frame_equal(found.lazy().collect(), expected, rel_tol=1e-9, abs_tol=1e-15)


def drawn(panel):
    sample = panel.influence().annot.design_optimal(15).annot.draw("site", seed=4)
    return sample.lazy().filter("selected").collect()["site"].to_list()


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc"])
def test_many_files_of_shuffled_rows(world, scatter, kind):
    panel, whole = (
        world.panel(scatter(world.events, kind), units=world.units.reverse()),
        world.panel(),
    )
    assert isinstance(panel.influence(), pl.LazyFrame)
    same(panel.influence(loss="regressor"), whole.influence(loss="regressor"))
    same(panel.summary(), whole.summary())
    same(panel.spectrum(), whole.spectrum())
    assert drawn(panel) == drawn(whole)
    assert len(drawn(whole)) == 15


def test_hive_partitions(world, tmp_path):
    world.events.write_parquet(tmp_path, partition_by="user")
    same(world.panel(pl.scan_parquet(tmp_path)).influence(), world.panel().influence())


def source(rows, reads):
    def batches(columns, predicate, n_rows, size):
        reads.append(columns)
        for batch in rows.iter_slices(100):
            yield (batch if predicate is None else batch.filter(predicate)).select(columns)

    return register_io_source(batches, schema=rows.schema)


def test_chunked_passes(world, scatter, monkeypatch):
    expected, sizes, sift = world.panel().influence(loss="regressor"), [], tally.Tally.sift
    monkeypatch.setattr(passes, "_CELLS_A_CHUNK", 1)
    monkeypatch.setattr(passes, "_ROWS_BEFORE_MERGING", 1)
    monkeypatch.setattr(passes, "_ROWS_A_BATCH", 70)

    def counted(held, rows):
        sizes.append(rows.height)
        return sift(held, rows)

    monkeypatch.setattr(tally.Tally, "sift", counted)
    same(world.panel(scatter(world.events)).influence(loss="regressor"), expected)
    assert max(sizes) < world.events.height
    active = world.events.filter(pl.col("n").sum().over("user") > 0)
    assert sum(sizes) == 2 * world.events.height + active.height


@pytest.mark.parametrize("rows", [10, 300, 3000, 10**6])
@pytest.mark.parametrize("keys", [["number"], ["text"], ["number", "text"]])
def test_sums_do_not_depend_on_the_chunks(monkeypatch, rows, keys):
    monkeypatch.setattr(passes, "_ROWS_A_CHUNK", rows)
    monkeypatch.setattr(passes, "_ROWS_A_BATCH", 70)
    row = pl.int_range(2000)
    name = pl.when(row % 31 > 0).then(pl.format("a name longer than a view {}", row % 23))
    events = pl.select(number=row * row % 17, text=name, value=row * 1.0)
    batches = pl.concat(part.lazy() for part in events.iter_slices(70))
    sums = passes.Sums([pl.col(key) for key in keys], [pl.col("value")])
    found = passes.run_locally(batches, sums)
    assert found.sort(keys).equals(events.group_by(keys).agg(pl.sum("value")).sort(keys))


@pytest.mark.parametrize("rows", [40, 10**6])
def test_many_values_are_summed_in_shares_of_the_entities(monkeypatch, rows):
    monkeypatch.setattr(passes, "_ROWS_A_CHUNK", 500)
    monkeypatch.setattr(passes, "_CELLS_A_CHUNK", 21 * rows)
    row, entity = pl.int_range(2000), pl.col(passes.ENTITY)
    events = pl.select(pl.format("site {}", row * row % 97).alias(passes.ENTITY), value=row * 1.0)
    values = [(pl.col("value") + place).alias(f"v{place}") for place in range(20)]
    batches = pl.concat(part.lazy() for part in events.iter_slices(70))
    found = passes.run_locally(batches, passes.Sums([entity], values))
    expected = events.select(entity, *values).group_by(entity).agg(pl.all().sum())
    assert found.sort(entity).equals(expected.sort(entity))
    assert passes.run_locally(batches.clear(), passes.Sums([entity], values)).equals(found.clear())


CHANGES = {
    "a count": lambda rows: rows.with_columns(pl.col("n") + (pl.int_range(pl.len()) == 5)),
    "the units of the counts": lambda rows: rows.with_columns(pl.col("user").reverse()),
    "a row less": lambda rows: rows.filter(pl.int_range(pl.len()) != rows["n"].arg_max()),
}


@pytest.mark.parametrize("change", CHANGES)
def test_totals_are_kept_only_while_the_file_stays_the_same(world, tmp_path, change):
    world.events.write_parquet(path := tmp_path / "events.parquet")
    panel = world.panel(pl.defer(lambda: pl.read_parquet(path), schema=world.events.schema))
    assert panel.regression() is panel.regression()
    changed = CHANGES[change](world.events)
    changed.write_parquet(path)
    same(panel.influence(), world.panel(changed).influence())


def test_building_a_plan_reads_no_counts_and_running_it_reads_them_twice(world):
    reads = []
    events = source(world.events.with_columns(text=pl.lit("unused")), reads)
    panel = world.panel(events)
    plan = panel.influence().annot.design_optimal(5).annot.draw("site", seed=1)
    others = [panel.summary(), panel.spectrum(), events.annot.counts("user", "site")]
    others += [panel.influence().annot.shortlist(3)]
    others += [panel.influence().annot.design_unit_se(0.1, panel=panel)]
    for query in [plan, *others]:
        query.collect_schema()
    assert reads == []
    assert plan.collect_schema() == plan.collect().schema
    assert [set(columns) for columns in reads] == [{"user", "n"}, {"user", "site", "n"}]


def test_a_later_filter_or_select_changes_no_value(world):
    plan, whole = world.panel(world.events.lazy()).influence(), world.panel().influence()
    same(plan.filter(site="s09").select("score"), whole.filter(site="s09").select("score"))
    same(plan.head(3), whole.head(3))


def as_id(rows, dtype, name):
    if dtype in (pl.Int32, pl.Int64, pl.UInt8, pl.UInt64):
        return rows.cast({name: dtype})
    rows = rows.with_columns(pl.col(name).cast(pl.String).str.zfill(3))
    # Each Enum knows only its own table's ids, and not in sorted order.
    levels = rows[name].unique().sort(descending=True)
    return rows.cast({name: pl.Enum(levels) if dtype == pl.Enum else dtype})


@pytest.mark.parametrize(
    ("own", "other"),
    [
        *product([pl.String, pl.Categorical, pl.Enum], repeat=2),
        *product([pl.Int32, pl.Int64], repeat=2),
        (pl.UInt8, pl.Int64),
        (pl.UInt64, pl.Int32),
    ],
)
def test_id_dtypes_may_differ_between_tables(world, own, other):
    events = world.events.with_columns(pl.col("site").str.slice(1).cast(int))
    strangers = world.units.head(3).with_columns(pl.col("user") + 300)
    units = pl.concat([world.units, strangers]).with_columns(all=(pl.col("user") != 302) * 500)
    entities = pl.DataFrame({"site": [7, 400], "cost": [1.0, 2.0]})
    plain = world.panel(events, units=units, entities=entities, total="all")
    panel = world.panel(
        as_id(as_id(events, own, "user"), own, "site").lazy(),
        units=as_id(units, other, "user"),
        entities=as_id(entities, other, "site"),
        total="all",
    )
    number = pl.col("site").cast(pl.String).cast(pl.Int64)
    same(panel.influence().with_columns(number), plain.influence())
    same(panel.summary(), plain.summary())
    assert panel.regression().units[passes.UNIT].n_unique() == 42
