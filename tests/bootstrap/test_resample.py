import datetime as dt
import itertools
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import polars_annot as an
from polars_annot.bootstrap import picks

DESIGN = {"strata": "h", "cluster": "c", "seed": 1}


def chances(n, method):
    """The chance of each sequence of draws, by enumeration."""
    pools = [range(n)] if method == "classic" else list(itertools.combinations(range(n), n - 1))
    result = Counter()
    for pool in pools:
        for draws in itertools.product(pool, repeat=n):
            result[draws] += 1 / len(pools) / len(pool) ** n
    return result


@pytest.mark.parametrize("method", ["classic", "bootknife"])
def test_draws_follow_the_method_and_strata_are_independent(method):
    frame = pl.DataFrame({"h": [0, 0, 1, 1, 1], "c": [0, 1, 0, 1, 2]})
    rows = an.resample(frame, 40_000, method=method, **DESIGN).sort("replicate", "h", "copy")
    seen = Counter(map(tuple, rows["c"].to_numpy().reshape(-1, 5).tolist()))
    pairs = itertools.product(chances(2, method).items(), chances(3, method).items())
    expected = {a + b: 40_000 * p * q for (a, p), (b, q) in pairs}
    assert set(seen) == set(expected)
    assert stats.chisquare([seen[key] for key in expected], list(expected.values())).pvalue > 1e-3


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 4)), min_size=1),
    st.sampled_from(["classic", "bootknife"]),
)
def test_each_copy_is_a_whole_cluster_and_strata_keep_their_counts(pairs, method):
    frame = pl.DataFrame(pairs, {"h": pl.String, "c": pl.Int64}, orient="row").with_row_index()
    rows = an.resample(frame, 3, method=method, singletons="certain", **DESIGN)
    members = {key: part["index"].to_list() for key, part in frame.group_by("h", "c")}
    drawn = Counter()
    for (replicate, _), part in rows.group_by("replicate", "copy"):
        key = part.select("h", "c").row(0)
        assert part["index"].to_list() == members[key]
        drawn[replicate, key[0]] += 1
    assert drawn == Counter((replicate, h) for replicate in range(3) for h, _ in members)


def test_order_and_id_dtypes_do_not_matter(visits):
    other = visits.sample(fraction=1, shuffle=True, seed=2).cast(
        {"h": pl.Enum(["south", "north", "east"]), "c": pl.UInt8}
    )
    first, second = (
        an.resample(frame, 5, **DESIGN).select("replicate", "copy", "row")
        for frame in (visits, other)
    )
    assert_frame_equal(first, second, check_row_order=False)


@pytest.mark.parametrize("method", ["classic", "bootknife"])
def test_a_replicate_depends_on_neither_their_number_nor_the_batches(visits, monkeypatch, method):
    many = an.resample(visits, 20, method=method, **DESIGN)
    monkeypatch.setattr(picks, "BATCH_ROWS", 3 * visits.height)
    few = an.resample(visits, 7, method=method, **DESIGN)
    assert_frame_equal(few, many.filter(pl.col("replicate") < 7))


def test_seeds_differ(visits):
    assert not an.resample(visits, seed=1).equals(an.resample(visits, seed=2))
    assert not an.resample(visits).equals(an.resample(visits))


@pytest.mark.parametrize("key", ["date", "list", "struct", "category", "flag", "price"])
def test_any_dtype_is_kept_and_can_name_a_cluster(key):
    frame = pl.DataFrame(
        {
            "date": [dt.date(2020, 1, 1), dt.date(2021, 1, 1)] * 2,
            "list": [[1], [2, 3]] * 2,
            "struct": [{"a": 1}, {"a": 2}] * 2,
            "category": pl.Series(["x", "y"] * 2, dtype=pl.Categorical),
            "flag": [True, False] * 2,
            "price": pl.Series([1, 2] * 2, dtype=pl.Decimal(5, 2)),
        }
    )
    rows = an.resample(frame, 4, cluster=key, seed=1)
    assert rows.drop("replicate", "copy").schema == frame.schema
    assert rows.group_by("replicate", "copy").len()["len"].to_list() == [2] * 8


@pytest.mark.parametrize(
    "query",
    [
        lambda rows: rows,
        lambda rows: rows.filter(pl.col("y") > 0).select("k").head(300),
        lambda rows: rows.head(300).filter(pl.col("replicate") == 1),
        lambda rows: rows.select(pl.len()),
        lambda rows: rows.select("copy"),
    ],
)
@pytest.mark.parametrize("design", [DESIGN, {"seed": 1}])
def test_lazy_queries_match_eager(visits, monkeypatch, query, design):
    monkeypatch.setattr(picks, "BATCH_ROWS", 1)
    lazy = query(an.resample(visits.lazy(), 4, **design)).collect()
    assert_frame_equal(lazy, query(an.resample(visits, 4, **design)))


def test_the_head_of_billions_of_rows_makes_only_its_batch(visits):
    head = an.resample(visits.lazy(), 10**7, **DESIGN).head(5).collect()
    assert_frame_equal(head, an.resample(visits, **DESIGN).head(5))


def test_single_cluster_strata():
    frame = pl.DataFrame({"h": list("abccddd"), "c": range(7)})
    with pytest.raises(an.DataError, match=r"2 of the strata.*singletons='pool'"):
        an.resample(frame, **DESIGN)

    def varying(frame, singletons):
        rows = an.resample(frame, 50, singletons=singletons, **DESIGN)
        counts = rows.pivot("h", index="replicate", values="c", aggregate_function="len")
        return {h for h in counts.columns[1:] if counts[h].n_unique() > 1}

    assert varying(frame, "certain") == set()
    assert varying(frame, "pool") == {"a", "b"}
    assert varying(frame[1:], "pool") == {"b", "c"}


@pytest.mark.parametrize(
    ("change", "options", "error", "message"),
    [
        (lambda f: f.clear(), {}, an.DataError, "no rows"),
        (lambda f: f.head(1), {}, an.DataError, "at least two"),
        (lambda f: f, {"cluster": "gaps"}, an.DataError, "null on"),
        (lambda f: f, {"replicates": 10**9}, an.DataError, "replicates x rows"),
        (lambda f: f, {"replicates": 0}, an.ArgumentError, "at least 1"),
        (lambda f: f, {"method": "wild"}, an.ArgumentError, "bootknife"),
        (lambda f: f, {"strata": "region"}, an.ArgumentError, "no column"),
        (lambda f: f.rename({"k": "copy"}), {}, an.ArgumentError, "already has"),
    ],
)
def test_bad_input(visits, change, options, error, message):
    with pytest.raises(error, match=message):
        an.resample(change(visits), **options)


@pytest.mark.parametrize(
    ("verb", "argument"),
    [
        ("resample", 2),
        ("replicate_weights", 2),
        ("bootstrap", pl.col("y").mean()),
        ("bootstrap_replicates", pl.col("y").median()),
    ],
)
def test_a_lazy_verb_reads_its_input_once_and_at_collect(visits, verb, argument):
    reads = []

    def note(frame):
        reads.append(frame.height)
        return frame

    source = visits.lazy().map_batches(note, projection_pushdown=False)
    plan = getattr(source.annot, verb)(argument, **DESIGN)
    schema = plan.collect_schema()
    assert reads == []
    result = plan.collect()
    assert reads == [visits.height]
    assert result.schema == schema
    assert_frame_equal(result, getattr(visits.annot, verb)(argument, **DESIGN))
