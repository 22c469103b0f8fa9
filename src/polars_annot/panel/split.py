"""Split a scan by its files, so that the parts hold each of its rows once.

Each part is the user's own plan over fewer paths. What Polars infers from the whole list (the
dtypes of the columns and of hive partitions) is inferred once and written into every part.
"""

import os
import re
from itertools import pairwise
from pathlib import Path

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.panel.plans import Plan, Tree, refuse

_HIVE_KEY = re.compile(r"(?<![^/\\])([^/\\=]+)=[^/\\]*[/\\]")
_NO_HIVE = {"enabled": False, "hive_start_idx": 0, "schema": None, "try_parse_dates": False}


def split_by_files(frame: pl.LazyFrame, n_parts: int) -> list[pl.LazyFrame]:
    """At most `n_parts` plans, each over a run of the scan's files."""
    plan = Plan.of(frame)
    scan = plan.scan()
    listing = {**scan, "scan_type": {"ExpandedPaths": {"name": "path"}}}
    listing = _with_options(listing, hive_options=_NO_HIVE, include_file_paths=None)
    found = plan.with_scan(listing, alone=True).collect()["path"].to_list()
    if not found:
        raise DataError("The scan finds no files. Check its paths.")
    # A worker has a working directory of its own. Only a prefix is added, so offsets carry over.
    paths = [path if "://" in path else os.path.join(Path.cwd(), path) for path in found]  # noqa: PTH118
    if paths != found and scan["unified_scan_args"]["include_file_paths"]:
        refuse("`include_file_paths` and relative paths")
    fixed = _with_options(
        _with_file_schema(plan, scan, paths[0]),
        hive_options=_hive_options(plan, scan, found, paths),
        glob=False,
        expand_paths=False,
    )
    n_parts = min(n_parts, len(paths))
    ends = [len(paths) * part // n_parts for part in range(n_parts + 1)]
    return [plan.with_scan(_with_paths(fixed, paths[start:end])) for start, end in pairwise(ends)]


def _with_file_schema(plan: Plan, scan: Tree, first: str) -> Tree:
    """Fix the columns of the files: the first one's, or for text what the whole scan infers."""
    ((kind, reader),) = scan["scan_type"].items()
    bare = _with_options(scan, hive_options=_NO_HIVE, include_file_paths=None)
    if kind in ("Parquet", "Ipc"):
        bare = _with_options(_with_paths(bare, [first]), glob=False)
    schema = _encoded(plan.with_scan(bare, alone=True).collect_schema())
    if kind == "Ipc":
        return _with_options(scan, schema=schema)
    options = {**reader["options"], "schema": schema}
    return {**scan, "scan_type": {kind: {**reader, "options": options}}}


def _hive_options(plan: Plan, scan: Tree, found: list[str], paths: list[str]) -> Tree:
    """Fix the partition columns, their dtypes, and where in a path they start."""
    options: Tree = scan["unified_scan_args"]["hive_options"]
    sources = [source["inner"] for source in scan["sources"]["Paths"]]
    folder = sources[0]
    in_folder = len(sources) == 1 and found[0] != folder and found[0].startswith(folder)
    if not (in_folder if options["enabled"] is None else options["enabled"]):
        return _NO_HIVE
    schema = plan.with_scan(scan, alone=True).collect_schema()
    keys = []
    for short, path in zip(found, paths, strict=True):
        start = len(path) - len(short) + (len(folder) if in_folder else 0)
        keys += [key for key in _HIVE_KEY.finditer(path, max(start, 0)) if key[1] in schema]
    if not keys:
        return _NO_HIVE
    return options | {
        "enabled": True,
        "hive_start_idx": min(key.start() for key in keys),
        "schema": _encoded(pl.Schema({key[1]: schema[key[1]] for key in keys})),
    }


def _encoded(schema: pl.Schema) -> Tree:
    """A schema as a plan holds it."""
    scan = Plan.of(pl.scan_parquet("unopened", hive_schema=schema)).scan()
    encoded: Tree = scan["unified_scan_args"]["hive_options"]["schema"]
    return encoded


def _with_paths(scan: Tree, paths: list[str]) -> Tree:
    return {**scan, "sources": {"Paths": [{"inner": path} for path in paths]}}


def _with_options(scan: Tree, **options: object) -> Tree:
    return {**scan, "unified_scan_args": scan["unified_scan_args"] | options}
