import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.panel import tasks
from polars_annot.panel.split import split_by_files

pytest.importorskip("ray")

n = pl.col("n")


def assert_splits(plan, n_parts=3):
    parts = split_by_files(plan, n_parts)
    assert len(parts) == n_parts
    assert_frame_equal(pl.concat(part.collect() for part in parts), plan.collect())


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc", "ndjson"])
@pytest.mark.parametrize("n_parts", [1, 3, 5])
def test_the_parts_hold_each_row_once(world, scatter, kind, n_parts):
    assert_splits(scatter(world.events, kind), n_parts)


def test_there_are_no_more_parts_than_files(world, scatter):
    assert len(split_by_files(scatter(world.events), 100)) == 5


STEPS = {
    "filter": lambda plan: plan.filter(n > 1, n < float("inf")),
    "columns": lambda plan: plan.with_columns(m=n * 2, one=1, up=pl.col("site").str.to_uppercase()),
    "names": lambda plan: plan.rename({"n": "m"}).drop("user").cast({"m": pl.Float64}).fill_nan(0),
    "selectors": lambda plan: plan.drop_nulls().fill_null(0).select(cs.numeric() + 1),
    "in a list": lambda plan: plan.filter(pl.col("user").is_in([1, 2, 3])),
    "in a series": lambda plan: plan.filter(pl.col("user").is_in(pl.Series([1, 2]).implode())),
    "in a literal": lambda plan: plan.filter(n.is_in(pl.lit(pl.Series([1, 2])).implode())),
    "explode": lambda plan: plan.with_columns(pl.concat_list(n, n)).explode("n"),
    "categorical": lambda plan: plan.cast({"site": pl.Categorical}),
}


@pytest.mark.parametrize("step", STEPS)
def test_steps_that_treat_each_row_alone_are_kept(world, scatter, step):
    assert_splits(STEPS[step](scatter(world.events)))


REFUSED = {
    "`head`": lambda plan: plan.head(9),
    "`unique`": lambda plan: plan.unique(),
    "`sort`": lambda plan: plan.sort("n"),
    "`group_by`": lambda plan: plan.group_by("user", "site").agg(n.sum()),
    "`join`": lambda plan: plan.join(pl.LazyFrame({"user": [1]}), on="user"),
    "`concat`": lambda plan: pl.concat([plan, plan]),
    "`with_row_index`": lambda plan: plan.with_row_index(),
    "mean.*other rows": lambda plan: plan.filter(n > n.mean()),
    "over.*other rows": lambda plan: plan.with_columns(n / n.sum().over("user")),
    "shift.*other rows": lambda plan: plan.with_columns(cs.numeric().shift()),
    "is_in.*other rows": lambda plan: plan.filter(n.is_in(pl.col("user").implode())),
    "cum_sum.*other rows": lambda plan: plan.filter(n.cum_sum().is_in([1, 2])),
    "Python|python": lambda plan: plan.with_columns(n.map_batches(abs, return_dtype=pl.Int64)),
    "constants": lambda plan: plan.select(user=1, site=2),
    "in memory": lambda plan: plan.collect(),
    "held in memory": lambda plan: plan.collect().lazy(),
    "Python": lambda plan: plan.annot.counts("user", "site"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_other_plans_are_refused_at_the_call(world, scatter, cause, monkeypatch):
    monkeypatch.setattr(tasks, "connect", lambda _: pytest.fail("accepted"))
    with pytest.raises(an.ArgumentError, match=f"({cause}).*sink_parquet"):
        REFUSED[cause](scatter(world.events)).annot.panel(unit="user", entity="site", ray=True)


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc", "ndjson"])
@pytest.mark.parametrize("option", [{"n_rows": 5}, {"row_index_name": "row"}])
def test_scans_that_count_rows_are_refused(world, scatter, kind, option):
    with pytest.raises(an.ArgumentError, match="cannot split"):
        split_by_files(scatter(world.events, kind, **option), 2)


@pytest.mark.parametrize("options", [{}, {"new_columns": ["a", "b"]}, {"has_header": False}])
def test_csv_dtypes_are_those_of_the_whole_scan(tmp_path, options):
    for place, row in enumerate(["x,1.5", "007,2", "7,3"]):
        (tmp_path / f"{place}.csv").write_text(f"site,n\n{row}\n")
    assert_splits(pl.scan_csv(tmp_path / "*.csv", **options))


def test_csv_options_are_kept(tmp_path):
    for place in range(3):
        (tmp_path / f"{place}.csv").write_text(f"note\nsite;n\n00{place};-\n")
    options = {"separator": ";", "skip_rows": 1, "null_values": "-"}
    dtypes = {"site": pl.String, "n": pl.Int8}
    assert_splits(pl.scan_csv(tmp_path / "*.csv", schema_overrides=dtypes, **options))


def test_columns_that_later_files_lack(tmp_path):
    pl.DataFrame({"a": [1], "b": [2]}).write_parquet(tmp_path / "0.parquet")
    pl.DataFrame({"a": [3]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"a": [4], "b": [None]}).write_parquet(tmp_path / "2.parquet")
    assert_splits(pl.scan_parquet(tmp_path, missing_columns="insert", include_file_paths="file"))


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
@pytest.mark.parametrize("keys_in_files", [False, True])
@pytest.mark.parametrize("source", ["folder", "slash", "dot", "glob", "list", "off"])
def test_hive_partitions(tmp_path, monkeypatch, kind, keys_in_files, source):
    root = tmp_path / ("n=9" if source in ("folder", "slash", "dot") else "plain") / "data"
    for key in ["007", "7", "x"]:
        (root / f"site={key}").mkdir(parents=True)
        rows = pl.DataFrame({"n": [1, 2], **({"site": key} if keys_in_files else {})})
        getattr(rows, f"write_{kind}")(root / f"site={key}" / f"part.{kind}")
    monkeypatch.chdir(root.parent)
    paths, hive = {
        "folder": (root, None),
        "slash": ("data/", None),
        "dot": ("./data", None),
        "glob": (f"data/*/*.{kind}", True),
        "list": (sorted(root.glob("*/*")), True),
        "off": (root, False),
    }[source]
    plan = getattr(pl, f"scan_{kind}")(paths, hive_partitioning=hive)
    expected, parts = plan.collect(), split_by_files(plan, 3)
    monkeypatch.chdir(tmp_path)
    assert ("site" in expected.columns) == (keys_in_files or source != "off")
    assert_frame_equal(pl.concat(part.collect() for part in parts), expected)


def test_a_scan_without_files_is_refused(tmp_path):
    with pytest.raises(an.DataError, match="no files"):
        split_by_files(pl.scan_parquet(tmp_path / "*.parquet"), 2)
