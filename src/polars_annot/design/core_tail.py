"""A certainty core and a uniform tail."""

import polars as pl

from polars_annot.core.arguments import whole
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table
from polars_annot.core.errors import DataError
from polars_annot.core.guards import check
from polars_annot.core.record import PI, Record
from polars_annot.design.plan import add_design
from polars_annot.design.scores import Scores


def design_core_tail(frame: Frame, n: int, *, score: Column = "score") -> Frame:
    """Label the H highest scores for certain and the other m - H rows at one rate.

    H minimises the risk `(m - n) / (n - H) * sum(tail scores)`, where m counts the rows with a
    positive score. It is never better than `design_optimal`, but easier to explain and audit.
    Rows with equal scores are all in the core or all in the tail.

    Examples:
        >>> df = pl.DataFrame({"score": [1 / k**2 for k in range(1, 101)]})
        >>> df.annot.design_core_tail(20).annot.design_summary()["n_certain"].item()
        10
    """
    table = Table(frame)
    n = whole("n", n)
    scores = Scores.of(table, score, None)
    value = scores.score

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        m = check(plan, scores.guards, (value > 0).sum().alias("m"))["m"].item()
        if n > m:
            raise DataError(f"`n` is {n:,}, but only {m:,} rows have a positive score. Lower it.")
        top = plan.select(value.top_k(n).alias("top")).collect()["top"].sort(descending=True)
        # The tail is summed from below: the total less the core would lose it to rounding.
        below, tied = (
            plan.select((value * (value < top[-1])).sum(), (value == top[-1]).sum().alias("tied"))
            .collect()
            .row(0)
        )
        rest = below + top[-1] * (tied - (top == top[-1]).sum())
        risks = (top.cum_sum(reverse=True) + rest) / (n - pl.int_range(n, eager=True))
        starts = top.is_first_distinct().arg_true()
        core = starts[risks.gather(starts).arg_min() or 0]
        tail = (value > 0) * ((n - core) / (m - core))
        return plan.with_columns(pl.when(value > top[core]).then(1.0).otherwise(tail).alias(PI))

    return add_design(table, Record("core_tail", {"budget": n}, scores.inputs), rule)
