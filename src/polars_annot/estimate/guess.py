"""A prediction of the labels, on the frame and on the sampled rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import clamp
from polars_annot.estimate.sample import Sample


@dataclass(frozen=True)
class Guess:
    """A prediction of each label on every row of the frame.

    Attributes:
        expressions: The prediction, one a label.
        fitted: Their values on the sampled rows.
        unseen: What stands in for those: predictions made without the row's own label.
        doubt: For each label, how far it may be off on rows unlike any that was sampled.
        lucky: The part of `unseen` that rests on one other unit. A variance does not count on it.
    """

    expressions: list[pl.Expr]
    fitted: Floats
    unseen: Floats
    doubt: Sequence[pl.Expr] = ()
    lucky: Floats | None = None

    @classmethod
    def fixed(cls, sample: Sample, expressions: list[pl.Expr]) -> Guess:
        """A prediction that owes nothing to the labels."""
        values = sample.evaluate(expressions)
        return cls(expressions, values, values)

    def plus(self, other: Guess) -> Guess:
        """The sum, label by label."""
        sums = [a + b for a, b in zip(self.expressions, other.expressions, strict=True)]
        fitted, unseen = self.fitted + other.fitted, self.unseen + other.unseen
        return replace(self, expressions=sums, fitted=fitted, unseen=unseen)

    def scaled(self, centre: Floats, scale: Floats) -> Guess:
        """Less `centre` and over `scale`, which have one row a label."""
        parts = zip(self.expressions, centre[:, 0], scale[:, 0], strict=True)
        expressions = [(value - middle) / size for value, middle, size in parts]
        return Guess(expressions, (self.fitted - centre) / scale, (self.unseen - centre) / scale)

    def within(self, low: Floats, high: Floats) -> Guess:
        """Clipped to limits, which have one row a label."""
        parts = zip(self.expressions, low[:, 0], high[:, 0], strict=True)
        expressions = [clamp(value, float(least), float(most)) for value, least, most in parts]
        return Guess(expressions, np.clip(self.fitted, low, high), np.clip(self.unseen, low, high))
