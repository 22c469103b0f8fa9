"""What is resampled and how: the arguments that all the bootstrap verbs share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from polars_annot.core.arguments import one_of, whole
from polars_annot.core.columns import Columns, Table
from polars_annot.core.errors import AnnotError, ArgumentError
from polars_annot.core.random import as_bits, make_seed

type Method = Literal["bootknife", "classic"]
type Singletons = Literal["raise", "pool", "certain"]

REPLICATE = "replicate"
COPY = "copy"
ROW = "__row"
MOST_ROWS = 2**32 - 2


@dataclass(frozen=True)
class Scheme:
    """The checked arguments. Without `cluster`, each row is a cluster."""

    replicates: int
    strata: list[str]
    cluster: list[str]
    seed: int
    method: str
    singletons: str

    @classmethod
    def of(
        cls,
        table: Table[Any],
        replicates: int,
        strata: Columns | None,
        cluster: Columns | None,
        seed: int | None,
        method: str,
        singletons: str,
        *,
        methods: Sequence[str] = ("bootknife", "classic"),
    ) -> Scheme:
        """Check the arguments against `table`, to which expressions are added as columns."""
        replicates = whole("replicates", replicates)
        require_room(replicates, "replicates", error=ArgumentError)
        scheme = cls(
            replicates,
            table.names("strata", strata),
            table.names("cluster", cluster),
            make_seed(seed),
            one_of("method", method, methods),
            one_of("singletons", singletons, ["raise", "pool", "certain"]),
        )
        for name in scheme.reads:
            as_bits(name, table.schema[name])  # refuses a dtype that has no keys
        return scheme

    @property
    def reads(self) -> list[str]:
        """The input columns that decide the draws."""
        return list(dict.fromkeys([*self.strata, *self.cluster]))

    @property
    def unit(self) -> list[str]:
        """The columns of `identify(plan)` that name a cluster."""
        return self.reads if self.cluster else [*self.strata, ROW]

    def identify(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """Number the rows if they are the clusters."""
        return plan if self.cluster else plan.with_row_index(ROW)


def require_room(count: int, what: str, *, error: type[AnnotError], most: int = MOST_ROWS) -> None:
    """Refuse a result that is too large to hold, before any of it is made."""
    if count > most:
        raise error(
            f"This asks for {count:,} {what}, and the limit is {most:,}. Lower `replicates`, "
            "or split the work into several calls with different seeds."
        )
