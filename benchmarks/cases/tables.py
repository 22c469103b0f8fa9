"""S17-table: design, draw, sink and estimate on a table that is larger than memory.

The target is a peak under 2 GB. The text column has few distinct values, so that the files are
small; in plain form it is 20 GB. BENCHMARK_SCALE=0.01 shrinks the input, to see that the case runs.
"""

from __future__ import annotations

import time

from benchmarks.case import Case
from benchmarks.cases.designs import scaled

N_FILES, ROWS_A_FILE, N_MODELS, N_LABELS = 100, scaled(10**6), 20, 2000
N_TEXTS, TEXT_BYTES = 256, 200


def responses(folder, data):
    import numpy as np
    import polars as pl

    rng = np.random.default_rng(0)
    texts = pl.Series([rng.bytes(TEXT_BYTES // 2).hex() for _ in range(N_TEXTS)])
    models = pl.Series([f"model-{place}" for place in range(N_MODELS)])
    (folder / "responses").mkdir()
    for file in range(N_FILES):
        rows = {
            "id": np.arange(ROWS_A_FILE) + file * ROWS_A_FILE,
            "model": models.gather(rng.integers(N_MODELS, size=ROWS_A_FILE)),
            "judge": (rng.random(ROWS_A_FILE) ** 3).round(2),
            "text": texts.gather(rng.integers(N_TEXTS, size=ROWS_A_FILE)),
        }
        pl.DataFrame(rows).write_parquet(folder / "responses" / f"{file:03}.parquet")


def ours(folder):
    import numpy as np
    import polars as pl

    import polars_annot  # noqa: F401

    def job():
        start = time.perf_counter()
        design = pl.scan_parquet(folder / "responses").annot.design_stratified(
            N_LABELS, "model", proxy="judge"
        )
        design.annot.draw("id", seed=1).sink_parquet(folder / "sample.parquet")
        sunk = time.perf_counter()
        sample = pl.scan_parquet(folder / "sample.parquet")
        chosen = sample.filter("selected").collect()
        luck = pl.Series(np.random.default_rng(1).random(chosen.height))
        labels = chosen.select("id", refused=pl.col("judge") > luck)
        found = sample.annot.attach(labels, "refused").annot.estimate_mean("refused", proxy="judge")
        estimate, se = found.collect().select("estimate", "se").row(0)
        return {
            "draw_and_sink_seconds": sunk - start,
            "estimate_seconds": time.perf_counter() - sunk,
            "labels": labels.height,
            "estimate": estimate,
            "se": se,
        }

    return job


CASES = {
    "S17-table": Case(
        f"Neyman design, draw, sink of every column, and mean with a proxy: "
        f"{N_FILES * ROWS_A_FILE:,} rows in {N_FILES} files, with {TEXT_BYTES} bytes of text each",
        responses,
        {"lazy": ours},
    )
}
