"""S3 to S10: designs and draws.

Every side starts with its input in memory. Ours ends with `pi` and `selected` for every row, and
all its checks are on. BENCHMARK_SCALE=0.01 shrinks the inputs, to see that the cases run.
"""

from __future__ import annotations

import os
import shutil
import subprocess

from benchmarks.case import Case

SCALE = float(os.environ.get("BENCHMARK_SCALE", "1"))
PILOT = [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 0.0]


def scaled(n):
    return max(10, round(n * SCALE))


def inputs(n_rows, **makers):
    """A `prepare` that stores `id` and a column for each `maker(rng, n_rows)`."""

    def prepare(folder, data):
        import numpy as np

        rng = np.random.default_rng(0)
        columns = {name: make(rng, n_rows) for name, make in makers.items()}
        np.savez(folder / "rows.npz", id=np.arange(n_rows), **columns)

    return prepare


def arrays(folder):
    import numpy as np

    with np.load(folder / "rows.npz") as stored:
        return dict(stored)


def ours(query, *, lazy=False, edit=None):
    def side(folder):
        import polars as pl

        import polars_annot  # noqa: F401

        frame = pl.DataFrame(arrays(folder))
        if edit:
            frame = frame.with_columns(edit(pl))

        def job():
            result = query(frame.lazy()).collect() if lazy else query(frame)
            return {"labels": result["selected"].sum()}

        return job

    return side


def both(query, variant="", **options):
    return {
        f"eager{variant}": ours(query, **options),
        f"lazy{variant}": ours(query, lazy=True, **options),
    }


def shuffled_ids(pl):
    """Sorted integer ids are proved distinct without a sort; these are not."""
    return pl.col("id").shuffle(seed=0)


def text_ids(pl):
    return pl.format("row-{}", "id")


def glide(sample):
    """A side that calls `sample(glide.samplers, columns)`."""

    def side(folder):
        from glide import samplers

        columns = arrays(folder)
        return lambda: sample(samplers, columns)

    return side


def normal(rng, n_rows):
    return rng.normal(size=n_rows)


# S3 and S4

R_CUBE = """
memory <- function(field) {
  if (!file.exists("/proc/self/status")) return(NaN)
  line <- grep(field, readLines("/proc/self/status"), value = TRUE)
  1024 * as.numeric(gsub("[^0-9]", "", line))
}
suppressMessages(library(sampling))
arguments <- commandArgs(TRUE)
shape <- as.integer(arguments[2:3])
x <- matrix(readBin(arguments[1], "double", prod(shape)), shape[1])
before <- memory("VmRSS")
seconds <- system.time(s <- samplecube(x, x[, 1], comment = FALSE, method = 2))[["elapsed"]]
cat(seconds, sum(round(s)), before, memory("VmHWM"))
"""


def cube_case(n_rows, n_columns, peers):
    names = [f"x{place}" for place in range(n_columns)]

    def probabilities(rng, n_rows):
        size = rng.uniform(0.5, 1.5, n_rows)
        return size * (n_rows // 100) / size.sum()

    def query(frame):
        return frame.annot.design_given("p").annot.draw("id", seed=1, balance=names)

    return Case(
        f"cube draw of 1% of {n_rows:,} rows, balanced on the size and {n_columns} columns",
        inputs(n_rows, p=probabilities, **dict.fromkeys(names, normal)),
        both(query),
        peers,
    )


def r_samplecube(folder):
    import numpy as np

    asked = ["Rscript", "-e", "library(sampling)"]
    if not shutil.which("Rscript") or subprocess.run(asked, capture_output=True).returncode:
        raise FileNotFoundError("no Rscript with the package `sampling`")
    matrix = np.array([column for name, column in arrays(folder).items() if name != "id"])
    matrix.tofile(folder / "matrix.bin")
    (folder / "cube.R").write_text(R_CUBE)
    command = ["Rscript", folder / "cube.R", folder / "matrix.bin", *map(str, matrix.shape[::-1])]

    def job():
        figures = map(float, subprocess.check_output(command, text=True).split())
        names = ["seconds", "labels", "before_bytes", "peak_bytes"]
        return {name: next(figures) for name in names}

    return job


# S5


def neyman_case(n_rows, peers):
    n = max(400, n_rows // 1000)

    def query(frame):
        return frame.annot.design_stratified(n, "group", proxy="proxy").annot.draw("id", seed=1)

    def text_strata(pl):
        return pl.format("stratum-{}", "group")

    def by_glide(samplers, columns):
        return samplers.StratifiedSampler().sample(columns["proxy"], columns["group"], n, "neyman")

    def by_svy(folder):
        import polars as pl
        import svy

        frame = pl.DataFrame(arrays(folder))

        def job():
            claims = frame.group_by("group").agg(claim=pl.len() * pl.col("proxy").std())
            sizes = claims.select(
                "group", (n * pl.col("claim") / pl.sum("claim")).round().cast(int)
            )
            sample = svy.Sample(frame).sampling.srs(dict(sizes.rows()), by="group")
            return {"labels": sample.n_records}

        return job

    sides = {"glide": glide(by_glide), "svy": by_svy}
    return Case(
        f"Neyman design and draw of {n:,} from {n_rows:,} rows in 100 strata",
        inputs(n_rows, group=lambda rng, rows: rng.integers(0, 100, rows), proxy=normal),
        both(query) | both(query, ", text strata", edit=text_strata),
        {peer: sides[peer] for peer in peers},
    )


# S6 to S9


def active_case(n_rows, n, capped, with_peer=True):
    def uncertainty(rng, n_rows):
        return rng.lognormal(0, 2.5, n_rows) if capped else rng.uniform(0.05, 0.5, n_rows)

    def by_glide(samplers, columns):
        return samplers.ActiveSampler().sample(columns["u"], n, 1)

    return Case(
        f"active design and draw of {n:,} from {n_rows:,} rows" + ", the cap binding" * capped,
        inputs(n_rows, u=uncertainty),
        both(lambda frame: frame.annot.design_active(n, "u").annot.draw("id", seed=1)),
        {"glide": glide(by_glide)} if with_peer else {},
    )


def cluster_case(n_rows):
    n = n_rows // 10_000 + 2

    def by_glide(samplers, columns):
        return samplers.UniformClusteredSampler().sample(columns["chat"], n, 1)

    return Case(
        f"draw of {n:,} from {n_rows // 10:,} clusters, whose {n_rows:,} rows are in random order",
        inputs(n_rows, chat=lambda rng, rows: rng.permutation(rows) // 10),
        both(lambda frame: frame.annot.design_cluster(n, "chat").annot.draw("id", seed=1)),
        {"glide": glide(by_glide)},
    )


def uniform_case(n_rows):
    n = n_rows // 1000 + 1

    def query(id):
        return lambda frame: frame.annot.design_uniform(n).annot.draw(id, seed=1)

    return Case(
        f"uniform draw of {n:,} from {n_rows:,} rows",
        inputs(n_rows),
        both(query("id"))
        | both(query(None), ", no id")
        | both(query("id"), ", shuffled ids", edit=shuffled_ids)
        | both(query("id"), ", text ids", edit=text_ids),
        {"glide": glide(lambda samplers, _: samplers.UniformSampler().sample(n_rows, n, 1))},
    )


def cost_optimal_case(n_rows, with_peer=True):
    budget = float(n_rows)

    def query(frame):
        import polars as pl

        pilot = pl.DataFrame({"y": PILOT})
        return frame.annot.design_cost_optimal(
            budget, label_cost=10, proxy_cost=1, pilot=pilot, label="y", uncertainty="u"
        ).annot.draw("id", seed=1)

    def by_glide(samplers, columns):
        import numpy as np

        sampler = samplers.CostOptimalSampler().fit(np.array(PILOT))
        return sampler.sample(columns["u"], 10.0, 1.0, budget, 1)

    return Case(
        f"cost-optimal design with a rate a row, and its two-phase draw, {n_rows:,} rows",
        inputs(n_rows, u=lambda rng, rows: rng.uniform(0.02, 0.5, rows)),
        both(query),
        {"glide": glide(by_glide)} if with_peer else {},
    )


# S10


def robust_case(n_rows):
    budget, prevalence = n_rows // 50, 0.05

    def worst_case(score, pi):
        import numpy as np

        terms = np.sort(np.asarray(score) * (1 / np.asarray(pi) - 1))
        return {"worst_case_risk": terms[-round(prevalence * n_rows) :].sum(), "labels": pi.sum()}

    def by_us(lazy):
        def side(folder):
            import polars as pl

            import polars_annot as an

            frame = pl.DataFrame(arrays(folder))

            def job():
                source = frame.lazy() if lazy else frame
                design = an.design_robust(source, budget, prevalence=prevalence).lazy().collect()
                return worst_case(design["score"], design["pi"])

            return job

        return side

    def by_fewlab(folder):
        import fewlab
        import pandas as pd

        score = pd.Series(arrays(folder)["score"])
        return lambda: worst_case(
            score, fewlab.robust_pps(score, budget, prevalence=prevalence).probabilities
        )

    return Case(
        f"robust design, {budget:,} labels for {n_rows:,} entities, prevalence {prevalence}",
        inputs(n_rows, score=lambda rng, rows: rng.lognormal(0, 2, rows)),
        {"eager": by_us(False), "lazy": by_us(True)},
        {"fewlab": by_fewlab},
    )


LARGE = scaled(10_000_000)
CASES = {
    "S3": cube_case(scaled(100_000), 5, {"R samplecube": r_samplecube}),
    "S4": cube_case(scaled(1_000_000), 10, {}),
    "S5": neyman_case(LARGE, ["glide"]),
    "S5-1M": neyman_case(scaled(1_000_000), ["svy"]),
    "S6": active_case(LARGE, scaled(10_000), capped=False),
    # Once the cap binds, glide calls a general optimiser, which takes minutes for 1,000 rows.
    "S6-cap": active_case(LARGE, scaled(10_000), capped=True, with_peer=False),
    "S6-cap-200": active_case(200, 40, capped=True),
    "S7": cluster_case(LARGE),
    "S8": uniform_case(LARGE),
    "S9": cost_optimal_case(scaled(30_000)),
    "S9-1M": cost_optimal_case(scaled(1_000_000), with_peer=False),
    "S9-10M": cost_optimal_case(LARGE, with_peer=False),
    "S10": robust_case(scaled(100_000)),
}
