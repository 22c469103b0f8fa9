"""The user's own probabilities."""

import polars as pl

from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table, real
from polars_annot.core.guards import Within, check
from polars_annot.core.record import PI, Record
from polars_annot.design.plan import add_design


def design_given(
    frame: Frame, pi: Column, *, strata: Columns | None = None, cluster: Columns | None = None
) -> Frame:
    """Adopt probabilities that you worked out yourself.

    A fixed-size draw takes `sum(pi)` rows in each stratum, rounded up or down at random. An
    estimate that depends on a row with `pi = 0` is refused.

    Args:
        frame: One row an item that could be labelled.
        pi: Between 0 and 1, and the same on all rows of a cluster.
        strata: Columns whose values form the strata.
        cluster: Draw whole clusters with this id.

    Examples:
        >>> design = pl.DataFrame({"p": [1.0, 0.5, 0.5]}).annot.design_given("p")
        >>> design.annot.draw(seed=1)["selected"].sum()
        2
    """
    table = Table(frame)
    name = table.name("pi", pi, numeric=True)
    record = Record(
        "given",
        inputs={"pi": name},
        strata=table.names("strata", strata),
        cluster=table.names("cluster", cluster),
    )

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        check(plan, [Within("pi", name, high=1.0)])
        return plan.with_columns(real(name).alias(PI))

    return add_design(table, record, rule)
