"""The bins, and arguments that give a number for each."""

from collections.abc import Collection, Hashable, Mapping
from numbers import Real
from typing import Any

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.errors import ArgumentError
from polars_annot.core.guards import show

# One number for all bins, one for each in their order, or a mapping from bin to number.
type PerBin = float | Collection[float] | Mapping[Any, float]


def require_numbers(name: str, value: object, **limits: Any) -> None:
    """Check a `PerBin` argument as far as one can without the bins; `limits` are `number`'s."""
    for item in _items(value):
        number(name, item, **limits)


def per_bin(name: str, value: PerBin, bins: pl.Series, **limits: Any) -> list[float]:
    """One checked number for each bin."""
    if isinstance(value, Real):
        return [number(name, value, **limits)] * len(bins)
    if isinstance(value, Mapping):
        require_same_bins(name, list(value), bins)
        value = [value[bin] for bin in bins]
    numbers = [number(name, item, **limits) for item in _items(value)]
    if len(numbers) != len(bins):
        raise ArgumentError(
            f"`{name}` has {len(numbers)} value(s) for {len(bins)} bins ({show(bins.to_frame())}). "
            "Give one number, one for each bin in that order, or a dict by bin."
        )
    return numbers


def require_same_bins(name: str, given: Collection[Hashable], bins: pl.Series) -> None:
    """Refuse an argument that does not name each bin exactly once."""
    wanted, named = set(bins), set(given)
    missing, unknown = [bin for bin in bins if bin not in named], list(named - wanted)
    if missing or unknown or len(given) != len(bins):
        raise ArgumentError(
            f"`{name}` must name each of the {len(bins)} bins once, but it has {len(given)} names. "
            f"Missing: {missing[:5]}. Not a bin: {sorted(unknown, key=str)[:5]}."
        )


def _items(value: object) -> Collection[object]:
    if isinstance(value, Mapping):
        return value.values()
    return value if isinstance(value, Collection) and not isinstance(value, str) else [value]
