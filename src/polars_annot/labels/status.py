"""The `label_status` verb."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Columns, Table, reduce
from polars_annot.core.record import SELECTED, read_sample
from polars_annot.labels.choices import label_names
from polars_annot.labels.held import is_labeled


def label_status(frame: Frame, label: str | Sequence[str], *, by: Columns | None = None) -> Frame:
    """Count the selected rows, those that have their label and those that wait for it.

    Args:
        frame: A drawn sample.
        label: One label or several, all of which a row needs. Before the first `attach` the frame
            has no such column, and every selected row is pending.
        by: The groups. The default is the design's strata; pass `[]` for one row in all.

    Returns:
        The group columns, `n_rows`, `n_selected`, `n_labeled` and `n_pending`. Labels on rows
        that were not selected do not count.

    Examples:
        >>> sample = pl.DataFrame({"id": range(100)}).annot.design_uniform(10).annot.draw("id")
        >>> labels = sample.filter("selected").head(4).select("id", spam=True)
        >>> sample.annot.attach(labels, "spam").annot.label_status("spam").row(0)
        (100, 10, 4, 6)
    """
    table = Table(frame)
    record = read_sample(table.schema, "label_status")
    selected = pl.col(SELECTED)
    labeled: pl.Expr = is_labeled(table.schema, label_names(label))
    groups: list[str] = record.strata if by is None else table.names("by", by)
    counts = {
        "n_rows": pl.len(),
        "n_selected": selected.sum(),
        "n_labeled": (selected & labeled).sum(),
        "n_pending": (selected & ~labeled).sum(),
    }
    figures = [count.cast(pl.Int64).alias(name) for name, count in counts.items()]
    return run(
        table.frame,
        "label_status",
        lambda plan: reduce(plan, groups, *figures),
        reads=[SELECTED, *groups, *labeled.meta.root_names()],
        gives={name: table.schema[name] for name in groups} | dict.fromkeys(counts, pl.Int64()),
        hold=False,
    )
