"""Every row has the same chance."""

import polars as pl

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Table, reduce
from polars_annot.core.record import Record
from polars_annot.design.apportion import UNITS, apportion, equal_within
from polars_annot.design.plan import add_design


def design_uniform(frame: Frame, n: int) -> Frame:
    """Give each of the N rows the probability `pi = n / N`.

    Examples:
        >>> pl.DataFrame({"id": range(4)}).annot.design_uniform(1)["pi"].to_list()
        [0.25, 0.25, 0.25, 0.25]
    """
    n = whole("n", n)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        rows = reduce(plan, [], pl.len().alias(UNITS))
        return equal_within(plan, apportion(rows, [], n, pl.lit(1)), [])

    return add_design(Table(frame), Record("uniform", {"budget": n}), rule)
