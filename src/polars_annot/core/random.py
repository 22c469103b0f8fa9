"""Random numbers that belong to ids, not to positions.

A key is a UInt64 made from (id, seed, purpose) with XXH3 and wrapping integer arithmetic alone,
so it is the same under any row order, engine, thread count or Polars version. Stored samples
are sealed with these keys: changing any formula here changes the stored format.
"""

import hashlib
import secrets
from collections.abc import Sequence
from functools import lru_cache

import polars as pl
import polars_hash

from polars_annot.core.arguments import whole
from polars_annot.core.errors import ArgumentError

KEY = "__key"
# Odd multipliers: 2^64 over the golden ratio, then those of SplitMix64 (Steele et al. 2014).
_MULTIPLIERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
NULL = 0x6A09E667F3BCC909
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6}
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def make_seed(seed: int | None) -> int:
    """Return the user's seed, or a fresh one."""
    return secrets.randbits(53) if seed is None else whole("seed", seed, least=0)


def salt(seed: int, purpose: str) -> int:
    """64 bits for one use of a seed, independent of its other uses."""
    digest = hashlib.blake2b(f"{seed}/{purpose}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little")


@lru_cache(maxsize=64)
def u64(value: int) -> pl.Expr:
    """A UInt64 literal, with which arithmetic wraps instead of widening."""
    return pl.lit(value, pl.UInt64)


def fold(bits: pl.Expr) -> pl.Expr:
    """Xor the high half of a UInt64 into its low half."""
    return bits ^ (bits // u64(2**32))


def with_mixed(plan: pl.LazyFrame, bits: pl.Expr, name: str = KEY) -> pl.LazyFrame:
    """Add a one-to-one scramble of a UInt64 expression, whose high bits are the best mixed."""
    # One `with_columns` a round: as a single expression each round would be computed twice.
    plan = plan.with_columns((bits * u64(_MULTIPLIERS[0])).alias(name))
    for multiplier in _MULTIPLIERS[1:]:
        plan = plan.with_columns(fold(pl.col(name)) * u64(multiplier))
    return plan


def with_key(
    plan: pl.LazyFrame, columns: Sequence[str], seed: int, purpose: str, name: str = KEY
) -> pl.LazyFrame:
    """Add each row's key, made from its values in `columns`."""
    schema = plan.collect_schema()
    state = u64(salt(seed, purpose))
    for column in columns:
        bits = as_bits(column, schema[column])
        # -0.0 is in the stratum or cluster 0.0. A row's key keeps the sign, as stored seals do.
        if schema[column].is_float() and purpose != "row":
            bits = pl.when(pl.col(column) == 0).then(u64(0)).otherwise(bits)
        plan = with_mixed(plan, bits ^ state, name)
        state = fold(pl.col(name))
    return plan if columns else with_mixed(plan, state, name)


def uniform(key: pl.Expr) -> pl.Expr:
    """The key as a float in [0, 1)."""
    return (key // u64(2**11)).cast(pl.Float64) * 2.0**-53


def as_bits(name: str, dtype: pl.DataType) -> pl.Expr:
    """64 bits for each value, the same for all integer dtypes, text dtypes and time units."""
    column = pl.col(name)
    if isinstance(dtype, _TEXT):
        bits = _xxh3(column.cast(pl.String))
    elif dtype == pl.Binary:
        bits = _xxh3(column)
    elif dtype.is_float():
        value = column.cast(pl.Float64).fill_nan(float("nan"))  # NaN has many bit patterns
        bits = value.reinterpret(dtype=pl.UInt64)
    elif dtype in (pl.Int128, pl.UInt128):
        narrow = pl.coalesce(
            column.cast(pl.UInt64, strict=False),
            column.cast(pl.Int64, strict=False).reinterpret(signed=False),
        )
        bits = narrow.fill_null(_xxh3(column.cast(pl.String)))
    elif dtype.is_unsigned_integer() or dtype in (pl.Boolean, pl.Null):
        bits = column.cast(pl.UInt64)
    elif isinstance(dtype, pl.Datetime | pl.Duration):
        bits = column.to_physical().reinterpret(signed=False) * u64(_NANOSECONDS[dtype.time_unit])
    elif dtype.is_integer() or dtype.is_temporal():
        bits = column.to_physical().cast(pl.Int64).reinterpret(signed=False)
    elif dtype == pl.Object:
        raise ArgumentError(f"Column {name!r} holds Python objects. Convert it to text first.")
    else:
        bits = _xxh3(polars_hash.hash_rows(column))
    return bits.fill_null(u64(NULL))


def _xxh3(value: pl.Expr) -> pl.Expr:
    hashed: pl.Expr = value.nchash.xxh3_64()  # type: ignore[attr-defined]
    return hashed
