"""The seal: an order-free checksum with which a sample proves that it is whole.

`annot_seal` is a UInt64. Its high half is the checksum, the same on every row. Its low half is
the row's number at the time of the draw if the draw had no `id`, and zero otherwise, so that
such rows keep their identity when the sample is sorted or joined.
"""

import polars as pl

from polars_annot.core.errors import SampleError
from polars_annot.core.random import u64, with_key
from polars_annot.core.record import PI, SCORED, SEAL, SELECTED, WEIGHT, Record

ROW = "__row"
ROW_KEY = "__row_key"
_HALF = 2**32
# The last bits of `pi` come from float sums and differ between runs, so only about six digits are
# sealed. The offset keeps round numbers away from the points at which those digits change.
_ROUNDING = 0x9E3779B9
_WEIGHT_FACTOR = 0xA0761D6478BD642F
_FLAG_FACTORS = {SELECTED: 0xD6E8FEB86659FD93, SCORED: 0xCA5A826395121157}


def sealed_columns(record: Record) -> list[str]:
    """The columns that `verify` needs."""
    return [*record.id, PI, SEAL, *_flags(record), *([WEIGHT] if record.weighted else [])]


def id_columns(record: Record) -> list[str]:
    """The columns that identify a row once `with_row_key` has run."""
    return record.id or [ROW]


def with_row_key(plan: pl.LazyFrame, record: Record, *, fresh: bool = False) -> pl.LazyFrame:
    """Add `ROW_KEY`, the row's random key. `fresh` is for a frame that has no seal yet."""
    if not record.id:
        number = pl.col(SEAL) & u64(_HALF - 1)
        plan = plan.with_row_index(ROW) if fresh else plan.with_columns(number.alias(ROW))
    return with_key(plan, id_columns(record), record.seed, "row", ROW_KEY)


def rows_part() -> pl.Expr:
    """Aggregate: what ids and `pi` add to the checksum. Sums of keys wrap around."""
    return _keys_times(PI).alias("__rows_part")


def flag_part(flag: str, keys: pl.Series) -> int:
    """What the keys of the rows where `flag` is true add to the checksum."""
    return int(keys.sum()) * _FLAG_FACTORS[flag]


def seal_column(total: int, record: Record) -> pl.Expr:
    """The `annot_seal` column for a sum of parts."""
    seal = u64(_checksum(total) * _HALF)
    return (seal if record.id else seal + pl.col(ROW).cast(pl.UInt64)).alias(SEAL)


def seal_parts(record: Record) -> list[pl.Expr]:
    """The aggregates that `total_of` and `verify` read, over a plan that has `ROW_KEY`."""
    rows = (
        rows_part() + _keys_times(WEIGHT) * u64(_WEIGHT_FACTOR) if record.weighted else rows_part()
    )
    return [rows, *(_flagged_keys(flag) for flag in _flags(record))]


def total_of(parts: pl.DataFrame, record: Record) -> int:
    """The sum of the parts, from a table of `seal_parts` with any grouping."""
    flags = sum(flag_part(flag, parts[f"__{flag}_part"]) for flag in _flags(record))
    return int(parts["__rows_part"].sum()) + flags


def stored_seal() -> pl.Expr:
    """Aggregate: the seal that the frame carries."""
    return pl.col(SEAL).max().cast(pl.UInt64).alias("__seal")


def verify(plan: pl.LazyFrame, parts: pl.DataFrame, record: Record, verb: str) -> None:
    """Refuse a sample whose `seal_parts` do not give its `stored_seal`."""
    if not (_intact(parts, record) or _intact_with_one_zero(plan, record)):
        raise SampleError(
            f"`{verb}` needs the whole frame as it was drawn, but rows were dropped or repeated, "
            "or their ids, `pi`, `selected` or weights were edited. Keep every row, the unselected "
            "ones too: bring labels in with `attach`, and estimate for a part of the frame with "
            "`where=` or `by=` instead of `filter`."
        )


def check_seal(plan: pl.LazyFrame, record: Record, verb: str) -> None:
    """Verify a sample in a pass of its own."""
    verify(plan, _parts(plan, record), record, verb)


def reseal(rows: pl.LazyFrame, record: Record) -> pl.LazyFrame:
    """Give a changed sample, which has `ROW_KEY`, its new seal and record."""
    total = total_of(rows.select(seal_parts(record)).collect(), record)
    return rows.with_columns(seal_column(total, record), record.column())


def _parts(plan: pl.LazyFrame, record: Record) -> pl.DataFrame:
    return with_row_key(plan, record).select(*seal_parts(record), stored_seal()).collect()


def _intact(parts: pl.DataFrame, record: Record) -> bool:
    stored = parts["__seal"].max()
    return isinstance(stored, int) and stored // _HALF == _checksum(total_of(parts, record))


def _intact_with_one_zero(plan: pl.LazyFrame, record: Record) -> bool:
    """Format 1 also allows a seal in which an id of -0.0 counts as 0.0."""
    schema = plan.collect_schema()
    floats = [pl.col(name) for name in record.id if schema[name].is_float()]
    if not floats:
        return False
    merged = plan.with_columns(pl.when(id == 0).then(id.abs()).otherwise(id) for id in floats)
    return _intact(_parts(merged, record), record)


def _keys_times(name: str) -> pl.Expr:
    bits = pl.col(name).cast(pl.Float64).reinterpret(dtype=pl.UInt64)
    leading = (bits + u64(_ROUNDING)) // u64(_HALF)
    return (pl.col(ROW_KEY) * (leading | u64(1))).sum()


def _flags(record: Record) -> list[str]:
    return [SELECTED, SCORED] if record.two_phase else [SELECTED]


def _flagged_keys(flag: str) -> pl.Expr:
    times = pl.col(flag).cast(pl.UInt64).fill_null(2)  # a null is an edit too
    return (pl.col(ROW_KEY) * times).sum().alias(f"__{flag}_part")


def _checksum(total: int) -> int:
    return total % 2**64 // _HALF
