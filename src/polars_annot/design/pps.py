"""Probability in proportion to a size."""

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table
from polars_annot.core.guards import Within
from polars_annot.core.record import Record
from polars_annot.design.apportion import proportional_within
from polars_annot.design.plan import add_design

NEVER_DRAWN = (
    "A row of size zero could never be drawn, which would bias every estimate that it is part "
    "of. Give such rows a small size with `clip`, or remove them."
)


def design_pps(frame: Frame, n: int, size: Column, *, strata: Columns | None = None) -> Frame:
    """Set `pi = min(1, lambda * size)`, summing to `n`.

    This suits a total whose terms grow with the size. With `strata`, each stratum first gets a
    whole number of labels, at least two, in proportion to its summed size.

    Args:
        frame: One row an item that could be labelled.
        n: Labels in all.
        size: Positive on every row.
        strata: Columns whose values form the strata.

    Examples:
        >>> pl.DataFrame({"s": [1000, 1, 1, 2]}).annot.design_pps(2, "s")["pi"].to_list()
        [1.0, 0.25, 0.25, 0.5]
    """
    table = Table(frame)
    n = whole("n", n)
    sizes = Within("size", table.name("size", size, numeric=True), True, remedy=NEVER_DRAWN)
    groups = table.names("strata", strata)
    record = Record("pps", {"budget": n}, {"size": sizes.column}, groups)
    return add_design(table, record, lambda plan: proportional_within(plan, sizes, groups, n))
