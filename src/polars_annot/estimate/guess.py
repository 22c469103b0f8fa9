"""A prediction of the labels, on the frame and on the sampled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Floats
from polars_annot.core.columns import clamp
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.values import Values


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

    def within(self, values: Values) -> Guess:
        """Clipped to what each row's label is taken to reach."""
        shares: Sequence[pl.Expr | float] = values.shares or [1.0] * len(self.expressions)
        ends = zip(shares, values.low[:, 0].tolist(), values.high[:, 0].tolist(), strict=True)
        limits = [(share * low, share * high) for share, low, high in ends]
        expressions = [clamp(e, *own) for e, own in zip(self.expressions, limits, strict=True)]
        return Guess(expressions, values.clipped(self.fitted), values.clipped(self.unseen))
