"""The best split of a budget between a cheap proxy and dear labels."""

import bisect
import math
from dataclasses import dataclass

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.bridge import AnyFrame, Frame, schema_of
from polars_annot.core.columns import Column, Table, real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import ROWS, Within, check, finite
from polars_annot.core.record import PI, Record
from polars_annot.design.allocate import Allocation
from polars_annot.design.plan import add_design, named


def design_cost_optimal(
    frame: Frame,
    budget: float,
    *,
    label_cost: float,
    proxy_cost: float,
    pilot: AnyFrame,
    label: Column,
    proxy: Column | None = None,
    uncertainty: Column | None = None,
) -> Frame:
    """Label at the rate that gives the most precision for the money (Angelopoulos et al. 2025).

    With V the pilot's label variance, M its mean squared proxy error and
    `c = proxy_cost / label_cost`, the rate is `sqrt(c M / (V - M))` if `M < V / (1 + c)`, else 1.
    With `uncertainty` it is 1 above a threshold and in proportion to the uncertainty below it.

    If the budget cannot score the whole frame at that rate, `draw` marks the rows to score in
    `scored`, and `pi` is the chance of a label given that. If it can, all rows are scored and the
    rest buys more labels. No draw spends more than the budget.

    Args:
        frame: One row an item that could be scored and labelled.
        budget: For scores and labels together.
        label_cost: The price of one label.
        proxy_cost: The price of one proxy score; may be 0.
        pilot: Rows that have a label. It is read at the call.
        label: The pilot's label column. Rows where it is missing are left out.
        proxy: The pilot's proxy column, for one rate. A pilot without any disagreement counts
            as if one more row had been as wrong as the labels' range allows.
        uncertainty: The frame's column of root mean squared proxy errors, for a rate a row.

    Examples:
        >>> pilot = pl.DataFrame({"y": [1.0, 2.0], "judge": [1.1, 1.9]})
        >>> design = pl.DataFrame({"id": range(1000)}).annot.design_cost_optimal(
        ...     500, label_cost=10, proxy_cost=1, pilot=pilot, label="y", proxy="judge"
        ... )
        >>> round(design["pi"][0], 7)
        0.0451754
    """
    table = Table(frame)
    prices = Prices(
        number("budget", budget),
        number("label_cost", label_cost),
        number("proxy_cost", proxy_cost, ends="[)"),
    )
    if prices.budget < prices.label_cost + prices.proxy_cost:
        raise ArgumentError(
            f"`budget` is {budget:g}, less than one scored and labelled row costs "
            f"({label_cost + proxy_cost:g}). Raise it."
        )
    if (proxy is None) == (uncertainty is None):
        raise ArgumentError(
            "Pass either `proxy`, a column of the pilot, or `uncertainty`, a column of the frame."
        )
    errors = table.optional("uncertainty", uncertainty, numeric=True)
    variance, squared_error = _read_pilot(pilot, label, proxy)
    ratio = prices.proxy_cost / prices.label_cost

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        remedy = "A row with none would never be labelled: `clip` it to a small value."
        guards = [Within("uncertainty", errors, True, remedy=remedy)] if errors else []
        rows = check(plan, guards)[ROWS].item()
        if errors is None:
            mean = _one_rate(variance, squared_error, ratio)
            rate = pl.lit(mean)
        else:
            rate, mean = _row_rates(plan, real(errors), variance, ratio)
        affordable = min(prices.labels_left(rows), rows)
        if prices.proxy_cost and affordable < max(1, math.floor(rows * mean)):
            return plan.with_columns(rate.alias(PI))
        if errors is None:
            return plan.with_columns(pl.lit(affordable / rows).alias(PI))
        return Allocation(real(errors)).apply(plan, affordable, PI)

    record = Record("cost_optimal", {"prices": vars(prices)}, named(uncertainty=errors))
    return add_design(table, record, rule)


@dataclass(frozen=True)
class Prices:
    """The budget and the two prices."""

    budget: float
    label_cost: float
    proxy_cost: float

    def labels_left(self, n_scored: int) -> int:
        """How many labels the budget buys after scoring so many rows."""
        return math.floor(round((self.budget - n_scored * self.proxy_cost) / self.label_cost, 9))

    def rows_to_score(self, n_rows: int, mean_pi: float, range_pi: float) -> int:
        """The most rows that can be scored such that no draw passes the budget.

        The rows to score are spread over the order of `pi`, so their `pi` add up to within
        `range_pi` of the expected sum, and a fixed-size draw rounds that up at most.
        """

        def too_many(n_scored: int) -> bool:
            slack = range_pi if n_scored < n_rows else 0.0
            labels = math.ceil(round(n_scored * mean_pi + slack, 6))
            return min(labels, n_scored) > self.labels_left(n_scored)

        return bisect.bisect(range(1, n_rows), False, key=too_many) if too_many(n_rows) else n_rows


def _read_pilot(pilot: AnyFrame, label: Column, proxy: Column | None) -> tuple[float, float]:
    """The label's variance and the proxy's mean squared error."""
    schema_of(pilot)
    table = Table(pilot.lazy())
    truth = table.name("label", label, numeric=True)
    guess = table.optional("proxy", proxy, numeric=True) or truth
    rows = table.frame.filter(real(truth).is_not_nan()).select(*{truth, guess}).collect()
    if rows[truth].n_unique() < 2:
        raise DataError(
            f"The pilot has {rows.height} label(s) and no two differ, so it says nothing about "
            "the label's variance. Label more rows first, with `design_uniform`."
        )
    value = real(truth)
    variance, error, span = check(
        rows.lazy(),
        [finite("label", truth), finite("proxy", guess)],
        value.var().alias("variance"),
        ((value - real(guess)) ** 2).mean().alias("error"),
        (value.max() - value.min()).alias("span"),
    ).row(0)[:3]
    return variance, error or span**2 / (rows.height + 1)


def _one_rate(variance: float, error: float, ratio: float) -> float:
    return math.sqrt(ratio * error / (variance - error)) if error < variance / (1 + ratio) else 1.0


def _row_rates(
    plan: pl.LazyFrame, error: pl.Expr, variance: float, ratio: float
) -> tuple[pl.Expr, float]:
    """The rates at the best threshold, and their mean. Each row in turn is tried as threshold."""
    u, rows = pl.col("u"), pl.len()
    above, sum_u, sum_u2, slope = (pl.col(name) for name in ("above", "sum_u", "sum_u2", "slope"))
    mean_rate = above + slope * sum_u
    thresholds = (
        plan.select(error.sort().alias("u"))
        .with_columns(
            above=1 - pl.int_range(1, rows + 1) / rows,
            sum_u=u.cum_sum() / rows,
            sum_u2=(u * u).cum_sum() / rows,
        )
        .filter(u.ne_missing(u.shift(-1)))
        .with_columns(
            slope=pl.min_horizontal(1 / u, ((ratio + above) / (variance - sum_u2).clip(0.0)).sqrt())
        )
        .select(
            "u",
            "slope",
            mean=mean_rate,
            objective=(mean_rate + ratio) * (variance + sum_u / slope - sum_u2),
        )
        .collect()
    )
    threshold, best, mean, _ = thresholds.row(thresholds["objective"].fill_nan(0.0).arg_min() or 0)
    rate = pl.when(error > threshold).then(1.0).otherwise((error * best).clip(upper_bound=1.0))
    return rate, mean
