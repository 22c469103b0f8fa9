"""Which engine runs a plan.

A verb makes many queries. On a small frame the streaming engine spends longer starting each than
the in-memory one takes to finish it.
"""

from collections.abc import Iterator
from typing import Any

import polars as pl

SMALL_ROWS = 2**17


class _Small(pl.LazyFrame):
    """A plan over few rows. Steps that lose the class, such as `group_by`, only lose the speed."""

    def collect(self, **options: Any) -> Any:
        options.setdefault("engine", "in-memory")
        return super().collect(**options)


def plan_of(frame: pl.DataFrame | pl.LazyFrame) -> pl.LazyFrame:
    """`frame.lazy()`, for queries that stay inside the package."""
    plan = frame.lazy()
    if isinstance(frame, pl.DataFrame) and frame.height < SMALL_ROWS:
        plan.__class__ = _Small
    return plan


def is_small(plan: pl.LazyFrame) -> bool:
    """Whether the plan starts from few rows in memory."""
    return isinstance(plan, _Small)


def kept(plan: pl.LazyFrame) -> pl.LazyFrame:
    """Work a small plan out now, so that the queries which follow share the work."""
    return plan_of(plan.collect()) if is_small(plan) else plan


def batches_of(
    plan: pl.LazyFrame, *, in_order: bool = True, rows: int | None = None
) -> Iterator[pl.DataFrame]:
    """The plan's rows, a part at a time. The next part is read while one is in use."""
    if is_small(plan):
        return iter([plan.collect()])
    return iter(plan.collect_batches(maintain_order=in_order, chunk_size=rows))
