"""S1, S2, S11 and S17: panels.

S1, S2 and S17 start with Parquet files and end with coefficients and both parts of their variance.
BENCHMARK_SCALE=0.01 shrinks the inputs, to see that the cases run.
"""

from __future__ import annotations

import os
import time
from functools import partial
from importlib.util import find_spec

from benchmarks.case import Case
from benchmarks.cases.designs import SCALE, scaled

FEATURES = ["x0", "x1", "x2", "x3"]
ZIPF = 0.9
# A site has a tracker if its name ends so, which is true of three in ten.
TRACKED = r"[012]\.com$"
UNIT_SE = 0.1


def visits(n_files, n_draws, n_units, n_sites):
    """A `prepare` for files of `n_draws` visits each, less repeats. Units span the files."""

    def prepare(folder, data):
        import numpy as np
        import polars as pl

        rng = np.random.default_rng(0)
        features = {name: rng.normal(size=n_units) for name in FEATURES}
        pl.DataFrame({"user": np.arange(n_units), **features}).write_parquet(folder / "units")
        names = pl.select(pl.format("site-{}.com", pl.Series(rng.permutation(n_sites)))).to_series()
        ends = np.array([0.5, n_sites + 0.5]) ** (1 - ZIPF)
        (folder / "visits").mkdir()
        for file in range(n_files):
            rank = rng.uniform(*ends, n_draws) ** (1 / (1 - ZIPF)) - 0.5
            site = np.minimum(rank.astype(np.int64), n_sites - 1)
            pairs = pl.DataFrame({"user": rng.integers(n_units, size=n_draws), "site": site})
            pairs = pairs.unique(maintain_order=True)
            rows = pairs.with_columns(
                site=names.gather(pairs["site"]), visits=pl.Series(rng.geometric(0.3, pairs.height))
            )
            rows.write_parquet(folder / "visits" / f"{file:03}.parquet")

    return prepare


def panel_of(folder, *, lazy=True, **options):
    import polars as pl

    read = pl.scan_parquet if lazy else pl.read_parquet
    return read(folder / "visits" / "*.parquet").annot.panel(
        unit="user",
        entity="site",
        count="visits",
        units=read(folder / "units"),
        features=FEATURES,
        **options,
    )


def ours(n_labels, folder, **options):
    import polars as pl

    import polars_annot  # noqa: F401

    def job():
        panel = panel_of(folder, **options)
        sample = panel.influence().annot.design_optimal(n_labels).annot.draw("site", seed=1)
        sample = sample.lazy().collect()
        labels = sample.filter("selected").select("site", y=pl.col("site").str.contains(TRACKED))
        found = sample.annot.attach(labels, "y").annot.estimate_coefficients("y", panel=panel)
        intercept = found.filter(term="intercept")["estimate"].item()
        return {"entities": sample.height, "labels": labels.height, "intercept": intercept}

    return job


def fewlab(n_labels, folder, *, cube):
    import numpy as np
    import pandas as pd
    from fewlab import Study

    def job():
        units = pd.read_parquet(folder / "units").set_index("user")
        units.insert(0, "intercept", 1.0)
        rows = pd.read_parquet(folder / "visits")
        study = Study.from_long(rows, units, unit="user", entity="site", count="visits")
        sample = study.draw(study.design(n_labels), random_state=1, fixed_size=cube)
        labels = pd.Series(sample.items.str.contains(TRACKED), sample.items, float)
        found = study.estimate(sample, labels, variance="balanced" if cube else "poisson")
        return {
            "entities": study.influence.n_items,
            "labels": len(labels),
            "intercept": np.ravel(found.coefficients)[0],
        }

    return job


def coefficients_case(n_draws, n_units, n_sites):
    n_labels = min(2000, n_sites // 10)
    return Case(
        f"Parquet panel to coefficients: {n_draws:,} visits less repeats, {n_units:,} units, "
        f"up to {n_sites:,} string entities, 5 terms, {n_labels:,} labels",
        visits(1, n_draws, n_units, n_sites),
        {"eager": partial(ours, n_labels, lazy=False), "lazy": partial(ours, n_labels)},
        {
            "fewlab poisson": partial(fewlab, n_labels, cube=False),
            "fewlab cube": partial(fewlab, n_labels, cube=True),
        },
    )


# S11


def first_customers(folder, data):
    import polars as pl

    if data is None:
        raise FileNotFoundError("online_retail needs --data")
    rows = pl.read_parquet(data / "online_retail" / "panel.parquet")
    first = rows.filter(pl.col("customer_id").rank("dense") <= scaled(1000))
    first.select("customer_id", "stock_code", "count").write_parquet(folder / "orders")


def timed_design(solve, squared_shares):
    """A job that times `solve`, and then finds the worst standard error of the `pi` it gave."""

    def job():
        start = time.perf_counter()
        pi = solve().to_numpy()
        seconds = time.perf_counter() - start
        worst = (squared_shares @ (1 / pi - 1)).max() ** 0.5
        return {"seconds": seconds, "labels": pi.sum(), "worst_se": worst}

    return job


def squared_shares(counts):
    return (counts / counts.sum(axis=1, keepdims=True)) ** 2


def our_unit_se(folder, *, lazy):
    import polars as pl

    import polars_annot  # noqa: F401

    rows = pl.read_parquet(folder / "orders")
    wide = rows.pivot("stock_code", index="customer_id", values="count", sort_columns=True)

    def solve():
        frame = rows.lazy() if lazy else rows
        panel = frame.annot.panel(unit="customer_id", entity="stock_code", count="count")
        return panel.influence().annot.design_unit_se(UNIT_SE, panel=panel).lazy().collect()["pi"]

    return timed_design(solve, squared_shares(wide.drop("customer_id").fill_null(0).to_numpy()))


def fewlab_unit_se(folder):
    import pandas as pd
    from fewlab import row_se_min_labels

    rows = pd.read_parquet(folder / "orders")
    wide = rows.pivot(index="customer_id", columns="stock_code", values="count").fillna(0)
    return timed_design(
        lambda: row_se_min_labels(wide, UNIT_SE**2), squared_shares(wide.to_numpy())
    )


# S17

N_FILES, ROWS_A_FILE, N_UNITS, N_SITES = 100, scaled(10**6), scaled(10**6), scaled(10**6)
N_LABELS = min(2000, N_SITES // 10)
N_TASKS = 10
LARGE = (
    f"{N_FILES * ROWS_A_FILE:,} visits in {N_FILES} files, {N_UNITS:,} units, "
    f"up to {N_SITES:,} string entities, 5 terms"
)
large_panel = visits(N_FILES, ROWS_A_FILE, N_UNITS, N_SITES)


def task_costs(folder):
    """Run the tasks of `influence`'s two passes in turn, on one thread as a Ray worker does.

    For each pass: a task's rows a second, the table that it is sent, the rows and size of its
    result, and the seconds that the caller takes to merge one result, also on one thread.
    """
    os.environ["POLARS_MAX_THREADS"] = "1"
    import dataclasses

    import polars as pl

    from polars_annot.panel.passes import run_locally
    from polars_annot.panel.split import split_by_files

    n_rows = pl.scan_parquet(folder / "visits").select(pl.len()).collect().item()

    def job():
        figures, names = {"rows_a_task": n_rows // N_TASKS}, iter(["totals", "influence"])

        def runner(events, sums):
            parts = split_by_files(events, N_TASKS)
            start = time.perf_counter()
            results = [run_locally(part, sums) for part in parts]
            summed = time.perf_counter()
            merged = sums.merge(results)
            found = {
                "rows_a_second": n_rows / (summed - start),
                "sent_mb": sum(table.estimated_size() for table in sums.tables) / 1e6,
                "result_rows": results[0].height,
                "result_mb": results[0].estimated_size() / 1e6,
                "merge_seconds": (time.perf_counter() - summed) / N_TASKS,
            }
            name = next(names)
            figures.update({f"{name}_{figure}": value for figure, value in found.items()})
            return merged

        dataclasses.replace(panel_of(folder), runner=runner).influence().collect()
        return figures

    return job


def influence(folder, **options):
    """Ray starts before the clock does. The memory is the caller's, without the workers'."""
    import polars_annot  # noqa: F401

    panel = panel_of(folder, **options)
    return lambda: {"entities": panel.influence().collect().height}


CASES = {
    "S1": coefficients_case(scaled(10**7), scaled(10**5), scaled(10**6)),
    "S2": coefficients_case(*(round(n * max(SCALE, 0.1)) for n in (102_000, 1000, 33_500))),
    "S11": Case(
        f"fewest labels for a standard error of {UNIT_SE} on the share of each of the first "
        f"{scaled(1000):,} customers of online_retail",
        first_customers,
        {"eager": partial(our_unit_se, lazy=False), "lazy": partial(our_unit_se, lazy=True)},
        {"fewlab": fewlab_unit_se},
    ),
    "S17": Case(
        f"Parquet panel to coefficients: {LARGE}, {N_LABELS:,} labels",
        large_panel,
        {"lazy": partial(ours, N_LABELS)},
    ),
    "S17-ray": Case(
        f"influence, whole and as tasks: {LARGE}",
        large_panel,
        {"without Ray": influence}
        | (
            {"on a local Ray": partial(influence, ray="local"), "task by task": task_costs}
            if find_spec("ray")
            else {}
        ),
    ),
}
