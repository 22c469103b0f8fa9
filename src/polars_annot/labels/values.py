"""Typed-in text as labels: Booleans, numbers or classes."""

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.core.vectors import TEXT
from polars_annot.labels.choices import Choice
from polars_annot.labels.parts import SOURCE, cite
from polars_annot.labels.tools import unwrap

DECIMAL_POINT = "__decimal_point"
# A spreadsheet saves its Booleans in the language of its menus.
_WORDS = dict.fromkeys(["yes", "y", "true", "wahr", "vrai", "verdadero"], True)
_WORDS |= dict.fromkeys(["no", "n", "false", "falsch", "faux", "falso"], False)
_FLAGS = _WORDS | {"1": True, "1.0": True, "0": False, "0.0": False}
_ABSENT = ["na", "n/a", "#n/a", "nan", "null"]
_NUMBER_LIKE = r"^[^\p{L}]*\d[^\p{L}]*(e[+-]?\d+)?$"


def tidy(text: pl.Expr) -> pl.Expr:
    """Text without stray spaces, and null where nothing is left."""
    clean = text.cast(pl.String).str.replace_all(r"[\s\u200b\ufeff]+", " ").str.strip_chars()
    clean = clean.str.replace(r"^'([=+\-@])", "$1")  # as `write_sheet` guards it in a CSV file
    return pl.when(clean != "").then(unwrap(clean))


def folded(text: pl.Expr) -> pl.Expr:
    """What all spellings of a class have in common."""
    plain = tidy(text).str.normalize("NFKC").str.to_lowercase()
    return plain.str.replace(r"(\p{L})\.$", "$1")


def respelled(values: pl.Series, known: pl.Series) -> pl.Series:
    """Text `values`, with the spelling that `known` has for the same class."""
    spellings = known.cast(pl.String).drop_nulls().unique().to_frame("known")
    text = pl.col(values.name).cast(pl.String)
    exact = text.is_in(spellings["known"].implode())
    spellings = spellings.with_columns(plain=folded(pl.col("known"))).unique("plain", keep="none")
    usual = folded(text).replace_strict(spellings["plain"], spellings["known"], default=text)
    return values.to_frame().select(pl.when(exact).then(text).otherwise(usual)).to_series()


def parse(
    rows: pl.DataFrame,
    name: str,
    choices: list[Choice] | None,
    held: pl.DataType | None,
    decimal_comma: bool | None,
) -> pl.Series:
    """Read a column of text as the kind of label that `choices`, the frame or the text shows.

    Args:
        rows: The answers, with their sources.
        name: The label.
        choices: The allowed labels, if they are known.
        held: The dtype of the labels that the frame already holds, if any.
        decimal_comma: The user's word on "1,234".
    """
    if not choices and rows[name].is_null().all():
        return pl.Series(name, [None] * rows.height, pl.Null)
    text = folded(pl.col(name))
    _refuse(
        rows.filter(text.str.contains(r'^(\[\s*[\[{"\d]|\{\s*")')),
        name,
        "must be one value a cell",
        "Use one label column for each question.",
    )
    kind = _kind(rows.select(text).to_series().drop_nulls(), choices, held)
    if kind == "class":
        return _classes(rows, name, choices)
    if kind == "flag":
        values = rows.select(text.replace_strict(_FLAGS, default=None)).to_series()
    else:
        values = _numbers(rows, name, decimal_comma)
    _refuse(
        rows.filter(values.is_null() & ~text.is_in(_ABSENT)),
        name,
        "must be yes or no" if kind == "flag" else "must be a number",
        "Correct or empty those cells. If they are classes of their own, list every class in "
        "`choices`.",
    )
    if choices and kind == "number":
        require_among(rows, values, choices)
    return values


def require_among(rows: pl.DataFrame, values: pl.Series, choices: list[Choice]) -> None:
    """Refuse numbers or Booleans that are not among `choices`."""
    allowed = [float(choice) for choice in choices]
    _refuse_outside(rows.filter(~values.cast(pl.Float64).is_in(allowed)), values.name, choices)


def _kind(cells: pl.Series, choices: list[Choice] | None, held: pl.DataType | None) -> str:
    if isinstance(held, TEXT):
        return "class"
    if choices:
        if not isinstance(choices[0], str | bool):
            return "number"
        meanings = [_WORDS.get(str(choice).strip().lower()) for choice in choices]
        return "flag" if meanings in ([True, False], [False, True]) else "class"
    if held == pl.Boolean:
        return "flag"
    cells = cells.filter(~cells.is_in(_ABSENT))
    words, flags = cells.is_in(list(_WORDS)).sum(), cells.is_in(list(_FLAGS)).sum()
    numbers = cells.str.contains(_NUMBER_LIKE).sum()
    # Half is enough: a slip among yes and no must be reported, not make them all classes.
    if words and 2 * flags >= len(cells) and flags > numbers:
        return "flag"
    return "number" if held is not None or (numbers and 2 * numbers >= len(cells)) else "class"


def _classes(rows: pl.DataFrame, name: str, choices: list[Choice] | None) -> pl.Series:
    text = pl.col(name)
    if not choices:
        # The commonest spelling stands for the others.
        same = folded(text)
        if rows.select(same.is_in(list(_WORDS)).all()).item():
            same = same.replace_strict(_WORDS, default=None)
        commonest = tidy(text).str.normalize("NFC").mode().max().over(same)
        return rows.select(commonest).to_series()
    classes = pl.Series([str(choice) for choice in choices])
    values = respelled(rows[name], classes).cast(pl.Enum(classes), strict=False)
    _refuse_outside(rows.filter(values.is_null() & text.is_not_null()), name, choices)
    return values


def _numbers(rows: pl.DataFrame, name: str, decimal_comma: bool | None) -> pl.Series:
    text = folded(pl.col(name)).str.replace("\u2212", "-")
    point, comma = _reading(text, ".", ","), _reading(text, ",", ".")
    if decimal_comma is None:
        # "1,234" reads both ways. A cell of the same source that reads only one way settles it.
        points = (point.is_not_null() & comma.is_null()).any().over(SOURCE)
        commas = (comma.is_not_null() & point.is_null()).any().over(SOURCE)
        usual = pl.col(DECIMAL_POINT) & ~commas & ~text.str.contains(",")
        _refuse(
            rows.filter((point != comma) & (points == commas) & ~usual),
            name,
            "could have a decimal mark or a thousands separator",
            "Pass `decimal_comma=True` or `decimal_comma=False`.",
        )
        value = pl.when(commas).then(comma.fill_null(point)).otherwise(point.fill_null(comma))
    else:
        value = comma if decimal_comma else point
    values = rows.select(value.alias(name)).to_series()
    whole = ((values == values.round()) & (values.abs() < 2**53)).all()
    return values.cast(pl.Int64) if whole else values


def _reading(text: pl.Expr, mark: str, separator: str) -> pl.Expr:
    """The number that the text is with this decimal mark, or null."""
    digits = rf"(\d*|[1-9]\d{{0,2}}([{separator} '\u2019]\d{{3}})+)"
    fits = text.str.contains(rf"^[+-]?{digits}([{mark}]\d*)?(e[+-]?\d+)?( ?%)?$")
    plain = text.str.replace_all(rf"[{separator} '\u2019%]", "").str.replace(",", ".")
    number = plain.cast(pl.Float64, strict=False)
    return pl.when(fits).then(pl.when(text.str.ends_with("%")).then(number / 100).otherwise(number))


def _refuse_outside(rows: pl.DataFrame, name: str, choices: list[Choice]) -> None:
    remedy = "Correct or empty those cells, or pass `choices` with every allowed label."
    _refuse(rows, name, f"must be one of {choices}", remedy)


def _refuse(rows: pl.DataFrame, name: str, problem: str, remedy: str) -> None:
    if rows.height:
        raise DataError(f"Label {name!r} {problem}: {cite(rows, name)}. {remedy}")
