"""Checks of plain arguments, made at the call."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from polars_annot.core.errors import ArgumentError


def whole(name: str, value: object, *, least: int = 1) -> int:
    """Return `value` as an int of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ArgumentError(f"`{name}` must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def number(
    name: str, value: object, *, low: float = 0.0, high: float = math.inf, ends: str = "()"
) -> float:
    """Return `value` as a finite float between `low` and `high`; `ends` is e.g. "(]"."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        result = float(value)
        above = result > low or (ends[0] == "[" and result == low)
        below = result < high or (ends[1] == "]" and result == high)
        if above and below:
            return result
    raise ArgumentError(
        f"`{name}` must be a finite number in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}."
    )


def flag(name: str, value: object) -> bool:
    """Return `value` if it is True or False."""
    if value not in (True, False):
        raise ArgumentError(f"`{name}` must be True or False, got {value!r}.")
    return bool(value)


def one_of(name: str, value: str, options: Collection[str]) -> str:
    """Return `value` if it is among `options`."""
    if not isinstance(value, str) or value not in options:
        raise ArgumentError(
            f"`{name}` must be one of {', '.join(map(repr, options))}, got {value!r}."
        )
    return value
