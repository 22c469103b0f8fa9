"""Grouping by a stratum and a cluster, or a unit and an entity."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.random import NULL, as_bits, u64

_PAIR = "__pair"


def grouped(plan: pl.LazyFrame, keys: Sequence[str], *aggregates: pl.Expr) -> pl.LazyFrame:
    """`group_by(keys).agg(aggregates)`. Two integers go as one key, which takes half the time."""
    schema = plan.collect_schema()
    narrow = all(schema[k].is_integer() and schema[k] not in (pl.Int128, pl.UInt128) for k in keys)
    if len(keys) != 2 or not narrow:
        return plan.group_by(keys).agg(aggregates) if aggregates else plan.select(keys).unique()
    shift = pl.lit(2**64, pl.UInt128)
    high, low = (as_bits(name, schema[name]).cast(pl.UInt128) for name in keys)
    found = plan.group_by((high * shift + low).alias(_PAIR)).agg(aggregates)
    halves = (pl.col(_PAIR) // shift, pl.col(_PAIR) % shift)
    columns = [
        _value(half, schema[name]).alias(name) for name, half in zip(keys, halves, strict=True)
    ]
    return found.select(*columns, pl.exclude(_PAIR))


def _value(half: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """The inverse of `as_bits`."""
    bits = half.cast(pl.UInt64)
    number = bits.reinterpret(signed=True) if dtype.is_signed_integer() else bits
    return pl.when(bits != u64(NULL)).then(number).cast(dtype)
