"""The options that every estimator shares, checked at the call."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypedDict

import polars as pl

from polars_annot.core.arguments import flag, number, one_of
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table, is_number
from polars_annot.core.errors import ArgumentError
from polars_annot.core.record import (
    ORDER,
    WAVE,
    Record,
    read_sample,
    require_columns,
)
from polars_annot.core.seal import sealed_columns
from polars_annot.core.vectors import INFLUENCE, TEXT, require_vectors


class Options(TypedDict, total=False):
    """The keyword options of every `estimate_*` verb.

    Attributes:
        proxy: Cheap columns, numeric or categorical, known on every row. Nulls are allowed.
        tune: True (the default) fits a shrunk, cross-fitted prediction of the label from the
            proxies, and divides a mean by the sum of the weights. False takes the proxy as the
            prediction and divides by the number of rows, which is exactly unbiased.
        by: Estimate for each group of these columns. Null is a group of its own.
        where: Estimate for the rows where this is true. Use it instead of `filter`.
        level: The intervals' coverage; 0.95 by default.
        target: "frame" (the default) is the value that labelling every row would give.
            "population" adds the variance of the rows being a sample of a process.
        variance: "auto" follows the draw. "poisson", "hajek", "balanced" and "bootstrap" force
            one formula.
        missing: For selected rows without a label: "raise" (the default), "reweight" (missing at
            random within strata) or "bounds" (the worst case).
        cluster: With `target="population"`, the rows that the process brings together, such as
            the responses to one prompt. The default is the design's clusters.
        label_range: The least and the greatest possible value of a numeric label.
    """

    proxy: Columns | None
    tune: bool
    by: Columns | None
    where: Column | None
    level: float
    target: Literal["frame", "population"]
    variance: Literal["auto", "poisson", "hajek", "balanced", "bootstrap"]
    missing: Literal["raise", "reweight", "bounds"]
    cluster: Columns | None
    label_range: tuple[float, float] | None


@dataclass(frozen=True)
class Request:
    """`Options` with their defaults and with columns by name, and the sample's record."""

    verb: str
    record: Record
    labels: list[str]
    proxy: list[str]
    tune: bool
    by: list[str]
    where: str | None
    level: float
    population: bool
    variance: str
    missing: str
    cluster: list[str]
    label_range: tuple[float, float] | None
    balance: list[str]

    @classmethod
    def of(cls, table: Table[Frame], verb: str, labels: Sequence[str], options: Options) -> Request:
        """Check the options against the frame, to which their expressions are added."""
        record = read_sample(table.schema, verb)
        if unknown := [name for name in options if name not in Options.__annotations__]:
            raise ArgumentError(
                f"`{verb}` has no option {unknown[0]!r}. It has {list(Options.__annotations__)}."
            )
        variance = one_of(
            "variance",
            options.get("variance", "auto"),
            ["auto", "poisson", "hajek", "balanced", "bootstrap"],
        )
        target = one_of("target", options.get("target", "frame"), ["frame", "population"])
        request = cls(
            verb,
            record,
            list(labels),
            table.names("proxy", options.get("proxy")),
            flag("tune", options.get("tune", True)),
            table.names("by", options.get("by")),
            table.optional("where", options.get("where")),
            number("level", options.get("level", 0.95), high=1),
            target == "population",
            variance,
            one_of("missing", options.get("missing", "raise"), ["raise", "reweight", "bounds"]),
            table.names("cluster", options.get("cluster")),
            _range(options.get("label_range")),
            _balance(record, variance, table.schema),
        )
        request._check(table.schema)
        return request

    @property
    def design_columns(self) -> list[str]:
        """The columns from which the weights and the variance follow."""
        record = self.record
        walked = record.spread and self.variance == "auto"
        return [
            *sealed_columns(record),
            *record.unit,
            *self.balance,
            *(record.calibration or ()),
            *([ORDER] if walked else ()),
            *([WAVE] if walked and record.waves else ()),
            *([record.inputs["fpc"]] if "fpc" in record.inputs else ()),
        ]

    @property
    def domain(self) -> list[str]:
        """The columns that put a row in a group."""
        return list(dict.fromkeys([*self.by, *filter(None, [self.where])]))

    @property
    def reads(self) -> list[str]:
        """Every column that the options and the design name."""
        return [*self.design_columns, *self.labels, *self.proxy, *self.domain, *self.cluster]

    def _check(self, schema: pl.Schema) -> None:
        require_columns(schema, self.verb, self.design_columns)
        require_vectors(schema, "proxy", self.proxy)
        if self.where is not None and schema[self.where] != pl.Boolean:
            raise ArgumentError(
                f"`where` must be Boolean, but it is {schema[self.where]}. Pass a comparison."
            )
        if self.proxy and self.record.draw == "survey":
            raise ArgumentError(
                "A proxy helps through the rows that have no label, and this file holds only the "
                "sample. Leave out `proxy`, or `declare` the whole frame with `selected`."
            )
        if own := [name for name in self.proxy if name in self.labels]:
            raise ArgumentError(f"{own[0]!r} is the label, so it cannot be its own `proxy`.")
        if self.proxy and not self.tune:
            categorical = isinstance(schema[self.labels[0]], TEXT)
            fits = [
                isinstance(schema[name], TEXT) if categorical else is_number(schema[name])
                for name in self.proxy
            ]
            if len(self.proxy) != len(self.labels) or not all(fits):
                raise ArgumentError(
                    f"With tune=False the proxy is the prediction, so {self.labels} needs one "
                    f"{'categorical' if categorical else 'numeric'} proxy each, got {self.proxy}. "
                    "Pass that, or leave `tune` on."
                )
        if self.cluster and not self.population:
            raise ArgumentError(
                "`cluster` describes the process, so it needs target='population'. The design's "
                "own clusters are always taken into account."
            )


def label_columns(
    table: Table[Frame], argument: str, label: Columns, *, numeric: bool = False
) -> list[str]:
    """The columns of a label: numbers and Booleans, or, unless `numeric`, text."""
    names = table.names(argument, label)
    dtypes = [table.schema[name] for name in names]
    if names and all(is_number(dtype) or dtype == pl.Null for dtype in dtypes):
        return names
    if names and not numeric and all(isinstance(dtype, TEXT) for dtype in dtypes):
        return names
    kinds = "numeric or Boolean" if numeric else "all numeric or Boolean, or all categorical"
    raise ArgumentError(
        f"`{argument}` must be {kinds}, got {dict(zip(names, dtypes, strict=True))}. Cast it, or "
        "pass an expression such as `pl.col('verdict') == 'yes'`."
    )


def one_label(table: Table[Frame], argument: str, label: Column) -> str:
    """The column of a label that must be one number a row."""
    return label_columns(table, argument, table.name(argument, label), numeric=True)[0]


def _range(given: tuple[float, float] | None) -> tuple[float, float] | None:
    if given is None:
        return None
    if not isinstance(given, Sequence) or len(given) != 2:
        raise ArgumentError(f"`label_range` must be (least, greatest), got {given!r}.")
    low = number("label_range", given[0], low=-math.inf)
    return low, number("label_range", given[1], low=low)


def _balance(record: Record, variance: str, schema: pl.Schema) -> list[str]:
    if variance != "balanced":
        return record.balance if variance == "auto" else []
    if not record.balance and INFLUENCE not in schema:
        raise ArgumentError(
            "variance='balanced' needs a draw with `balance` or an `influence` column. "
            "Use variance='auto'."
        )
    return record.balance or [INFLUENCE]
