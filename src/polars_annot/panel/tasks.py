"""A pass over a panel as Ray tasks, one for each group of files."""

from collections.abc import Iterator

import polars as pl

from polars_annot.core.bridge import AnyFrame
from polars_annot.core.errors import AnnotError, ArgumentError, DataError
from polars_annot.core.extras import require_extra
from polars_annot.panel.connect import connect
from polars_annot.panel.passes import Runner, Sums, run_locally
from polars_annot.panel.plans import Plan, refuse
from polars_annot.panel.split import split_by_files

# A task returns a row for each key that it saw, so more tasks mean more to merge.
_TASKS_A_CPU = 2
_SECONDS_BEFORE_PROGRESS = 1.0


def ray_runner(frame: AnyFrame, where: object) -> Runner:
    """Check that `frame` can be split by files, and connect to Ray."""
    if where is not True and not (isinstance(where, str) and where):
        raise ArgumentError(f"`ray` must be True, False or a cluster's address, got {where!r}.")
    require_extra("ray", "ray", "Running a panel on a cluster")
    if isinstance(frame, pl.DataFrame):
        refuse("rows held in memory")
    Plan.of(frame).scan()
    # Now, since `collect` runs in a thread of Polars, and Ray's processes end with their thread.
    connect(where if isinstance(where, str) else None)
    return run_on_ray


def run_on_ray(events: pl.LazyFrame, sums: Sums) -> pl.DataFrame:
    """Make the pass on the cluster. Ray reruns the task of a worker that dies."""
    import ray
    from tqdm.auto import tqdm

    if not ray.is_initialized():
        raise AnnotError("Ray was shut down after this panel was made. Call `panel` again.")
    n_cpus = max(1, int(ray.cluster_resources().get("CPU", 1)))
    parts = split_by_files(events, _TASKS_A_CPU * n_cpus)
    task = ray.remote(_sum_part).options(
        num_cpus=1,
        scheduling_strategy="SPREAD",
        runtime_env={"env_vars": {"POLARS_MAX_THREADS": "1"}},
    )
    shared, schema = ray.put(sums), events.collect_schema()
    waiting = [task.remote(part, schema, shared) for part in parts]

    def results() -> Iterator[pl.DataFrame]:
        for _ in tqdm(
            parts, "Panel pass", unit="task", leave=False, delay=_SECONDS_BEFORE_PROGRESS
        ):
            (done,), waiting[:] = ray.wait(waiting)
            yield ray.get(done)

    try:
        return sums.merge(results())
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
    finally:
        for unfinished in waiting:
            ray.cancel(unfinished)


def _sum_part(events: pl.LazyFrame, schema: pl.Schema, sums: Sums) -> pl.DataFrame:
    if (found := events.collect_schema()) != schema:
        raise DataError(
            f"Some of the panel's files give the dtypes {found.dtypes()} and the first gives "
            f"{schema.dtypes()}. Write all files with one schema."
        )
    return run_locally(events, sums)
