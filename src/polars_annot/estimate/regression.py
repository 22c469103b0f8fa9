"""The regression of the label on the rows' own features."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, Unpack

import polars as pl

from polars_annot.core.arguments import one_of
from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Column, Columns, Table
from polars_annot.core.errors import DataError
from polars_annot.core.record import SELECTED
from polars_annot.core.terms import collinear, require_features, terms_of
from polars_annot.estimate.domain import Domain, require_reachable
from polars_annot.estimate.glm import Batch, Fit
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.leverage import swing_of
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.proxy import predict, shrunk
from polars_annot.estimate.request import Options, Request, one_label
from polars_annot.estimate.result import estimate, figures, tabulate, with_terms
from polars_annot.estimate.sample import GROUP, Sample, of_group
from polars_annot.estimate.total import total
from polars_annot.estimate.values import Values


def estimate_regression(
    frame: Frame,
    label: Column,
    features: Columns,
    *,
    family: Literal["gaussian", "binomial", "poisson"] = "gaussian",
    **options: Unpack[Options],
) -> Frame:
    """Estimate the coefficients that a regression on all rows would have.

    The fit is weighted by the design, with a sandwich variance (Binder 1983), and holds whether
    or not the model does. A proxy predicts the residuals, and the fit is then solved on the
    whole frame. A coefficient that a group's labels cannot determine, or that is infinite
    because they separate, is null, with an unbounded interval.

    Args:
        frame: A drawn sample with its labels, and all its unselected rows.
        label: Numeric or Boolean: in [0, 1] for "binomial", not negative for "poisson".
        features: A text column gives a term `name=level` for each level but the first.
        family: With the identity, logit or log link.
        **options: See `Options`.

    Examples:
        >>> df = pl.DataFrame({"x": range(100)}).with_columns(y=3 + 2 * pl.col("x"))
        >>> sample = df.annot.design_uniform(20).annot.draw(seed=1)
        >>> sample.annot.estimate_regression("y", "x")["estimate"].round(9).to_list()
        [3.0, 2.0]
    """
    table = Table(frame)
    one_of("family", family, ["gaussian", "binomial", "poisson"])
    columns = table.names("features", features)
    require_features(table.schema, columns)
    request = Request.of(table, "estimate_regression", [one_label(table, "label", label)], options)

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, request.labels)
        _require_family_fits(values, family)
        rows = sample.domain_rows()
        terms = terms_of(rows, columns, needed=None if request.proxy else pl.col(SELECTED))
        numbers = figures(_coefficients(sample, values, terms, columns, family), unbounded=True)
        return tabulate(sample.groups, with_terms(values.names, list(terms)), numbers)

    return estimate(table, request, compute, reads=columns)


def _coefficients(
    sample: Sample, values: Values, terms: dict[str, pl.Expr], columns: list[str], family: str
) -> Linear:
    """The fit, in the linear form of the totals `H^-1 x (a - mean)`."""
    terms, back = _standardised(sample, terms)
    scores = Domain.plain(sample, terms, on_frame=bool(sample.request.proxy))
    require_reachable(sample, sample.reachable, None)
    row, groups, features = scores.cells.row, scores.cells.groups, scores.multipliers
    batch = features, sample.weight[row], groups

    answered = features, sample.weight[row] * sample.known[row], groups
    own = Fit.of(answered, np.nan_to_num(values.matrix[0, row]), family)
    fitted = np.full((1, sample.rows.height), np.nan)
    fitted[0, row], curvature = own.means(batch)
    guess = _guess(sample, values, fitted, terms, columns, own)
    if not sample.known[row].all():
        # A missing label sits on the fit until the bounds move it.
        values = replace(values, matrix=np.where(sample.known, values.matrix, fitted))
        own = Fit.of(batch, values.matrix[0, row], family)

    fit, expected = own, fitted
    if guess is not None:
        guess = Guess(guess.expressions, guess.fitted + fitted, guess.unseen + fitted)
        gap = total(scores, values, guess, centre=False).estimate
        moved = Fit.moved(lambda: _frame_batches(sample, terms), own.coefficients, gap, family)
        fit, expected = moved.unless_lost(own), guess.unseen

    domain = scores.mixed(back @ fit.inverse)
    leverage = (scores.mixed(own.inverse).multipliers * features).sum(axis=0, keepdims=True)
    lost = abs(back) @ ~fit.found.T > 0
    linear = total(domain, values, Guess([], expected, expected), centre=False)
    if len(terms) > 1:
        # Under another link a residual is not on the scale of the line.
        misses = abs(np.nan_to_num(values.matrix - fitted))[0, row] * (family == "gaussian")
        swing = swing_of(scores, list(terms.values()), own, groups.max(misses), back)
        linear = replace(linear, doubt=linear.doubt + swing)
    return replace(
        linear,
        estimate=np.where(lost, np.nan, back @ fit.coefficients.T),
        process=domain.multipliers * batch[1] * (values.matrix - fitted)[:, row],
        leverage=leverage * batch[1] * curvature,
        skewed=family == "gaussian",
    )


def _standardised(sample: Sample, terms: dict[str, pl.Expr]) -> tuple[dict[str, pl.Expr], Floats]:
    """Terms of size one, and the matrix that takes their coefficients back to the user's.

    Centring keeps a feature near 1e9 apart from the intercept. Indicators keep their zeros.
    """
    raw = sample.evaluate(list(terms.values()))[:, sample.group >= 0]
    centre = np.array([row.mean() if len(row) and row.all() else 0.0 for row in raw])
    centre[0] = 0.0
    raw = raw - centre[:, None]
    _require_distinct_terms(raw, list(terms), sample)
    scale = abs(raw).max(axis=1, initial=0.0)
    scale[scale == 0] = 1.0
    back = np.diag(1 / scale)
    back[0] -= centre / scale
    parts = zip(terms.items(), centre, scale, strict=True)
    return {name: (term - middle) / size for (name, term), middle, size in parts}, back


def _frame_batches(sample: Sample, terms: dict[str, pl.Expr]) -> Iterator[Batch]:
    named = {f"__term_{place}": term for place, term in enumerate(terms.values())}
    plan = sample.domain_rows([pl.col(GROUP)]).with_columns(**named).select(GROUP, *named)
    for part in plan.collect_batches(chunk_size=max(2**16, 8 * sample.n_groups)):
        groups = Grouping(part[GROUP].to_numpy().astype(np.intp), sample.n_groups)
        yield part.drop(GROUP).to_numpy().T, np.ones(part.height), groups


def _guess(
    sample: Sample,
    values: Values,
    fitted: Floats,
    terms: dict[str, pl.Expr],
    columns: list[str],
    fit: Fit,
) -> Guess | None:
    """Predict the residuals from the gap between the label's prediction and the fitted mean."""
    label = predict(sample, values, more=columns, by_group=False)
    if label is None:
        return None
    parts = zip(terms.values(), fit.coefficients.T, strict=True)
    predictor = pl.sum_horizontal(term * of_group(slopes) for term, slopes in parts)
    mean = {
        "gaussian": predictor,
        "binomial": 1 / (1 + (-predictor).exp()),
        "poisson": predictor.exp(),
    }[fit.family]
    gap = label.plus(Guess([-mean], -fitted, -fitted))
    return shrunk(sample, (values.matrix - fitted)[0], gap) if sample.request.tune else gap


def _require_family_fits(values: Values, family: str) -> None:
    seen = values.matrix[~np.isnan(values.matrix)]
    if family != "gaussian" and ((seen < 0).any() or (family == "binomial" and (seen > 1).any())):
        raise DataError(
            f"The label runs from {seen.min():g} to {seen.max():g}, which family={family!r} "
            "cannot fit. Use family='gaussian', or rescale the label."
        )


def _require_distinct_terms(features: Floats, terms: list[str], sample: Sample) -> None:
    """Refuse terms that are collinear in an ample sample. Bad luck in the sample gives nulls."""
    thin = features.shape[1] < 10 * len(terms) or not features.any(axis=1).all()
    if sample.request.by or thin:
        return
    if tangled := collinear(features.T, terms):
        raise DataError(
            f"The terms {tangled} are collinear on the labelled rows, so their coefficients "
            "cannot be told apart. Drop one of them from `features`, or label more rows."
        )
