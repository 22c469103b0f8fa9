"""The record: how a frame was designed and drawn, kept in the dtype of its `annot` column."""

import dataclasses
import json
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import polars as pl

from polars_annot.core.errors import SampleError

FORMAT = 1

RECORD = "annot"
PI = "pi"
SELECTED = "selected"
SEAL = "annot_seal"
SCORED = "scored"
WAVE = "wave"
ORDER = "annot_order"
WEIGHT = "annot_weight"


@dataclass(frozen=True)
class Record:
    """The arguments of a design and its draw. It holds column names, never data or code.

    Attributes:
        design: The rule that gave `pi`, or "shortlist" or "declared".
        options: The rule's numbers and choices.
        inputs: The columns that the rule read, by argument name.
        draw: "fixed", "poisson", "cube" or "survey"; None before the draw.
        id: The id columns. Empty when the row number is the id.
        balance: The columns on which a cube draw was balanced.
        spread: The columns in whose order the draw walked. `annot_order` then holds that order.
        waves: The seeds of the top-ups.
        calibration: The columns to whose totals `annot_weight` was calibrated.
        trim: The cap on `annot_weight`.
    """

    design: str
    options: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    strata: list[str] = field(default_factory=list)
    cluster: list[str] = field(default_factory=list)
    draw: str | None = None
    id: list[str] = field(default_factory=list)
    seed: int = 0
    balance: list[str] = field(default_factory=list)
    spread: list[str] = field(default_factory=list)
    waves: list[int] = field(default_factory=list)
    calibration: list[str] | None = None
    trim: float | None = None

    @property
    def text(self) -> str:
        """The record as JSON, without the fields that are at their defaults."""
        blank = vars(Record(""))
        fields = {name: value for name, value in vars(self).items() if value != blank[name]}
        return json.dumps({"format": FORMAT, **fields}, separators=(",", ":"))

    @property
    def dtype(self) -> pl.Enum:
        """The dtype of the `annot` column."""
        return _one_category(self.text)

    @property
    def unit(self) -> list[str]:
        """The columns that identify a cluster, which nests in its stratum."""
        return list(dict.fromkeys([*self.strata, *self.cluster]))

    @property
    def two_phase(self) -> bool:
        """Whether the draw first picks the rows to score."""
        return self.design == "cost_optimal"

    @property
    def weighted(self) -> bool:
        """Whether `annot_weight` replaces 1 / pi."""
        return self.calibration is not None or self.trim is not None

    def column(self) -> pl.Expr:
        """The `annot` column."""
        return pl.lit(self.text, self.dtype).alias(RECORD)

    def replace(self, **changes: Any) -> Record:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)


@lru_cache(maxsize=64)
def _one_category(text: str) -> pl.Enum:
    return pl.Enum([text])


def find_record(schema: pl.Schema) -> Record | None:
    """Read the record from a schema, if it has one."""
    dtype = schema.get(RECORD)
    if not isinstance(dtype, pl.Enum) or len(dtype.categories) != 1:
        return None
    text = dtype.categories[0]
    if not text.startswith('{"format":'):
        return None
    fields = json.loads(text)
    if (version := fields.pop("format")) > FORMAT:
        raise SampleError(
            f"This sample has format {version}, and this release reads up to {FORMAT}. "
            "Upgrade polars-annot."
        )
    return Record(**fields)


def read_design(schema: pl.Schema, verb: str) -> Record:
    """Read the record of a frame that must have a design."""
    record = find_record(schema)
    if record is None and RECORD in schema:
        raise SampleError(
            f"`{verb}` reads the design from the Enum dtype of column 'annot', which is now "
            f"{schema[RECORD]}. CSV and Excel lose it: save samples with `write_parquet` or "
            "`write_ipc`, and do not cast the column."
        )
    if record is None:
        raise SampleError(
            f"`{verb}` needs a frame with a design, and this one has no 'annot' column. Start "
            "with a `design_*` verb and `draw`, or adopt a sample drawn elsewhere with `declare`."
        )
    if record.design == "shortlist":
        raise SampleError(
            f"`{verb}` needs a probability sample. A shortlist is a ranking: the rows outside it "
            "had no chance of a label, so no estimate from it is unbiased. Use "
            "`design_optimal(n)` and `draw` on the whole frame instead."
        )
    require_columns(schema, verb, [PI, *record.strata, *record.cluster])
    return record


def read_sample(schema: pl.Schema, verb: str) -> Record:
    """Read the record of a frame that must have been drawn."""
    record = read_design(schema, verb)
    if record.draw is None:
        raise SampleError(
            f"`{verb}` needs a drawn sample, and this design has not been drawn. Call `draw` first."
        )
    dtypes = {SELECTED: pl.Boolean, SEAL: pl.UInt64}
    if record.two_phase:
        dtypes[SCORED] = pl.Boolean
    require_columns(schema, verb, [*dtypes, *record.id])
    for name, dtype in dtypes.items():
        if schema[name] != dtype:
            raise SampleError(
                f"`{verb}` needs the sample as it was drawn, but {name!r} is now {schema[name]} "
                f"instead of {dtype}. Do not cast it, and save samples with `write_parquet`."
            )
    return record


def require_columns(schema: pl.Schema, verb: str, names: list[str]) -> None:
    """Refuse a frame that lost a column which its record names."""
    lost = [name for name in dict.fromkeys(names) if name not in schema]
    if lost:
        raise SampleError(
            f"`{verb}` needs the columns {lost}, which the design or the draw used, and the frame "
            "no longer has them. Keep them under their names."
        )
