"""S14 and S15: the stratified cluster bootstrap, against fast-scboot.

Both sides start from the same unsorted frame in memory, and their preparation is timed.
"""

from __future__ import annotations

from benchmarks.case import Case

FILE = "bootstrap.parquet"
ROWS, CLUSTERS, STRATA = 1_000_000, 100_000, 50
MEANS = 1000
RESAMPLES = 100
DESIGN = {"strata": "stratum", "cluster": "cluster", "seed": 1}


def prepare(folder, data):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    extra = rng.integers(CLUSTERS, size=ROWS - CLUSTERS)
    cluster = rng.permutation(np.concatenate([np.arange(CLUSTERS), extra]))
    y = rng.normal(size=CLUSTERS)[cluster] + rng.normal(size=ROWS)
    frame = pl.DataFrame({"stratum": cluster % STRATA, "cluster": cluster, "y": y})
    frame.write_parquet(folder / FILE)


def _frame(folder):
    import polars as pl

    import polars_annot  # noqa: F401

    return pl.read_parquet(folder / FILE)


def our_means(folder):
    import polars as pl

    frame = _frame(folder)
    mean = pl.col("y").mean()
    frame.head(1000).annot.bootstrap(mean, replicates=2)  # loads NumPy and SciPy
    return lambda: {"se": frame.annot.bootstrap(mean, replicates=MEANS, **DESIGN)["se"].item()}


def our_rows(folder):
    frame = _frame(folder).lazy()

    def job():
        batches = frame.annot.resample(RESAMPLES, **DESIGN).collect_batches()
        return {"units": RESAMPLES, "rows": sum(batch.height for batch in batches)}

    return job


def _peer_samples(folder):
    import pandas as pd
    from fast_scboot import Sampler

    frame = pd.read_parquet(folder / FILE)

    def samples(replicates):
        sampler = Sampler()
        sampler.prepare_data(frame.copy(), "stratum", "cluster")  # it changes its input
        sampler.setup_cache()
        for seed in range(replicates):
            yield sampler.sample_data(seed=seed)

    return samples


def peer_means(folder):
    import numpy as np

    samples = _peer_samples(folder)
    return lambda: {"se": float(np.std([rows["y"].mean() for rows in samples(MEANS)], ddof=1))}


def peer_rows(folder):
    samples = _peer_samples(folder)
    return lambda: {"units": RESAMPLES, "rows": sum(len(rows) for rows in samples(RESAMPLES))}


CASES = {
    "S14": Case(
        "1,000 replicates of a mean: 1M rows, 100k clusters, 50 strata",
        prepare,
        ours={"eager": our_means},
        peers={"fast_scboot": peer_means},
    ),
    "S15": Case(
        "100 replicates of the rows of that frame, each made and then let go",
        prepare,
        ours={"lazy": our_rows},
        peers={"fast_scboot": peer_rows},
    ),
}
