"""A LazyFrame's plan as plain data, and the check that it treats each row alone.

Polars has no public way to look into a plan or to swap its files, so this reads the form that
`LazyFrame.serialize` writes: a header, then MessagePack. Only known steps are accepted.
"""

import io
from dataclasses import dataclass
from typing import Any, NoReturn

import polars as pl

from polars_annot.core.errors import ArgumentError

type Tree = dict[str, Any]

_HEADER_BYTES = len(b"DSL_VERSION") + 4 + 64
# The steps that may follow a scan, and where each keeps its expressions.
_STEPS = {"Filter": "predicate", "HStack": "exprs", "Select": "expr", "MapFunction": None}
_ROW_FUNCTIONS = {"Rename", "FillNan", "Unnest", "Explode", "Unpivot"}
_FORMATS = {"Parquet", "Csv", "Ipc", "NDJson"}
_NAMES = {
    "DataFrameScan": "rows held in memory",
    "PythonScan": "a Python source",
    "Distinct": "`unique`",
    "GroupBy": "`group_by`",
    "Join": "`join`",
    "Slice": "`head` or `slice`",
    "Sort": "`sort`",
    "Union": "`concat`",
    "RowIndex": "`with_row_index`",
}
_ANY_COLUMN = {"Column": "column"}


@dataclass(frozen=True)
class Plan:
    """A serialised plan: a list of steps that name their inputs by position."""

    header: bytes
    tree: Tree

    @classmethod
    def of(cls, frame: pl.LazyFrame) -> Plan:
        """Take a plan apart. No file is opened."""
        import msgpack

        try:
            data = frame.serialize()
        except pl.exceptions.ComputeError:
            refuse("Python code")
        return cls(
            data[:_HEADER_BYTES], msgpack.unpackb(data[_HEADER_BYTES:], strict_map_key=False)
        )

    def scan(self) -> Tree:
        """The one scan of files, if all that follows it treats each row alone."""
        kind, step = self._step(self.tree["root"])
        while kind != "Scan":
            _require_row_step(kind, step)
            kind, step = self._step(step["input"])
        if "Paths" not in step["sources"] or _variant(step["scan_type"]) not in _FORMATS:
            refuse("a source other than the paths of Parquet, CSV, IPC or NDJSON files")
        options = step["unified_scan_args"]
        if options["pre_slice"] or options["row_index"]:
            refuse("`n_rows`, `row_index_name` or `with_row_index`")
        return step

    def with_scan(self, scan: Tree, *, alone: bool = False) -> pl.LazyFrame:
        """The plan over another scan; with `alone`, that scan without the steps after it."""
        import msgpack

        tree = {**self.tree, "dsl_plans": list(self.tree["dsl_plans"])}
        key = tree["root"]
        while self._step(key)[0] != "Scan":
            key = self._step(key)[1]["input"]
        tree["dsl_plans"][key["idx"]] = {"value": {"Scan": scan}, "version": key["version"]}
        if alone:
            tree["root"] = key
        return pl.LazyFrame.deserialize(io.BytesIO(self.header + msgpack.packb(tree)))

    def _step(self, key: Tree) -> tuple[str, Tree]:
        ((kind, step),) = self.tree["dsl_plans"][key["idx"]]["value"].items()
        return kind, step


def refuse(cause: str) -> NoReturn:
    """Raise for a plan that cannot be split."""
    raise ArgumentError(
        f"`ray` splits the counts by file, and cannot split a plan with {cause}. Pass one "
        "`scan_parquet`, `scan_csv`, `scan_ipc` or `scan_ndjson` (it takes a list of paths), "
        "followed only by steps that treat each row alone, or `sink_parquet` the plan to files "
        "and scan those."
    )


def _require_row_step(kind: str, step: Tree) -> None:
    if kind == "MapFunction" and (function := _variant(step["function"])) not in _ROW_FUNCTIONS:
        kind = function
    if kind not in _STEPS:
        refuse(_NAMES.get(kind, f"the step {kind}"))
    if (field := _STEPS[kind]) is None:
        return
    trees = step[field] if isinstance(step[field], list) else [step[field]]
    keeps_rows = [_keeps_rows(tree) for tree in trees]
    if kind == "Select" and not any(keeps_rows):
        refuse("a `select` of constants")


def _keeps_rows(tree: Tree) -> bool:
    """True for an elementwise expression and False for a constant. Any other is refused."""
    import msgpack

    expression = pl.Expr.deserialize(io.BytesIO(msgpack.packb(_simplified(tree))))
    try:
        separable = expression.meta.is_row_separable()
        keeps, constant = expression.meta.is_length_preserving(), expression.meta.is_scalar()
    except pl.exceptions.PolarsError:
        refuse(f"{expression}, which Polars cannot show to treat each row alone")
    if not (separable and (keeps or constant)):
        refuse(f"{expression}, which depends on other rows")
    return keeps


def _simplified(tree: Any) -> Any:
    """An expression without the harmless parts that Polars cannot judge without a frame."""
    if isinstance(tree, list):
        return [_simplified(item) for item in tree]
    if not isinstance(tree, dict) or "Literal" in tree:
        return tree
    if "Selector" in tree:
        return _ANY_COLUMN
    call = tree.get("Function", {})
    if "IsIn" in str(call.get("function")) and _is_given(call["input"][1]):
        return _simplified(call["input"][0])
    return {key: _simplified(value) for key, value in tree.items()}


def _is_given(tree: Tree) -> bool:
    """Whether the values that `is_in` looks among are written into the plan."""
    implode = tree.get("Agg", {}).get("Implode")
    return "Literal" in (tree if implode is None else implode.get("input", implode))


def _variant(value: Tree | str) -> str:
    return value if isinstance(value, str) else next(iter(value))
