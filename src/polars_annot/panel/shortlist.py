"""A ranking for triage, which is not a sample."""

import polars as pl

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import DataError
from polars_annot.core.guards import Within, check
from polars_annot.core.record import RECORD, Record


def shortlist(frame: Frame, n: int, *, score: Column = "score") -> Frame:
    """Keep the `n` rows with the highest scores; add `rank` and the cumulative `coverage`.

    Ties keep the frame's order. The other rows have no chance of a label, so the estimators
    refuse a shortlist: use `design_optimal` and `draw` for that.

    Examples:
        >>> pl.DataFrame({"score": [1.0, 4.0, 3.0]}).annot.shortlist(2)["coverage"].to_list()
        [0.5, 0.875]
    """
    table = Table(frame)
    n, name = whole("n", n), table.name("score", score, numeric=True)
    record = Record("shortlist")
    adds = {"rank": pl.Int64(), "coverage": pl.Float64(), RECORD: record.dtype}
    table.reserve("shortlist", adds)

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        total = check(plan, [Within("score", name)], real(name).sum())[name].item()
        if not total:
            raise DataError("Every score is zero, so there is nothing to rank. Check `score`.")
        best = plan.with_row_index("__row").top_k(n, by=[name, "__row"], reverse=[False, True])
        return best.sort(name, "__row", descending=[True, False]).with_columns(
            record.column(),
            rank=pl.int_range(1, pl.len() + 1, dtype=pl.Int64),
            coverage=(real(name).cum_sum() / total).clip(upper_bound=1.0),
        )

    return run(table.frame, "shortlist", step, reads=[name], adds=adds)
