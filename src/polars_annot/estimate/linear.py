"""Estimates in linear form: what each sampled row adds to their error."""

from dataclasses import dataclass, replace
from typing import Any

from polars_annot.core.arrays import Flags, Floats, Ints, np
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.grouping import Grouping, divide

BY_ENTRY = ("error", "process", "miss", "to_low", "to_high", "step")
_BY_GROUP = ("estimate", "unseen", "beyond", "tail", "bias", "doubt")
SIZES = ("step", "unseen", "beyond", "tail", "bias", "doubt")


@dataclass(frozen=True)
class Linear:
    """One row an output. `estimate`, and `unseen` to `doubt`, are by group; the rest by entry.

    Attributes:
        error: The weighted residual, whose sum has the estimate's design variance.
        process: The same for the label alone, without a proxy.
        miss: `error`, about its mean in the group.
        to_low, to_high: The change in the estimate if the label went to an end of its range.
        step: The least `miss` that counts as a disagreement.
        unseen: How much of the target lies on rows without a label.
        beyond: How far rows that outweigh all the sampled ones could move it.
        tail: How far it would move if each label went as far past its range as an unseen one may.
        bias: A bound on the bias from trimmed weights.
        doubt: What rows of the frame that are unlike any in the sample may add to the error.
        leverage: How much of its own residual the entry's fit hides; None where nothing is fitted.
        skewed: False where the estimate's scale, such as a logit, already evens out the skew.
        outside: Process variance that comes from elsewhere than the frame's rows, by group.
    """

    cells: Cells
    estimate: Floats
    error: Floats
    process: Floats
    miss: Floats
    to_low: Floats
    to_high: Floats
    step: Floats
    unseen: Floats
    beyond: Floats
    tail: Floats
    bias: Floats
    doubt: Floats
    leverage: Floats | None = None
    skewed: bool = True
    outside: Floats | None = None

    def times(self, factor: Floats | float) -> Linear:
        """Scale by a number, or by one for each output and group."""
        by_group = np.broadcast_to(factor, self.estimate.shape)
        by_entry = self.cells.groups.spread(by_group)
        changes: dict[str, Any] = {name: getattr(self, name) * by_entry for name in BY_ENTRY}
        changes |= {name: getattr(self, name) * by_group for name in _BY_GROUP}
        if self.outside is not None:
            changes["outside"] = self.outside * by_group**2
        return replace(self, **changes | {name: abs(changes[name]) for name in SIZES})

    def plus(self, other: Linear) -> Linear:
        """Add another function of the same label."""
        sums = {name: getattr(self, name) + getattr(other, name) for name in BY_ENTRY + _BY_GROUP}
        sums["step"] = np.maximum(self.step, other.step)
        return replace(self, **sums)

    def plus_another(self, other: Linear) -> Linear:
        """Add a function of another label, which can go to either end on its own."""
        return self.oriented().plus(other.oriented())

    def oriented(self) -> Linear:
        """With `to_low` the change downwards and `to_high` the change upwards."""
        ends = self.to_low, self.to_high
        if not (ends[0] > ends[1]).any():
            return self
        return replace(self, to_low=np.minimum(*ends), to_high=np.maximum(*ends))

    def take(self, outputs: Ints | list[int]) -> Linear:
        """Some of the outputs, in this order."""
        return replace(
            self, **{name: getattr(self, name)[outputs] for name in BY_ENTRY + _BY_GROUP}
        )

    def within(self, kept: Flags) -> Linear:
        """Some of the groups."""
        cells, inside = self.cells, np.flatnonzero(kept[self.cells.groups.codes])
        places = np.flatnonzero(kept)
        groups = Grouping((np.cumsum(kept) - 1)[cells.groups.codes[inside]], len(places))
        changes: dict[str, Any] = {"cells": Cells(cells.units, cells.row[inside], groups)}
        for names, columns in ((*BY_ENTRY, "leverage"), inside), ((*_BY_GROUP, "outside"), places):
            parts = {name: getattr(self, name) for name in names}
            changes |= {name: part[:, columns] for name, part in parts.items() if part is not None}
        return replace(self, **changes)

    def over(self, other: Linear, *, same_label: bool) -> Linear:
        """The linearised ratio. It is NaN where the denominator is zero."""
        ratio = divide(self.estimate, other.estimate)
        scaled = other.times(-ratio)
        gap = self.plus(scaled) if same_label else self.plus_another(scaled)
        result = gap.times(divide(np.ones(1), other.estimate))
        return replace(result, estimate=np.where(other.estimate != 0, ratio, np.nan))

    def share_of(self, size: Linear) -> Linear:
        """The ratio to a total that no label enters: a mean over the rows that it counts."""
        weight, groups = abs(self.to_high - self.to_low), self.cells.groups
        leverage = divide(weight, groups.spread(groups.sum(weight)))
        return replace(self.over(size, same_label=True), leverage=leverage)
