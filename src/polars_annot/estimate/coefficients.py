"""The coefficients of a panel's regression, from the labels of a few entities."""

from dataclasses import replace
from typing import Any, Unpack

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Columns, Table
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.vectors import INFLUENCE, TEXT, fields_of
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.exposure import Exposure, entity_column
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.interval import margins
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.process import process_covariance, process_share
from polars_annot.estimate.proxy import predict
from polars_annot.estimate.request import Options, Request, label_columns
from polars_annot.estimate.result import estimate, figures, tabulate, with_terms
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.total import filled, total
from polars_annot.estimate.values import Values
from polars_annot.panel.contrast import Contrast, combine, contrasts_of
from polars_annot.panel.panel import Panel

_COMPONENTS = ["design_se", "regression_se", "total_se", "variance_ratio"]
_MOST_PAIRS = 25_000_000


def estimate_coefficients(
    frame: Frame,
    label: Columns,
    *,
    panel: Panel[Any] | None = None,
    contrast: Contrast | None = None,
    **options: Unpack[Options],
) -> Frame:
    """Estimate the regression of the units' shares of a label on their features.

    The coefficients are `sum(h a)` over the entities. Without a proxy the estimate is
    `sum(h a / pi)` over the sample, which is exactly unbiased. With `by` or `where`, a share
    counts only the entities of that group.

    Args:
        frame: A sample drawn from `Panel.influence`, with its labels and all its rows.
        label: A Boolean, numeric or categorical column, or several (soft labels).
        panel: Adds `design_se` (from labelling few entities), `regression_se` (from having few
            units: the classical one, freed of the labels' noise), `total_se`, and
            `variance_ratio`, the share of the variance that more labels could remove.
        contrast: A term, a `{term: weight}` or a list of those.
        **options: See `Options`. `target="population"` needs `panel`, and uses `total_se`.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
        >>> sites = visits.annot.panel(unit="user", entity="site").influence()
        >>> census = sites.annot.design_optimal(2).annot.draw("site", seed=1)
        >>> census.annot.estimate_coefficients(pl.col("site") == "b")["estimate"].round(9)[0]
        0.25
    """
    table = Table(frame)
    request = Request.of(
        table, "estimate_coefficients", label_columns(table, "label", label), options
    )
    terms, contrasts = _terms(table.schema, request, contrast, panel)
    reads = (
        [INFLUENCE]
        if panel is None
        else [INFLUENCE, entity_column(panel, table.schema, request.verb)]
    )

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, request.labels)
        linear, domain, guess = linear_coefficients(sample, values, terms)
        names = with_terms(values.names, list(terms))
        if panel is None:
            return tabulate(sample.groups, names, figures(linear))
        weights = np.array(
            [[row.get(term, 0.0) for term in panel.terms] for row in contrasts.values()]
        )
        of_units = _regression_variance(Exposure.of(sample, panel), domain, values, guess, weights)
        linear = replace(linear, outside=of_units)
        found = margins(linear)
        whole = found.design + of_units
        parts = (
            np.sqrt(found.design),
            np.sqrt(of_units),
            np.sqrt(whole),
            divide(found.design, whole),
        )
        shown = np.where(domain.cells.groups.counts > 0, parts, np.nan)
        components = dict(zip(_COMPONENTS, shown, strict=True))
        return tabulate(sample.groups, names, figures(linear, found=found) | components)

    return estimate(table, request, compute, reads=reads, more=[] if panel is None else _COMPONENTS)


def estimate_covariance(
    frame: Frame, label: Columns, *, contrast: Contrast | None = None, **options: Unpack[Options]
) -> Frame:
    """Estimate the design covariance of `estimate_coefficients`, one row a pair of coefficients.

    Returns:
        The `by` columns, `label`, `class`, `term`, the same three with the suffix `_other`, and
        `covariance`. The diagonal is the square of `se`.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
        >>> sites = visits.annot.panel(unit="user", entity="site").influence()
        >>> census = sites.annot.design_optimal(2).annot.draw("site", seed=1)
        >>> census.annot.estimate_covariance(pl.col("site") == "b")["covariance"].to_list()
        [0.0]
    """
    table = Table(frame)
    labels = label_columns(table, "label", label)
    request = Request.of(table, "estimate_covariance", labels, options)
    if request.population or request.missing == "bounds" or "level" in options:
        raise ArgumentError(
            "`estimate_covariance` gives the design covariance and no interval, so `level`, "
            "target='population' and missing='bounds' do not apply. Leave them out."
        )
    terms, _ = _terms(table.schema, request, contrast, None)

    def compute(sample: Sample) -> pl.DataFrame:
        values = Values.of(sample, labels)
        names = with_terms(values.names, list(terms))
        if names.height**2 * sample.n_groups > _MOST_PAIRS:
            raise DataError(
                f"The covariance would have over {_MOST_PAIRS:,} rows, the limit. "
                "Ask for fewer terms with `contrast`, or fewer groups."
            )
        linear = linear_coefficients(sample, values, terms)[0]
        pairs = names.join(names, how="cross", suffix="_other", maintain_order="left_right")
        covariance = linear.cells.covariance(linear.error)
        if share := process_share(linear):
            covariance += share * process_covariance(linear)
        return tabulate(sample.groups, pairs, {"covariance": covariance})

    names = ["term", "label_other", "class_other", "term_other"]
    if not isinstance(table.schema[labels[0]], TEXT):
        names.remove("class_other")
    columns: dict[str, pl.DataType] = dict.fromkeys(names, pl.String())
    return estimate(
        table, request, compute, reads=[INFLUENCE], columns=columns | {"covariance": pl.Float64()}
    )


def _terms(
    schema: pl.Schema, request: Request, contrast: Contrast | None, panel: Panel[Any] | None
) -> tuple[dict[str, pl.Expr], dict[str, dict[str, float]]]:
    """Each contrast's multiplier, and its weights."""
    if not isinstance(schema.get(INFLUENCE), pl.Struct):
        raise ArgumentError(
            f"`{request.verb}` needs the struct column 'influence'. Draw from "
            "`panel.influence()` and keep it; for rows with their own features, use "
            "`estimate_regression`."
        )
    fields = fields_of(INFLUENCE, schema[INFLUENCE])
    if isinstance(panel, Panel) and panel.terms != list(fields):
        raise ArgumentError(
            f"`panel` has the terms {panel.terms} and the sample {list(fields)}. "
            "Pass the panel that the sample was drawn from."
        )
    if request.population and (panel is None or request.cluster):
        raise ArgumentError(
            "Here target='population' means other units, so it needs `panel`, and no `cluster`."
        )
    contrasts = contrasts_of(contrast, list(fields))
    return {name: combine(fields, weights) for name, weights in contrasts.items()}, contrasts


def linear_coefficients(
    sample: Sample, values: Values, terms: dict[str, pl.Expr]
) -> tuple[Linear, Domain, Guess | None]:
    """The coefficients of these multipliers, and the parts that they were made from."""
    domain = Domain.of(sample, terms)
    guess = None
    if sample.request.proxy:
        guess = predict(sample, values, np.linalg.norm(sample.evaluate([*terms.values()]), axis=0))
    return total(domain, values, guess, centre=False), domain, guess


def _regression_variance(
    exposure: Exposure, domain: Domain, values: Values, guess: Guess | None, weights: Floats
) -> Floats:
    """`sigma^2 L' (X'X)^-1 L`, by label and contrast, and by group."""
    regression = exposure.regression
    shares, noise = exposure.shares(domain.cells.units, filled(domain.cells, values), guess)
    freedom = regression.freedom
    squares = (regression.residuals(shares) ** 2).sum(axis=1)
    sigma = np.maximum(squares - noise, 0) / freedom if freedom > 0 else squares * np.nan
    lengths = ((regression.operator @ weights.T) ** 2).sum(axis=0)
    return np.reshape(sigma[:, None] * lengths[:, None], (-1, shares.shape[-1]))
