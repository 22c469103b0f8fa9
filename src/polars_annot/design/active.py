"""More labels where the proxy is unsure."""

import polars as pl

from polars_annot.core.arguments import number, whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.guards import ROWS, Within, check
from polars_annot.core.record import PI, Record
from polars_annot.design.allocate import Allocation
from polars_annot.design.plan import add_design


def design_active(frame: Frame, n: int, uncertainty: Column, *, floor: float = 0.1) -> Frame:
    """Set `pi = clip(lambda * uncertainty, floor * n / N, 1)`, summing to `n`.

    This minimises `sum(uncertainty^2 / pi)` (Zrnic and Candes 2024). The floor leaves every row
    a chance, so a judge that is sure and wrong causes no bias. Labels left over once every
    uncertain row is certain to be drawn are shared equally by the rest.

    Args:
        frame: One row an item that could be labelled.
        n: Labels in all.
        uncertainty: The proxy's expected error on the row; `sqrt(p (1 - p))` for a probability.
        floor: The least `pi`, as a share of the uniform design's.

    Examples:
        >>> pl.DataFrame({"u": [0.1, 0.4]}).annot.design_active(1, "u")["pi"].to_list()
        [0.2, 0.8]
    """
    table = Table(frame)
    n, floor = whole("n", n), number("floor", floor, high=1, ends="[]")
    name = table.name("uncertainty", uncertainty, numeric=True)
    remedy = "Fill or remove those rows." + ("" if floor else " Zeros need a `floor` above 0.")
    guard = Within("uncertainty", name, positive=not floor, remedy=remedy)
    value = real(name)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        unsure, rows = check(plan, [guard], (value > 0).sum()).select(name, ROWS).row(0)
        least = min(floor * n / rows, 1.0)
        if unsure < n <= rows:
            least = max(least, (n - unsure) / (rows - unsure))
        elif n > rows:
            least = 1.0  # the solver then reports the size of the whole frame
        return Allocation(value, low=least).apply(plan, n, PI)

    return add_design(
        table, Record("active", {"budget": n, "floor": floor}, {"uncertainty": name}), rule
    )
