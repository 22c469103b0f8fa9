"""Recognise statistics that are functions of sums and counts, and so of cluster totals."""

from collections.abc import Callable, Sequence
from itertools import permutations

import polars as pl

from polars_annot.core.columns import is_number

# The operations that may join totals.
_UNARY: list[Callable[..., pl.Expr]] = [
    pl.Expr.neg,
    pl.Expr.abs,
    pl.Expr.sqrt,
    pl.Expr.exp,
    lambda value: value.cast(pl.Float64),
    lambda value: value.cast(pl.Int64),
]
_BINARY: list[Callable[..., pl.Expr]] = [
    pl.Expr.add,
    pl.Expr.sub,
    pl.Expr.mul,
    pl.Expr.truediv,
    pl.Expr.pow,
    pl.Expr.log,
]
REDUCTIONS = (pl.Expr.sum, pl.Expr.mean, pl.Expr.count, pl.Expr.len, pl.Expr.null_count)


class Totals:
    """Statistics rewritten as `formulas` over `parts`, aggregates that add up across clusters."""

    def __init__(self, schema: pl.Schema) -> None:
        self.parts: dict[str, pl.Expr] = {}
        self.formulas: list[pl.Expr] = []
        self._schema = schema

    @classmethod
    def of(cls, statistics: Sequence[pl.Expr], schema: pl.Schema) -> Totals | None:
        """Rewrite `statistics`, or return None if one of them needs the rows."""
        totals = cls(schema)
        for statistic in statistics:
            if statistic.meta.has_multiple_outputs():
                return None
            formula = totals._rewrite(statistic.meta.undo_aliases())
            if formula is None:
                return None
            totals.formulas.append(formula)
        return totals

    def _rewrite(self, node: pl.Expr) -> pl.Expr | None:
        # Polars shows a node's inputs but not its kind. The kind is that of the operation which,
        # applied to those inputs, gives the node again.
        if node.meta.is_literal():
            return node
        if node.meta.eq(pl.len()):
            return self._part(node)
        inputs = node.meta.pop()
        if len(inputs) == 1 and any(node.meta.eq(reduce(inputs[0])) for reduce in REDUCTIONS):
            return self._reduction(node, inputs[0])
        for operation in {1: _UNARY, 2: _BINARY}.get(len(inputs), []):
            for operands in permutations(inputs):
                if node.meta.eq(operation(*operands)):
                    rewritten = [self._rewrite(operand) for operand in operands]
                    known = all(operand is not None for operand in rewritten)
                    return operation(*rewritten) if known else None
        return None

    def _reduction(self, node: pl.Expr, values: pl.Expr) -> pl.Expr | None:
        if not values.meta.root_names() or not values.meta.is_row_separable(schema=self._schema):
            return None
        is_mean = node.meta.eq(values.mean())
        if not is_mean and not node.meta.eq(values.sum()):
            return self._part(node)
        dtype = pl.LazyFrame(schema=self._schema).select(values).collect_schema().dtypes()[0]
        if not is_number(dtype) or dtype.is_decimal():
            return None
        if not is_mean:
            return self._part(values.cast(pl.Float64).sum() if dtype.is_float() else node)
        count = self._part(values.count())
        return pl.when(count > 0).then(self._part(values.cast(pl.Float64).sum()) / count)

    def _part(self, aggregate: pl.Expr) -> pl.Expr:
        same = (name for name, part in self.parts.items() if part.meta.eq(aggregate))
        name = next(same, f"__part_{len(self.parts)}")
        self.parts[name] = aggregate
        return pl.col(name)
