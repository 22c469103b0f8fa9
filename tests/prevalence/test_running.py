import _thread
import pickle
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.prevalence import chains, stand_in

MODELS = [
    {},
    {"prior": 0.1, "thin": 3},
    {"rates": True, "prior_rate": 0.1, "selection": an.Injections(20, 9)},
    {"response": np.eye(4) * 9 + 1, "selection": an.Injections(20, 9)},
]


def short(frame, **options):
    return frame.annot.gibbs(pl.all(), **{"warmup": 20, "draws": 30, "seed": 1} | options)


@pytest.mark.parametrize("options", MODELS)
def test_extend_and_stream_continue_one_run(blurred, options):
    options = options | {"store_labels": [3, 0]}
    first, whole = short(blurred(), **options), short(blurred(), draws=50, **options)
    streamed = list(first.stream(20))
    extended = first.extend(7).extend(13)
    assert extended.draws().equals(whole.draws())
    assert extended.labels().equals(whole.labels())
    assert [frame["draw"].unique().item() for frame in streamed] == list(range(30, 50))
    rest = pl.concat(streamed).sort("chain", maintain_order=True)
    assert rest.equals(whole.draws().filter(pl.col("draw") >= 30))
    assert first.draws().equals(whole.draws().filter(pl.col("draw") < 30))


@pytest.mark.parametrize("options", MODELS)
def test_threads_and_slices_change_no_draw(blurred, monkeypatch, options):
    expected = short(blurred(), threads=1, **options).draws()
    monkeypatch.setattr(chains, "_SLICE", 1)
    assert short(blurred(), threads=3, **options).draws().equals(expected)


def test_seeds(blurred):
    made = short(blurred(), seed=None)
    assert made.draws().equals(short(blurred(), seed=made.seed).draws())
    assert not made.draws().equals(short(blurred(), seed=made.seed + 1).draws())
    assert made.draws()["value"].n_unique() == 4 * 30 * 4


def test_thin_keeps_every_nth(blurred):
    every = short(blurred()).draws().filter(pl.col("draw") % 3 == 2)
    assert short(blurred(), draws=10, thin=3).draws()["value"].equals(every["value"])


def test_init_is_where_chains_start(blurred, monkeypatch):
    monkeypatch.setattr(stand_in, "MOST_BINS", 0)
    start = short(blurred(2000, 2, 50), warmup=0, draws=1, init={"b0": 9, "b1": 1}).draws()
    assert start["value"].to_list() == pytest.approx([0.9, 0.1] * 4, abs=0.05)


@pytest.mark.parametrize("error", [0.3, 1, 3])
def test_broad_likelihoods_mix(blurred, error):
    summary = short(blurred(2000, 30, error), warmup=100, draws=500).summary()
    assert summary["ess"].min() > 400


@pytest.mark.parametrize(
    "options",
    [
        {"prior": 1 / 12},
        {"selection": np.geomspace(0.001, 1, 12)},
        {"selection": an.Injections(30, 12)},
        {"prior": an.GeneralizedDirichlet(5, 30)},
        {"response": np.eye(12) * 20 + 1},
    ],
)
def test_default_runs_end_converged(blurred, options):
    summary = blurred(1000, 12).annot.estimate_prevalence(pl.all(), seed=1, **options)
    assert summary["ess"].min() >= 400
    assert summary["rhat"].max() <= 1.01


def test_the_cap_raises_with_the_posterior(blurred):
    with pytest.raises(an.ConvergenceError, match=r"least ESS.*max_draws") as caught:
        short(blurred(), draws=None, max_draws=20)
    posterior = pickle.loads(pickle.dumps(caught.value)).posterior
    assert not posterior.converged
    assert posterior.draws().equals(short(blurred(), draws=20).draws())
    assert posterior.extend(2000).converged
    lazy = blurred().lazy().annot.estimate_prevalence(pl.all(), max_draws=20)
    with pytest.raises(an.ConvergenceError):
        lazy.collect()


def test_ctrl_c_stops_the_chains(blurred):
    frame = blurred()
    short(frame)
    timer = threading.Timer(0.3, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        short(frame, warmup=10**12)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gibbs")]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_lazy_run():
    code = (
        "import os, signal, threading, polars as pl, polars_annot\n"
        "frame = pl.LazyFrame({'a': [1.0], 'b': [2.0]})\n"
        "frame.annot.gibbs(['a', 'b'], draws=1)\n"
        "signal.getsignal(signal.SIGINT) is signal.default_int_handler or os._exit(77)\n"
        "threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()\n"
        "frame.annot.estimate_prevalence(['a', 'b'], warmup=10**12).collect()"
    )
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=300)
    if child.returncode == 77:
        pytest.skip("SIGINT is ignored here, as in a shell's background job")
    assert b"KeyboardInterrupt" in child.stderr


def test_progress(blurred, capsys):
    short(blurred())
    assert capsys.readouterr().err == ""
    short(blurred(), progress=True)
    assert "200/200" in capsys.readouterr().err


def test_lazy_reads_nothing_until_collect(blurred):
    frame, reads = blurred(), []
    source = pl.defer(lambda: reads.append(1) or frame, schema=frame.schema)
    plan = source.annot.estimate_prevalence(pl.all(), seed=1, level=0.5)
    schema = plan.collect_schema()
    assert not reads
    expected = frame.annot.gibbs(pl.all(), seed=1).summary(level=0.5)
    assert schema == expected.schema
    assert schema.names() == ["bin", "estimate", "se", "ci_low", "ci_high", "ess", "rhat"]
    assert_frame_equal(plan.filter(bin="b2").collect(), expected.filter(bin="b2"))


def test_building_a_plan_imports_nothing_heavy():
    code = (
        "import sys, polars as pl, polars_annot\n"
        "pl.LazyFrame({'a': [1.0], 'b': [2.0]}).annot.estimate_prevalence(['a', 'b'])\n"
        "print(sorted({'numpy', 'scipy', 'numba', 'tqdm'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_missing_information():
    frame = pl.DataFrame({"a": [1, 0, 1, 0], "b": [0, 1, 1, 0], "c": [0, 0, 0, 1]})
    posterior = frame.annot.gibbs(pl.all(), draws=4000, seed=1)
    # By symmetry the third row is half in a: 0.25 missing of 1.5.
    found = posterior.missing_information()["missing_information"]
    assert found.to_list() == pytest.approx([1 / 6, 1 / 6, 0], abs=0.003)


def test_assignments_under_a_response():
    frame = pl.DataFrame({"a": [0.6, 0.2, 0.9], "b": [0.4, 0.8, 0.1], "y": [None, None, "b"]})
    table = pl.DataFrame(
        {"bin": list("aabb"), "verdict": list("abab"), "count": [9e5, 1e5, 3e5, 7e5]}
    )
    options = {"response": table, "prior": 1e6, "label": "y", "draws": 50, "seed": 1}
    found = frame.annot.gibbs(["a", "b"], **options).assignments()
    assert found["bin"].to_list() == list("ababb")
    assert found["probability"].to_list() == pytest.approx([0.75, 0.25, 1 / 8, 7 / 8, 1], abs=0.002)


def test_to_arviz(blurred):
    pytest.importorskip("arviz_base")
    posterior = short(blurred(), **MODELS[3])
    tree = posterior.to_arviz()
    assert tree.posterior["response"].dims == ("chain", "draw", "bin", "verdict")
    assert tree.posterior["bin"].values.tolist() == blurred().columns
    values = tree.posterior["prevalence"].sel(chain=2, bin="b1").values
    assert values.tolist() == posterior.draws().filter(chain=2, bin="b1")["value"].to_list()
