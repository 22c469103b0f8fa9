"""Weights other than 1 / pi: calibrated to the frame's totals, or capped."""

import math
from collections.abc import Callable

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Columns, Table, is_number
from polars_annot.core.errors import ArgumentError, DataError, SampleError
from polars_annot.core.guards import check, finite
from polars_annot.core.record import PI, RECORD, SEAL, SELECTED, WEIGHT, Record, read_sample
from polars_annot.core.seal import check_seal, reseal, sealed_columns, with_row_key
from polars_annot.core.vectors import INFLUENCE, expand, require_vectors

_MOST_STEPS = 100


def calibrate(frame: Frame, on: Columns | None = None) -> Frame:
    """Add `annot_weight`: the weights nearest to `1 / pi` that reproduce the frame's totals.

    Nearest is by the chi-square distance, among weights that are not negative (Deville and
    Sarndal 1992). Estimators then use these weights, and the residuals from `on` for their
    variance. The bias that this brings falls as 1 / n.

    Args:
        frame: A drawn sample, with all its rows.
        on: Numeric, struct or categorical columns, known on every row; the number of rows is
            reproduced too. The default is the totals of `influence` alone.

    Examples:
        >>> df = pl.DataFrame({"x": range(100)}).annot.design_uniform(20).annot.draw(seed=1)
        >>> weighted = df.annot.calibrate("x")
        >>> round(weighted["annot_weight"].dot(weighted["x"]), 6)
        4950.0
    """
    table = Table(frame)
    drawn = _unweighted(table, "calibrate")
    if drawn.draw == "survey" or drawn.two_phase:
        raise SampleError(
            "`calibrate` needs one draw from a frame that holds every row of the population. "
            "Pass the columns as `proxy` to an estimator instead, or `declare` the whole frame."
        )
    if on is None and INFLUENCE not in table.schema:
        raise ArgumentError("This frame has no `influence` column. Name the columns in `on`.")
    names = table.names("on", INFLUENCE if on is None else on)
    require_vectors(table.schema, "on", names)
    record = drawn.replace(calibration=names)

    def weight(plan: pl.LazyFrame) -> pl.Expr:
        columns = calibration_columns(plan, record)
        parts = [column.meta.output_name() for column in columns]
        rows = plan.filter(pl.col(PI).ne_missing(0)).with_columns(columns)
        plain = [name for name in names if is_number(table.schema[name])]
        totals = check(rows, [finite("on", name) for name in plain + parts], pl.col(parts).sum())
        sample = rows.filter(SELECTED).select(PI, *parts).collect()
        slopes = _multipliers(
            sample.drop(PI).to_numpy(),
            1 / sample[PI].to_numpy(),
            totals.select(parts).to_numpy()[0],
        )
        shift = pl.sum_horizontal(
            column * slope for column, slope in zip(columns, slopes, strict=True)
        )
        return (1 + shift).clip(0.0) / pl.col(PI)

    return _with_weight(table, "calibrate", record, weight, names)


def trim(frame: Frame, max_weight: float) -> Frame:
    """Add `annot_weight`: `1 / pi`, capped at `max_weight` (Potter 1990).

    This trades bias for variance. Estimates gain a column `bias_bound`, the most that the bias
    can be for labels within their range, and their intervals widen by it.

    Examples:
        >>> df = pl.DataFrame({"id": range(10)}).annot.design_uniform(2).annot.draw(seed=1)
        >>> df.annot.trim(3)["annot_weight"].max()
        3.0
    """
    table = Table(frame)
    cap = number("max_weight", max_weight, low=1, ends="[)")
    record = _unweighted(table, "trim").replace(trim=cap)
    return _with_weight(table, "trim", record, lambda _: (1 / pl.col(PI)).clip(upper_bound=cap), [])


def calibration_columns(plan: pl.LazyFrame, record: Record) -> list[pl.Expr]:
    """The numbers whose totals the weights reproduce."""
    names = record.calibration or []
    columns = expand(plan, "on", names)
    if names == [INFLUENCE]:
        return columns
    # Centring keeps a column near 1e9 apart from the count of rows.
    means = plan.filter(SELECTED).select(column.mean() for column in columns).collect().row(0)
    centres = (mean if mean is not None and math.isfinite(mean) else 0.0 for mean in means)
    centred = (column - centre for column, centre in zip(columns, centres, strict=True))
    return [pl.lit(1.0).alias("__rows_on"), *centred]


def _unweighted(table: Table[Frame], verb: str) -> Record:
    record = read_sample(table.schema, verb)
    if record.weighted:
        raise SampleError(
            f"This sample's weights are already adjusted, and `{verb}` would undo that. "
            "Start again from the sample as it was drawn, with one of `calibrate` and `trim`."
        )
    table.reserve(verb, [WEIGHT])
    return record


def _with_weight(
    table: Table[Frame],
    verb: str,
    record: Record,
    weight: Callable[[pl.LazyFrame], pl.Expr],
    reads: list[str],
) -> Frame:
    drawn = record.replace(calibration=None, trim=None)

    def step(plan: pl.LazyFrame) -> pl.LazyFrame:
        check_seal(plan, drawn, verb)
        weighted = plan.with_columns(pl.when(SELECTED).then(weight(plan)).alias(WEIGHT))
        return reseal(with_row_key(weighted, record), record)

    adds = {WEIGHT: pl.Float64(), RECORD: record.dtype, SEAL: pl.UInt64()}
    return run(table.frame, verb, step, reads=sealed_columns(drawn) + reads, adds=adds)


def _multipliers(columns: Floats, base: Floats, totals: Floats) -> list[float]:
    """Solve `columns' (base * max(0, 1 + columns @ m)) = totals` by damped Newton steps."""
    scale = np.maximum(base @ abs(columns), abs(totals))
    scale[scale == 0] = 1.0
    columns, totals = columns / scale, totals / scale

    def dual(point: Floats) -> float:
        return float(base @ np.maximum(1 + columns @ point, 0) ** 2 / 2 - totals @ point)

    point = np.zeros(len(totals))
    for _ in range(_MOST_STEPS):
        factor = np.maximum(1 + columns @ point, 0)
        gap = totals - (base * factor) @ columns
        if abs(gap).max() < 1e-11:
            return list((point / scale).tolist())
        curvature = (columns.T * (base * np.where(factor > 0, 1.0, 1e-9))) @ columns
        step, now = np.linalg.lstsq(curvature, gap, rcond=1e-14)[0], dual(point)
        while dual(point + step) > now + 1e-14 * abs(now) and abs(step).max() > 1e-300:
            step /= 2
        point += step
    raise DataError(
        "No weights that are not negative reproduce those totals from this sample: a category "
        "has no selected row, or a total lies beyond the selected rows' values. Calibrate on fewer "
        "or coarser columns, or `top_up` the sample."
    )
