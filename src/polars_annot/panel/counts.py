"""From events to counts."""

from dataclasses import dataclass

import polars as pl

from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check, require_rows
from polars_annot.core.lookup import lookup
from polars_annot.core.sorting import arg_sort
from polars_annot.core.vectors import sort_key
from polars_annot.panel.passes import COUNT, ENTITY, UNIT, Runner, Sums, run_locally

TOTAL = "__total"


def counts(frame: Frame, unit: Column, entity: Column, count: Column | None = None) -> Frame:
    """One row a pair of unit and entity, sorted, with its `count` and its `share` of the unit's.

    Args:
        frame: Events, or counts in which a pair may repeat.
        unit: Who acts: a user, a customer.
        entity: What carries the label: a domain, a product.
        count: How much. Without it each row counts once.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 1, 2], "site": ["a", "a", "b", "a"]})
        >>> visits.annot.counts("user", "site")["count"].to_list()
        [2, 1, 1]
    """
    table = Table(frame)
    names = Names.of(table, unit, entity, count)
    if taken := {names.unit, names.entity} & {"count", "share"}:
        raise ArgumentError(f"`counts` adds the column {taken.pop()!r}. Rename yours first.")
    source = pl.Int64() if names.count is None else table.schema[names.count]
    dtype = pl.Int64() if source.is_integer() or source == pl.Boolean else pl.Float64()

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        events = names.events(plan)
        totals = names.unit_totals(events, run_locally)
        keys = [pl.col(UNIT), pl.col(ENTITY)]
        pairs = run_locally(events, Sums(keys, [pl.col(COUNT)]))
        refuse_null(pairs[ENTITY], "entity", names.entity)
        pairs = pairs.rechunk()
        order = arg_sort(
            pairs.select(sort_key(k, pairs.schema[k]) for k in (UNIT, ENTITY)).get_columns()
        )
        return lookup(pairs[order].lazy(), totals, [UNIT]).select(
            pl.col(UNIT).alias(names.unit),
            pl.col(ENTITY).alias(names.entity),
            count=pl.col(COUNT).cast(dtype),
            share=(pl.col(COUNT) / pl.col(TOTAL)).fill_nan(0.0),
        )

    gives = {name: table.schema[name] for name in (names.unit, names.entity)}
    gives |= {"count": dtype, "share": pl.Float64()}
    return run(table.frame, "counts", step, reads=names.columns, gives=gives, hold=False)


@dataclass(frozen=True)
class Names:
    """The user's names for a panel's three columns."""

    unit: str
    entity: str
    count: str | None

    @classmethod
    def of(cls, table: Table[Frame], unit: Column, entity: Column, count: Column | None) -> Names:
        """Resolve the three arguments."""
        names = cls(
            table.name("unit", unit),
            table.name("entity", entity),
            table.optional("count", count, numeric=True),
        )
        if names.unit == names.entity:
            raise ArgumentError(f"`unit` and `entity` are both {names.unit!r}. Pass two columns.")
        return names

    @property
    def columns(self) -> list[str]:
        """The columns that are read."""
        return [name for name in (self.unit, self.entity, self.count) if name is not None]

    def events(self, plan: pl.LazyFrame) -> pl.LazyFrame:
        """The three columns under the names that passes use."""
        count = pl.lit(1.0) if self.count is None else real(self.count)
        return plan.select(
            pl.col(self.unit).alias(UNIT), pl.col(self.entity).alias(ENTITY), count.alias(COUNT)
        )

    def unit_totals(self, events: pl.LazyFrame, runner: Runner, *more: pl.Expr) -> pl.DataFrame:
        """Each unit's `TOTAL` and sums of `more`, from a pass that checks units and counts."""
        guard = Within("count", self.count or COUNT)
        broken = Within("count", COUNT).broken()
        spoiled = pl.when(broken).then(float("nan")).otherwise(COUNT).alias(TOTAL)
        found = runner(events, Sums([pl.col(UNIT)], [spoiled, *more]))
        require_rows(found.height)
        refuse_null(found[UNIT], "unit", self.unit)
        if found[TOTAL].is_nan().any():
            check(events.select(pl.col(COUNT).alias(guard.column)), [guard])
        return found


def refuse_null(keys: pl.Series, argument: str, name: str) -> None:
    """Refuse a null among the keys that a pass found."""
    if keys.has_nulls():
        raise DataError(
            f"`{argument}` (column {name!r}) is null on some rows of the panel. Give every row a "
            "value, or remove those rows first."
        )
