"""Join a Ray cluster, or start one that stays on this machine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

LOOPBACK = "127.0.0.1"
# Through these, a new node would be told of a TPU to look up, or of a server to talk to.
_OUTSIDE = (
    "RAY_OVERRIDE_RESOURCES",
    "RAY_REDIS_ADDRESS",
    "RAY_DASHBOARD_AGGREGATOR_AGENT_EVENTS_EXPORT_ADDR",
    "TPU_DEVICE_PLUGIN_ADDR",
)


def connect(address: str | None) -> None:
    """Use the Ray that is running, else join `address` or `RAY_ADDRESS`, else start one."""
    import ray

    if ray.is_initialized():
        return
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address != "local":
        here = address.rpartition(":")[0] in (LOOPBACK, "localhost")
        with loopback_only() if here else nullcontext():
            ray.init(address)
        return
    with loopback_only():
        ray.init(
            "local",
            include_dashboard=False,
            num_gpus=0,
            resources=no_accelerators(),
            _node_ip_address=LOOPBACK,
        )


def no_accelerators() -> dict[str, float]:
    """Zero of each kind but GPUs, which have `num_gpus`.

    Ray detects any kind that is left out, and asks a cloud's metadata server about a TPU.
    """
    from ray._private.accelerators import get_all_accelerator_resource_names

    return dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0)


@contextmanager
def loopback_only() -> Iterator[None]:
    """Make the Ray nodes that start in this block listen on loopback and contact nothing else.

    Ray's options do not suffice. It swaps a loopback address for the machine's own unless
    clusters are off. With the dashboard and usage reports off it still starts the dashboard's
    process, which asks the clouds' metadata servers where it runs. And the autoscaler's monitor
    opens a port for metrics. Tasks need neither process. A Ray without one of these names fails
    here, before anything starts.
    """
    from unittest.mock import patch

    from ray._private import ray_constants
    from ray._private.node import Node

    settings = {ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR: "0", "RAY_USAGE_STATS_ENABLED": "0"}
    with (
        patch.dict(os.environ, settings),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
        patch.object(Node, "start_api_server"),
        patch.object(Node, "start_monitor"),
    ):
        for name in _OUTSIDE:
            os.environ.pop(name, None)
        yield
