"""Labels as numbers, and what is known of their range."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import real
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.record import PI
from polars_annot.core.vectors import TEXT, indicator, levels_of
from polars_annot.estimate.growth import departures, growth_with
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.tails import Tails, of_groups

# With this many labels, a mean is taken to lie within the range of those seen.
_ENOUGH_TO_SHOW_RANGE = 30
# Fewer labels than this may all lie between 0 and 1 by chance.
_ENOUGH_FOR_PROPORTIONS = 5


@dataclass(frozen=True)
class Values:
    """One row a label column or a class. Arrays have one column unless said otherwise.

    Attributes:
        matrix: One column a sampled row; NaN where the label is missing.
        low, high: How far an unseen label is taken to reach.
        least, most: What no label can pass; infinite where that is unknown.
        gap: Half the smallest difference between two labels. A larger miss is a disagreement.
        tail: By what share of the range a heavy tail puts the next extreme past those seen.
        side: 1 if that is above them, and -1 if below.
        own_tail: The same as `tail` with one column a group, or one for them all.
        names: `label`, and `class` for a categorical one.
        n_parts: If rows add up to one (classes, soft labels), how many in a run do; else 0.
        scale: Where labels grow with `pi`, each sampled row's share of `low` and `high`.
        shares: Then also that share as an expression, for each label.
    """

    matrix: Floats
    low: Floats
    high: Floats
    least: Floats
    most: Floats
    gap: Floats
    tail: Floats
    side: Floats
    own_tail: Floats
    names: pl.DataFrame
    n_parts: int = 0
    scale: Floats | None = None
    shares: Sequence[pl.Expr] = ()

    @classmethod
    def of(cls, sample: Sample, columns: Sequence[str], *, ranks: bool = False) -> Values:
        """Read label columns. Categorical ones give an indicator for each class of any.

        With `ranks` only the labels' order will count, so worst cases need no range.
        """
        names = pl.DataFrame({"label": columns})
        if isinstance(sample.rows.schema[columns[0]], TEXT):
            classes = _classes(sample, columns)
            names = names.join(classes, how="cross", maintain_order="left_right")
            matrix = sample.evaluate([indicator(*pair) for pair in names.rows()])
            found = cls.indicators(np.where(sample.known, matrix, np.nan), names)
            return replace(found, n_parts=classes.height)
        seen = matrix = sample.rows.select(real(name) for name in columns).to_numpy().T
        if not sample.known.all():
            seen, matrix = matrix[:, sample.known], np.where(sample.known, matrix, np.nan)
        soft = len(columns) > 1 and _sum_to_one(seen)
        figures = [
            _describe(values, name, sample, soft=soft)
            for values, name in zip(seen, columns, strict=True)
        ]
        ranges, tails, scales = zip(*figures, strict=True)
        low, high, least, most, gap, tail, side = np.array(ranges).T[:, :, None]
        own_tail = np.array(np.broadcast_arrays(*tails))
        scale, shares = None, []
        if any(own is not None for own in scales):
            shares = [pl.lit(1.0) if own is None else own for own in scales]
            scale = sample.evaluate(shares)
        gaps = sample.request.missing == "bounds" and not sample.known[sample.group >= 0].all()
        if gaps and not ranks and np.isinf(most).any():
            raise DataError(
                f"missing='bounds' needs the range of {list(columns)}: pass "
                "`label_range=(least, greatest)`."
            )
        n_parts = len(columns) * soft
        return cls(
            matrix, low, high, least, most, gap, tail, side, own_tail, names, n_parts, scale, shares
        )

    @classmethod
    def indicators(cls, matrix: Floats, names: pl.DataFrame) -> Values:
        """Labels that are 0 or 1."""
        zeros, ones = np.zeros((len(matrix), 1)), np.ones((len(matrix), 1))
        return cls(matrix, zeros, ones, zeros, ones, ones / 2, zeros, ones, zeros, names)

    def clipped(self, numbers: Floats) -> Floats:
        """Numbers by label and sampled row, within what that row's label is taken to reach."""
        scale = 1.0 if self.scale is None else self.scale
        return np.clip(numbers, self.low * scale, self.high * scale)

    def mean_limits(self) -> tuple[Floats, Floats]:
        """What a mean of these labels cannot pass."""
        if np.count_nonzero(~np.isnan(self.matrix[0])) < _ENOUGH_TO_SHOW_RANGE:
            return self.least, self.most
        if self.scale is not None:  # rows with less chance than any drawn have smaller labels
            return np.minimum(self.low, 0), np.maximum(self.high, 0)
        past = self.side * self.tail * (self.high - self.low)
        low, high = self.low + past.clip(max=0), self.high + past.clip(min=0)
        return np.maximum(low, self.least), np.minimum(high, self.most)


def _classes(sample: Sample, columns: Sequence[str]) -> pl.DataFrame:
    """The classes that were seen, or all of an Enum's."""
    dtypes = [sample.rows.schema[name] for name in columns]
    listed = [dtype.categories for dtype in dtypes if isinstance(dtype, pl.Enum)]
    seen = [sample.rows[name].drop_nulls().cast(pl.String) for name in columns]
    every = pl.concat([*listed, *seen]).alias(columns[0]).to_frame()
    classes = levels_of(plan_of(every), "label", columns[0])
    if not classes:
        raise DataError(f"No selected row has a value for {columns[0]!r}. Attach the labels first.")
    return pl.DataFrame({"class": classes})


def _sum_to_one(seen: Floats) -> bool:
    return bool((seen >= 0).all() and np.allclose(seen.sum(axis=0), 1.0))


def _describe(
    labels: Floats, name: str, sample: Sample, *, soft: bool
) -> tuple[tuple[float, ...], Floats, pl.Expr | None]:
    """One label's figures from `low` to `side`, its `own_tail`, and a row's share of its range."""
    seen = np.sort(labels)
    low, high = (float(seen[0]), float(seen[-1])) if len(seen) else (0.0, 0.0)
    if not math.isfinite(high - low):
        raise DataError(
            f"The label {name!r} has infinite values. Correct them or set them to null."
        )
    stated = sample.request.label_range
    if stated is not None and len(seen) and (low < stated[0] or high > stated[1]):
        raise DataError(
            f"The label {name!r} runs from {low:g} to {high:g}, outside `label_range` {stated}. "
            "Correct the labels or widen the range."
        )
    # Small positive numbers alone could be on any scale. These look like proportions.
    shown = len(seen) or sample.rows.schema[name] == pl.Boolean
    fills = high in (0, 1) or (high > 0.5 and len(seen) >= _ENOUGH_FOR_PROPORTIONS)
    if stated is None and shown and low >= 0 and high <= 1 and (soft or fills):
        stated = (0.0, 1.0)
    least, most = stated or (0.0 if low >= 0 else -math.inf, math.inf)
    if stated is not None:
        low, high = stated
    elif low == high:
        low, high = sorted([0.0, 2 * low])
    steps = np.diff(np.unique(seen[:: len(seen) // 4096 + 1]))
    gap = max(steps.min() / 2 if len(steps) else (high - low) / 2, 1e-3 * (high - low))
    # A worst case, and a stated or evident range, hold whatever the row's chance.
    free = math.isinf(most) and sample.request.missing != "bounds"
    pi = sample.rows[PI].to_numpy()
    power = growth_with(labels, pi, sample.known) if free else 0.0
    if not power:
        if not len(seen) or seen[-1] == seen[np.searchsorted(seen[:-1], seen[0], "right")]:
            # Two values have no tail.
            return (low, high, least, most, gap, 0.0, 1.0), np.zeros(1), None
        whole = Tails.of(seen, least, most)
        tail: Floats = whole.overhang / whole.span
        own = tail
        if sample.request.domain:
            group = sample.group[sample.known]
            own = of_groups(labels, seen, whole, group, sample.n_groups, (least, most))
        return (low, high, least, most, gap, tail[0], whole.side[0]), own, None
    # The largest label over the power of its chance sets the range of each row left to chance.
    size, random = pi**power, pi < 1
    relative = np.sort((labels / size[sample.known])[random[sample.known]])
    factor = max(relative[0] / low if low < 0 else 0, relative[-1] / high if high > 0 else 0)
    tail = Tails.of(relative, least, most).overhang / ((high - low) * factor)
    ratio, further = departures((labels / pi[sample.known])[random[sample.known]])
    factor, tail = max(factor, ratio / max(-low, high)), np.maximum(tail, further)
    share = (
        pl.when(pl.col(PI) < 1).then((pl.col(PI) ** power * factor).clip(0.0, 1.0)).otherwise(1.0)
    )
    return (low, high, least, most, gap, tail[0], 1.0), tail, share
