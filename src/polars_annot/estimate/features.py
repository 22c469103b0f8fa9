"""Proxy columns as numbers on one scale, whatever their nulls and stray values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import clamp
from polars_annot.core.vectors import TEXT, fields_of, indicator
from polars_annot.estimate.sample import Sample

_MOST_LEVELS = 100
# An indicator keeps its own scale times this, so the effect of a rare level is shrunk the most.
_INDICATOR = 2.0


@dataclass(frozen=True)
class Features:
    """The numbers that proxies stand for: each is `(expression - centre) / scale`.

    Attributes:
        numbers: The expressions that come from numeric proxies.
        levels: For each categorical proxy, the values that have an indicator. They come last.
        matrix: One row a feature and one column a sampled row.
    """

    numbers: list[pl.Expr]
    levels: dict[str, list[str | None]]
    centre: Floats
    scale: Floats
    matrix: Floats

    @classmethod
    def of(cls, sample: Sample, proxies: Sequence[str]) -> Features:
        """Choose the features from what the sampled rows show."""
        raw: list[pl.Expr] = []
        levels: dict[str, list[str | None]] = {}
        for proxy in proxies:
            if isinstance(dtype := sample.rows.schema[proxy], TEXT):
                levels[proxy] = _common_levels(sample.rows[proxy])
            elif isinstance(dtype, pl.Struct):
                raw += fields_of(proxy, dtype).values()
            else:
                raw.append(pl.col(proxy).cast(pl.Float64))
        seen = sample.evaluate(raw) if raw else ()
        numbers = [part for pair in zip(raw, seen, strict=True) for part in _tamed(*pair)]
        every = [*numbers, *_indicators(levels)]
        matrix = sample.evaluate(every) if every else np.empty((0, sample.rows.height))
        centre, scale = matrix.mean(axis=1), matrix.std(axis=1)
        scale[len(numbers) :] = 1 / _INDICATOR
        scale[scale == 0] = 1.0
        return cls(numbers, levels, centre, scale, (matrix - centre[:, None]) / scale[:, None])

    def each(self) -> list[pl.Expr]:
        """Every feature as an expression."""
        parts = zip(
            [*self.numbers, *_indicators(self.levels)], self.centre, self.scale, strict=True
        )
        return [(value - centre) / scale for value, centre, scale in parts]

    def linear(self, intercept: float, slopes: Floats) -> pl.Expr:
        """`intercept + slopes . features`, with one lookup for each categorical proxy."""
        slopes = slopes / self.scale
        result = pl.lit(float(intercept - slopes @ self.centre))
        effects = iter(slopes.tolist())
        for number in self.numbers:
            result = result + number * next(effects)
        for name, levels in self.levels.items():
            table = {level: next(effects) for level in levels}
            text = pl.col(name).cast(pl.String)
            result = result + text.replace_strict(table, default=0.0, return_dtype=pl.Float64)
        return result


def _indicators(levels: dict[str, list[str | None]]) -> list[pl.Expr]:
    return [indicator(name, level) for name, values in levels.items() for level in values]


def _common_levels(column: pl.Series) -> list[str | None]:
    """A level seen once teaches nothing that could be checked."""
    counts = column.cast(pl.String).alias("level").value_counts().filter(pl.col("count") > 1)
    common = counts.sort("count", "level", descending=[True, False]).head(_MOST_LEVELS)
    return common["level"].to_list()


def _tamed(value: pl.Expr, seen: Floats) -> list[pl.Expr]:
    """The bulk of a numeric proxy; and its far tails and its absence, if the sample has those.

    The tails get slopes of their own, so a code such as -999 cannot flatten the bulk's.
    """
    finite = np.sort(seen[np.isfinite(seen)])
    if not len(finite):
        return []
    least, most = float(finite[0]), float(finite[-1])
    lower, middle, upper = (float(finite[int(q * (len(finite) - 1))]) for q in (0.2, 0.5, 0.8))
    reach = 4 * (upper - lower) or np.inf
    low, high = max(least, lower - reach), min(most, upper + reach)
    present = value.fill_nan(middle).fill_null(middle)
    parts = [clamp(present, low, high)] if low < high else []
    parts += [clamp(present, a, b) / (b - a) for a, b in ((least, low), (high, most)) if a < b]
    if np.isnan(seen).any():
        parts.append(value.is_nan().fill_null(True).cast(pl.Float64))
    return parts
