"""How well a 0/1 prediction matches the label."""

from dataclasses import replace
from typing import Unpack

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import DataError
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.fieller import ratio_margins
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.proxy import predict
from polars_annot.estimate.request import Options, Request, one_label
from polars_annot.estimate.result import Figures, estimate, figures, stack, tabulate, with_terms
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.total import total
from polars_annot.estimate.values import Values


def estimate_classifier(
    frame: Frame, label: Column, prediction: Column, **options: Unpack[Options]
) -> Frame:
    """Estimate a classifier's accuracy, precision, recall, specificity and f1 over all rows.

    Each is a ratio of the confusion table's estimated counts. One whose denominator the sample
    does not show is null. If the prediction is known on every row, pass it as `proxy` too: the
    table's margins are then known, which narrows the intervals.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: The truth: Boolean, or 0 and 1. For one class of several, pass a comparison.
        prediction: The classifier's verdict, likewise.
        **options: See `Options`.

    Examples:
        >>> df = pl.DataFrame({"y": [1, 1, 0, 0], "judge": [1, 0, 0, 0]})
        >>> census = df.annot.design_uniform(4).annot.draw(seed=1)
        >>> census.annot.estimate_classifier("y", "judge")["estimate"].round(2).to_list()
        [0.75, 1.0, 0.5, 1.0, 0.67]
    """
    table = Table(frame)
    truth, verdict = one_label(table, "label", label), one_label(table, "prediction", prediction)
    request = Request.of(table, "estimate_classifier", [truth], options)

    def compute(sample: Sample) -> pl.DataFrame:
        _require_binary(sample, truth, verdict)
        read = Values.of(sample, [truth])
        values = Values.indicators(read.matrix, read.names)
        metrics = _metrics(sample, values, verdict)
        return tabulate(
            sample.groups, with_terms(values.names, list(metrics)), stack(list(metrics.values()))
        )

    return estimate(table, request, compute, reads=[verdict])


def _metrics(sample: Sample, values: Values, verdict: str) -> dict[str, Figures]:
    says = real(verdict)
    guess = predict(sample, values, more=[] if verdict in sample.request.proxy else [verdict])
    domain = Domain.of(
        sample,
        {"yes": says, "no": 1 - says},
        on_frame=_first_other(sample.domain_rows(), verdict).is_empty(),
    )
    positives = total(domain, values, guess, centre=False)
    ones = np.ones((1, 1))
    everyone = replace(values, matrix=np.ones_like(values.matrix), low=ones, gap=0 * ones)
    sizes = total(domain, everyone, None, centre=False)
    if guess is not None and domain.mass is not None:
        sizes = replace(sizes.times(0.0), estimate=domain.mass, process=sizes.process)
    tp, fn, yes, no = positives.take([0]), positives.take([1]), sizes.take([0]), sizes.take([1])
    tn = no.plus(fn.times(-1.0))

    def share(top: Linear, bottom: Linear) -> Figures:
        return figures(top.share_of(bottom), (0.0, 1.0), clip=True, unbounded=True)

    def ratio(top: Linear, bottom: Linear) -> Figures:
        linear = top.over(bottom, same_label=True)
        return figures(
            linear,
            (0.0, 1.0),
            ratio_margins(linear, top, bottom, same_label=True),
            clip=True,
            unbounded=True,
        )

    return {
        "accuracy": share(tp.plus(tn), yes.plus(no)),
        "precision": share(tp, yes),
        "recall": ratio(tp, tp.plus(fn)),
        "specificity": ratio(tn, tn.plus(yes).plus(tp.times(-1.0))),
        "f1": ratio(tp.times(2.0), tp.plus(fn).plus(yes)),
    }


def _require_binary(sample: Sample, truth: str, verdict: str) -> None:
    request = sample.request
    selected = sample.rows.filter(sample.group >= 0).lazy()
    tested = [("label", truth, selected.filter(real(truth).is_not_nan()))]
    tested.append(("prediction", verdict, sample.domain_rows() if request.proxy else selected))
    for argument, name, rows in tested:
        found = _first_other(rows, name)
        if found.height:
            raise DataError(
                f"`{argument}` (column {name!r}) must be Boolean, or 0 and 1, but has "
                f"{'null' if found.item() is None else found.item()}. Pass a comparison, such as "
                f"`(pl.col({name!r}) > 0.5).fill_null(False)`."
            )


def _first_other(rows: pl.LazyFrame, name: str) -> pl.DataFrame:
    """The first value that is neither 0 nor 1, if there is one."""
    return (
        rows.filter(~real(name).is_in([0.0, 1.0]).fill_null(False)).select(name).head(1).collect()
    )
