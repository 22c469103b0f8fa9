"""`annot_key`: a row's key as text that a spreadsheet leaves alone.

It is "k", four characters that stand for the draw's seed and id columns, a hyphen, and the row
key in base 36. A top-up changes none of these, so the sheets of every wave stay valid.
"""

import string

import polars as pl

from polars_annot.core.random import salt, u64
from polars_annot.core.record import Record

SHEET_KEY = "annot_key"
_DIGITS = string.digits + string.ascii_lowercase
_BASE = len(_DIGITS)
_TAG_WIDTH, _KEY_WIDTH = 4, 13
_SHAPE = rf"^k([0-9a-z]{{{_TAG_WIDTH}}})-([0-9a-z]{{{_KEY_WIDTH}}})$"


def draw_tag(record: Record) -> int:
    """The number that every key of this draw carries."""
    return int(salt(record.seed, "/".join(["sheet", *record.id])) % _BASE**_TAG_WIDTH)


def key_text(row_key: pl.Expr, record: Record) -> pl.Expr:
    """The `annot_key` column."""
    tag = _digits(u64(draw_tag(record)), _TAG_WIDTH)
    return pl.format("k{}-{}", tag, _digits(row_key, _KEY_WIDTH)).alias(SHEET_KEY)


def key_parts(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The draw's tag and the row key, which are null where the text is no key."""
    clean = text.cast(pl.String).str.strip_chars().str.to_lowercase()
    tag, row_key = (
        clean.str.extract(_SHAPE, group).str.to_integer(base=_BASE, dtype=pl.UInt64, strict=False)
        for group in (1, 2)
    )
    return tag, row_key


def _digits(number: pl.Expr, width: int) -> pl.Expr:
    places = (number // u64(_BASE**power) % u64(_BASE) for power in reversed(range(width)))
    return pl.concat_str(place.replace_strict(dict(enumerate(_DIGITS))) for place in places)
