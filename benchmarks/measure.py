"""The child process: prepare a case's input, or time one side. Needs only Python 3.9.

A job is called once, which includes its imports and compilation, and then up to `--warm` more
times, until the calls have taken `SLOW` seconds. So a slow job is called once. Memory is the
resident peak of the process from the start of the first call; `extra` is how far that lies above
the level before the call. Outside Linux the peak cannot be reset and includes loading the input.
"""

from __future__ import annotations

import argparse
import contextlib
import gc
import importlib
import json
import re
import resource
import sys
import time
from pathlib import Path

SLOW = 20.0


def peak_bytes():
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    if found:
        return int(found[1]) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def reset_peak():
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def call(job):
    """One call's seconds as reported, its seconds on the clock, and its figures."""
    gc.collect()
    start = time.perf_counter()
    returned = job()
    elapsed = time.perf_counter() - start
    figures = dict(returned) if isinstance(returned, dict) else {}
    return figures.pop("seconds", elapsed), elapsed, figures


def measure(job, warm):
    gc.collect()
    reset_peak()
    before = peak_bytes()
    calls = [call(job)]
    peak = peak_bytes()
    while len(calls) <= warm and sum(elapsed for _, elapsed, _ in calls) < SLOW:
        calls.append(call(job))
    best, _, figures = min(calls, key=lambda c: c[0] / max(c[2].get("units", 1), 1e-300))
    # A job that runs in a process of its own reports that process's memory.
    peak, before = figures.pop("peak_bytes", peak), figures.pop("before_bytes", before)
    return {
        "first": calls[0][0],
        "best": best,
        "calls": len(calls),
        "peak": peak,
        "extra": peak - before,
        "figures": figures,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("module")
    parser.add_argument("name")
    parser.add_argument("folder", type=Path)
    parser.add_argument("result", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--side", nargs=2)
    parser.add_argument("--warm", type=int)
    options = parser.parse_args()
    case = importlib.import_module(options.module).CASES[options.name]
    job, result = None, {}
    try:
        if options.side:
            kind, side = options.side
            job = getattr(case, kind)[side](options.folder)
        else:
            case.prepare(options.folder, options.data)
    except FileNotFoundError as error:
        if options.side and kind == "ours":
            raise
        result = {"absent": str(error) + ("" if options.side else " (see --data)")}
    if job is not None:
        result = measure(job, options.warm)
    options.result.write_text(json.dumps(result, default=float))


if __name__ == "__main__":
    main()
