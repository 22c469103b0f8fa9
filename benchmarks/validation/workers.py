"""Cells of a study, run side by side with one thread each."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor


def each(function, tasks):
    """Yield `function(*task)` for each task, in order."""
    os.environ.update(POLARS_MAX_THREADS="1", OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(function, *task) for task in tasks]:
            yield future.result()
