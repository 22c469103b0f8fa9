"""Passes on a real cluster of two nodes, both on this machine's loopback."""

import dataclasses
import os
import secrets
import subprocess
import sys
from contextlib import ExitStack, suppress

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import polars_annot as an
from polars_annot.panel import tasks
from polars_annot.panel.connect import LOOPBACK, connect, loopback_only, no_accelerators
from polars_annot.panel.passes import Sums

ray = pytest.importorskip("ray")

# Ray leaves files open, and announces changes to defaults that are not used here.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore::FutureWarning:ray",
)


@pytest.fixture(scope="module")
def cluster():
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.delenv("RAY_ADDRESS", raising=False)
        # Without a token, Ray writes one into the home directory.
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))
        stack.callback(ray.shutdown)
        connect(None)
        address = ray.get_runtime_context().gcs_address
        options = RayParams(
            gcs_address=address,
            node_ip_address=LOOPBACK,
            num_cpus=1,
            num_gpus=0,
            resources=no_accelerators(),
            object_store_memory=100 * 2**20,
            include_log_monitor=False,
            node_manager_port=0,
            min_worker_port=0,
            max_worker_port=0,
            dashboard_agent_listen_port=0,
        )
        with loopback_only():
            second = Node(options, head=False, shutdown_at_exit=False, spawn_reaper=True)
        stack.callback(second.kill_all_processes, check_alive=False, wait=True)
        yield address


def same(found, expected):
    assert_frame_equal(found.lazy().collect(), expected, rel_tol=1e-9, abs_tol=1e-15)


def sample_of(panel):
    sample = panel.influence().annot.design_optimal(15).annot.draw("site", seed=4)
    return sample.lazy().collect()


def drawn(panel):
    return sample_of(panel).filter("selected")["site"].to_list()


def watched(panel, folder, *, die):
    """The panel, with workers that note their node. With `die`, the first of them is killed."""

    class Watched(Sums):
        def terms(self, events):
            (folder / f"node-{ray.get_runtime_context().get_node_id()}").touch()
            if die and not (folder / "died").exists():
                (folder / "died").touch()
                os._exit(1)
            return super().terms(events)

    return dataclasses.replace(
        panel, runner=lambda events, sums: panel.runner(events, Watched(**vars(sums)))
    )


@pytest.mark.parametrize("kind", ["parquet", "csv", "ipc"])
def test_the_same_results_as_on_one_machine(cluster, world, scatter, kind):
    keep, twice = pl.col("site") != "s03", pl.col("n") * 2
    panel = world.panel(scatter(world.events, kind).filter(keep), count=twice, ray=True)
    local = world.panel(world.events.filter(keep))
    same(panel.influence(loss="regressor"), local.influence(loss="regressor"))
    same(panel.summary(), local.summary())
    assert drawn(panel) == drawn(local)


def test_designs_and_estimates_that_take_the_panel(cluster, world, tmp_path):
    world.events.with_columns(part=pl.col("n") % 3).write_parquet(tmp_path, partition_by="part")
    scan = pl.scan_parquet(tmp_path).cast({"site": pl.Categorical})
    panel, local = world.panel(scan, count=None, ray=True), world.panel(scan, count=None)
    sites, sample = local.influence().collect(), sample_of(local)
    same(sites.annot.design_unit_se(0.1, panel=panel), sites.annot.design_unit_se(0.1, panel=local))
    label = pl.col("site").cast(pl.String) < "s30"
    same(
        sample.annot.estimate_coefficients(label, panel=panel),
        sample.annot.estimate_coefficients(label, panel=local),
    )


def test_both_nodes_work_and_a_dead_worker_changes_nothing(cluster, world, scatter, tmp_path):
    panel = watched(world.panel(scatter(world.events), ray=True), tmp_path, die=True)
    same(panel.influence(), world.panel().influence())
    assert (tmp_path / "died").exists()
    (tmp_path / "died").unlink()
    assert drawn(panel) == drawn(world.panel())
    assert (tmp_path / "died").exists()
    assert len(list(tmp_path.glob("node-*"))) == 2


def test_errors_reach_the_user(cluster, world, scatter):
    scan = scatter(world.events)
    with pytest.raises(an.DataError, match="not negative"):
        world.panel(scan, count=pl.col("n") - 1, ray=True).influence().collect()
    with pytest.raises(pl.exceptions.InvalidOperationError, match="conversion from `str`"):
        world.panel(scan, count=pl.col("site").cast(int), ray=True).influence().collect()


def test_progress_is_shown(cluster, world, scatter, monkeypatch, capsys):
    monkeypatch.setattr(tasks, "_SECONDS_BEFORE_PROGRESS", 0)
    world.panel(scatter(world.events), ray=True).regression()
    assert "Panel pass" in capsys.readouterr().err


def test_a_panel_does_not_restart_a_ray_that_was_shut_down(cluster, world, scatter, monkeypatch):
    panel = world.panel(scatter(world.events), ray=True)
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    with pytest.raises(an.AnnotError, match="Call `panel` again"):
        panel.influence().collect()


def test_another_process_joins_by_address(cluster, world, scatter, tmp_path):
    scatter(world.events)
    code = (
        "import sys, polars as pl, polars_annot, ray\n"
        "panel = pl.scan_parquet('*.parquet').annot.panel(unit='user', entity='site', "
        "ray=sys.argv[1])\n"
        "print(len(ray.nodes()), panel.influence().collect().height)"
    )
    command = [sys.executable, "-c", code, cluster]
    child = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert child.stdout.split()[-2:] == ["2", "60"], child.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="lists the sockets of other processes")
def test_it_listens_on_loopback_only_and_runs_no_dashboard(cluster, world, scatter):
    import psutil  # Ray ships it.

    world.panel(scatter(world.events), ray=True).regression()
    ours = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets, commands = [], []
    for process in ours:
        with suppress(psutil.NoSuchProcess):
            sockets += process.net_connections("inet")
            commands += process.cmdline()
    ends = {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}
    assert sum(socket.status == "LISTEN" for socket in sockets) >= 3
    assert {ip.removeprefix("::ffff:") for ip in ends} <= {LOOPBACK, "::1"}
    assert not [part for part in commands if part.endswith(("/dashboard.py", "/monitor.py"))]


def test_a_new_node_is_given_no_accelerator_and_no_outside_server(monkeypatch):
    seen = {}
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"TPU": 4}')
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    monkeypatch.setattr(ray, "is_initialized", lambda: False)
    monkeypatch.setattr(ray, "init", lambda _, **options: seen.update(options, env={**os.environ}))
    connect(None)
    assert seen["num_gpus"] == seen["resources"]["TPU"] == sum(seen["resources"].values()) == 0
    assert "RAY_OVERRIDE_RESOURCES" not in seen["env"]
    assert seen["env"]["RAY_USAGE_STATS_ENABLED"] == "0"
    assert os.environ["RAY_OVERRIDE_RESOURCES"] == '{"TPU": 4}'
