"""Which columns a verb reads, and how often: the figures of docs/memory.md."""

import numpy as np
import polars as pl
import pytest
from polars.io.plugins import register_io_source

import polars_annot as an
from polars_annot.core import bridge

rng = np.random.default_rng(0)
ROWS = pl.DataFrame(
    {
        "id": rng.permutation(600),
        "group": rng.integers(3, size=600),
        "site": rng.integers(40, size=600),
        "score": rng.uniform(0.5, 1.5, 600),
        "judge": rng.random(600),
        "y": rng.random(600) < 0.4,
        "text": "unused",
    }
)
SEALED = {"id", "group", "pi", "selected", "annot_seal"}


@pytest.fixture(scope="module")
def sample():
    return ROWS.annot.design_stratified(90, "group").annot.draw("id", seed=1)


def scans_of(query, frame):
    """The columns that each scan asks for, when the query keeps all of its result but `text`."""
    scans = []

    def source(columns, predicate, n_rows, _):
        scans.append(set(columns or frame.columns))
        rows = frame.slice(0, n_rows)
        yield (rows if predicate is None else rows.filter(predicate)).select(columns or pl.all())

    result = query(register_io_source(source, schema=frame.schema))
    if isinstance(result, pl.LazyFrame):
        result.drop("text", strict=False).collect()
    return scans


ESTIMATES = {
    "mean": (lambda f: an.estimate_mean(f, "y"), {"y"}, 2),
    "mean with a proxy": (lambda f: an.estimate_mean(f, "y", proxy="judge"), {"y", "judge"}, 3),
    "total": (lambda f: an.estimate_total(f, "y"), {"y"}, 2),
    "ratio": (lambda f: an.estimate_ratio(f, "y", "score"), {"y", "score"}, 2),
    "quantile": (lambda f: an.estimate_quantile(f, "score", 0.5), {"score"}, 2),
    "difference": (lambda f: an.estimate_difference(f, "y", "score"), {"y", "score"}, 2),
    "regression": (lambda f: an.estimate_regression(f, "y", "score"), {"y", "score"}, 7),
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_an_estimate_reads_its_own_columns_once_if_they_can_be_held(sample, name):
    query, own, _ = ESTIMATES[name]
    assert scans_of(query, sample) == [SEALED | own]


@pytest.mark.parametrize("name", ESTIMATES)
def test_an_estimate_on_larger_input_makes_few_passes(sample, name, monkeypatch):
    monkeypatch.setattr(bridge, "HOLD_BYTES", 0)
    query, own, most = ESTIMATES[name]
    attempt_to_hold, *passes = scans_of(query, sample)
    assert attempt_to_hold.union(*passes) == SEALED | own
    assert 2 <= len(passes) <= most


ONE_PASS = {
    "label_status": lambda f, path: an.label_status(f, "y"),
    "write_sheet": lambda f, path: an.write_sheet(f, path / "sheet.csv", columns=["judge"]),
    "bootstrap": lambda f, path: an.bootstrap(f, pl.col("y").mean(), replicates=20, seed=1),
    "bootstrap_replicates": lambda f, path: an.bootstrap_replicates(
        f, pl.col("score").median(), replicates=5, seed=1
    ),
    "resample": lambda f, path: an.resample(f, 2, seed=1),
    "replicate_weights": lambda f, path: an.replicate_weights(f, 2, seed=1),
    "estimate_prevalence": lambda f, path: an.estimate_prevalence(
        f, ["score", "judge"], warmup=20, seed=1, progress=False
    ),
}


@pytest.mark.parametrize("name", ONE_PASS)
def test_verbs_of_one_pass_skip_the_text(sample, name, monkeypatch, tmp_path):
    monkeypatch.setattr(bridge, "HOLD_BYTES", 0)
    scans = scans_of(lambda frame: ONE_PASS[name](frame, tmp_path), sample)
    assert ["text" in columns for columns in scans] == [False]


def test_a_large_table_gives_its_text_only_to_the_last_pass(monkeypatch):
    monkeypatch.setattr(bridge, "HOLD_BYTES", 0)

    def query(frame):
        design = an.design_stratified(frame, 90, "group", proxy="judge")
        return an.draw(design, "id", seed=1).rename({"text": "kept"})

    _attempt_to_hold, *passes, last = scans_of(query, ROWS)
    assert set().union(*passes) == {"id", "group", "judge"}
    assert "text" in last


PANEL = {
    "influence": (lambda panel, sites: panel.influence(), 2),
    "regressor": (lambda panel, sites: panel.influence(loss="regressor"), 3),
    "spectrum": (lambda panel, sites: panel.spectrum(), 2),
    "summary": (lambda panel, sites: panel.summary(), 3),
    "coefficients": (lambda panel, sites: an.estimate_coefficients(sites, "y", panel=panel), 2),
    "shares": (lambda panel, sites: an.estimate_shares(sites, "y", panel=panel), 4),
}


@pytest.mark.parametrize("name", PANEL)
def test_the_passes_over_a_panel(name):
    def panel_of(frame):
        return an.panel(frame, unit="group", entity="site")

    sites = panel_of(ROWS).influence().annot.design_optimal(20).annot.draw("site", seed=1)
    sites = sites.with_columns(y=pl.col("site") % 2)
    query, n_passes = PANEL[name]
    scans = scans_of(lambda frame: query(panel_of(frame), sites), ROWS)
    assert len(scans) == n_passes
    assert set().union(*scans) == {"group", "site"}
