"""S12, S13 and S18: estimates, and the cost of starting.

Every side starts with its input in memory and ends with an estimate and its interval. The sides
of S12 and S13 use the same labels, and print their estimate and standard error.
"""

from __future__ import annotations

import subprocess
import sys

from benchmarks.case import Case
from benchmarks.cases.designs import arrays, inputs, normal, scaled


def first_row(result):
    return result.select("estimate", "se").row(0, named=True)


def ours(start, query):
    """Both sides of `query(start(polars, frame))`, of which only `query` is timed."""

    def side_for(lazy):
        def side(folder):
            import polars as pl

            import polars_annot  # noqa: F401

            frame = start(pl, pl.DataFrame(arrays(folder), nan_to_null=True))
            return lambda: first_row(query(frame.lazy()).collect() if lazy else query(frame))

        return side

    return {"eager": side_for(False), "lazy": side_for(True)}


# S12


def proxy_case(n_rows, stratified):
    n = max(1000, n_rows // 1000)

    def prepare(folder, data):
        import numpy as np

        rng = np.random.default_rng(0)
        proxy, label = rng.normal(size=n_rows), np.full(n_rows, np.nan)
        chosen = rng.choice(n_rows, n, replace=False)
        label[chosen] = proxy[chosen] + rng.normal(0, 0.5, n)
        # The labelled rows are dealt out in turn, so that every stratum has some at any scale.
        group = rng.integers(0, 100, n_rows)
        group[chosen] = np.arange(n) % 100
        np.savez(folder / "rows.npz", id=np.arange(n_rows), proxy=proxy, label=label, group=group)

    def sample(pl, frame):
        return frame.annot.declare(
            selected=pl.col("label").is_not_null(), strata="group" if stratified else None, id="id"
        )

    def by_glide(folder):
        from glide import estimators

        columns = arrays(folder)
        given = [columns[name] for name in ["label", "proxy", *["group"] * stratified]]
        kind = estimators.StratifiedPPIMeanEstimator if stratified else estimators.PPIMeanEstimator

        def job():
            result = kind().estimate(*given)
            return {"estimate": result.mean, "se": result.std}

        return job

    # glide's interval is for the process behind the rows, so ours is asked for that too.
    return Case(
        f"mean with a tuned proxy from a sample of {n:,} of {n_rows:,} rows"
        + " in 100 strata" * stratified,
        prepare,
        ours(sample, lambda s: s.annot.estimate_mean("label", proxy="proxy", target="population")),
        {"glide": by_glide},
    )


# S13


def survey_case(n_rows):
    n_clusters = max(n_rows // 10, 200)

    def prepare(folder, data):
        import numpy as np

        rng = np.random.default_rng(0)
        cluster = rng.permutation(n_rows) % n_clusters
        y = rng.normal(size=n_clusters)[cluster] + rng.normal(size=n_rows)
        weight = rng.uniform(10, 50, n_clusters)[cluster]
        np.savez(folder / "rows.npz", stratum=cluster % 100, cluster=cluster, weight=weight, y=y)

    def query(frame):
        sample = frame.annot.declare(weight="weight", strata="stratum", cluster="cluster")
        return sample.annot.estimate_mean("y")

    def by_svy(folder):
        import polars as pl
        import svy

        frame = pl.DataFrame(arrays(folder))

        def job():
            design = svy.Design(stratum="stratum", psu="cluster", wgt="weight")
            (result,) = svy.Sample(frame, design).estimation.mean("y").estimates
            return {"estimate": result.est, "se": result.se}

        return job

    return Case(
        f"declare a survey file of {n_rows:,} rows, {n_clusters:,} clusters and 100 strata, "
        "and estimate a mean",
        prepare,
        ours(lambda pl, frame: frame, query),
        {"svy": by_svy},
    )


# S18


def import_time(module, after):
    """A side that imports `module` in a fresh process, which has imported `after` already."""
    code = (
        f"import time, {after}; start = time.perf_counter(); import {module}; "
        "seconds = time.perf_counter() - start; "
        "from benchmarks.measure import peak_bytes; print(seconds, peak_bytes())"
    )

    def job():
        seconds, peak = subprocess.check_output([sys.executable, "-c", code], text=True).split()
        return {"seconds": float(seconds), "peak_bytes": int(peak), "before_bytes": 0}

    return lambda folder: job


def compile_package(folder, data):
    """As an install does."""
    import compileall

    import polars_annot

    compileall.compile_dir(polars_annot.__path__[0], quiet=1)


def small_case():
    def start(pl, frame):
        return frame.with_columns(label=pl.col("proxy") + pl.col("noise"))

    def query(frame):
        sample = frame.annot.design_uniform(100).annot.draw("id", seed=1)
        return sample.annot.estimate_mean("label", proxy="proxy", target="population")

    def by_glide(folder):
        import numpy as np
        from glide import estimators, samplers

        columns = arrays(folder)
        proxy, label = columns["proxy"], columns["proxy"] + columns["noise"]

        def job():
            chosen = samplers.UniformSampler().sample(len(proxy), 100, 1)
            seen = np.where(chosen == 1, label, np.nan)
            result = estimators.PPIMeanEstimator().estimate(seen, proxy)
            return {"estimate": result.mean, "se": result.std}

        return job

    return Case(
        "uniform design, draw of 100 and mean with a proxy, on 1,000 rows; each side draws its own",
        inputs(1000, proxy=normal, noise=normal),
        ours(start, query),
        {"glide": by_glide},
    )


CASES = {
    "S12": proxy_case(max(scaled(10_000_000), 2000), stratified=False),
    "S12-strata": proxy_case(max(scaled(10_000_000), 2000), stratified=True),
    "S13": survey_case(max(scaled(1_000_000), 200)),
    "S18": small_case(),
    "S18-import": Case(
        "import in a fresh process that has loaded its data frame or array library",
        compile_package,
        {"import": import_time("polars_annot", "polars")},
        {
            "fewlab": import_time("fewlab", "pandas"),
            "glide": import_time("glide.estimators", "numpy"),
            "svy": import_time("svy", "polars"),
        },
    ),
}
