"""Proxy columns as numbers on one scale, whatever their nulls and stray values."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import Flags, Floats, Ints, np
from polars_annot.core.columns import clamp
from polars_annot.core.vectors import TEXT, fields_of, indicator
from polars_annot.estimate.sample import Sample

_MOST_LEVELS = 100
# An indicator keeps its own scale times this, so the effect of a rare level is shrunk the most.
_INDICATOR = 2.0


@dataclass(frozen=True)
class End:
    """The way from a proxy's median among the sampled rows to its least or its greatest value.

    Attributes:
        distance: How far along a row lies: 0 at the median and 1 at the end.
        seen: That, for the sampled rows.
        change: How much each feature changes on the way.
    """

    distance: pl.Expr
    seen: Floats
    change: Floats


@dataclass(frozen=True)
class Features:
    """The numbers that proxies stand for: each is `(expression - centre) / scale`.

    Attributes:
        numbers: The expressions that come from numeric proxies.
        levels: For each categorical proxy, the values that have an indicator. They come last.
        sources: For each numeric proxy, its expression, its sampled values and its places in
            `numbers`.
        matrix: One row a feature and one column a sampled row.
    """

    numbers: list[pl.Expr]
    levels: dict[str, list[str | None]]
    sources: list[tuple[pl.Expr, Floats, slice]]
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
                levels[proxy] = _levels(sample, proxy)
            elif isinstance(dtype, pl.Struct):
                raw += fields_of(proxy, dtype).values()
            else:
                raw.append(pl.col(proxy).cast(pl.Float64))
        seen = sample.evaluate(raw) if raw else ()
        numbers: list[pl.Expr] = []
        sources = []
        for value, own in zip(raw, seen, strict=True):
            if parts := _tamed(value, own):
                sources.append((value, own, slice(len(numbers), len(numbers) + len(parts))))
                numbers += parts
        every = [*numbers, *_indicators(levels)]
        matrix = sample.evaluate(every) if every else np.empty((0, sample.rows.height))
        centre, scale = matrix.mean(axis=1), matrix.std(axis=1)
        scale[len(numbers) :] = 1 / _INDICATOR
        scale[scale == 0] = 1.0
        matrix = (matrix - centre[:, None]) / scale[:, None]
        return cls(numbers, levels, sources, centre, scale, matrix)

    def each(self) -> list[pl.Expr]:
        """Every feature as an expression."""
        parts = zip(
            [*self.numbers, *_indicators(self.levels)], self.centre, self.scale, strict=True
        )
        return [(value - centre) / scale for value, centre, scale in parts]

    def without_pairs(self, unit: Ints, known: Flags) -> Floats | None:
        """`matrix` without the levels that just two labelled units have, if there are any.

        Each of the two predicts the other, but as many such levels were missed as were seen
        twice (Good 1953), and no residual shows those.
        """
        matrix = None
        for place in range(len(self.numbers), len(self.matrix)):
            absent = -self.centre[place] / self.scale[place]
            if len(np.unique(unit[known & (self.matrix[place] > absent + 1)])) == 2:
                matrix = self.matrix.copy() if matrix is None else matrix
                matrix[place] = absent
        return matrix

    def ends(self) -> list[End]:
        """Both ends of each numeric proxy."""
        found = []
        for value, seen, places in self.sources:
            rows = np.flatnonzero(np.isfinite(seen))
            least, middle, most = rows[np.argsort(seen[rows])[[0, (len(rows) - 1) // 2, -1]]]
            for end in (least, most):
                if length := float(seen[end] - seen[middle]):
                    change = np.zeros(len(self.matrix))
                    change[places] = self.matrix[places, end] - self.matrix[places, middle]
                    distance = (value - float(seen[middle])) / length
                    own = (seen - seen[middle]) / length
                    found.append(End(distance.fill_nan(0.0).fill_null(0.0), own, change))
        return found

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


def _levels(sample: Sample, name: str) -> list[str | None]:
    """The values in the sample. Of too many, those that are common in the frame.

    The sample's own counts would favour each row's level, and so bias the cross-fitting.
    """
    level = pl.col(name).cast(pl.String).alias("level")
    seen = sample.rows.select(level.unique().sort())
    if seen.height > _MOST_LEVELS:
        counts = sample.frame.group_by(level).agg(count=pl.len())
        common = counts.top_k(_MOST_LEVELS, by=["count", "level"]).collect()
        seen = seen.join(common, on="level", how="semi", nulls_equal=True, maintain_order="left")
    return seen.to_series().to_list()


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
