"""R4: our intervals' width over Wald's, by how often the labels disagree with the judge."""

import re

import numpy as np
import polars as pl

import polars_annot as an
from benchmarks.validation.savings import judged_sets
from benchmarks.validation.workers import each

SIZES = (100, 300, 800)
BANDS = (0, 10, 30, 100)


def cell(data, name, n, draws):
    """One row a draw. A judge's verdict is its score, rounded."""
    frame, label, judges, _ = judged_sets(data)[name]
    design, truth, rows = an.design_uniform(frame, n), frame[label].mean(), []
    verdict, answer = (pl.col(column).cast(pl.Float64).round() for column in (judges[0], label))
    for seed in range(draws):
        sample = an.draw(design, "id", seed=seed)
        found = an.estimate_mean(sample, label, proxy=judges[0]).row(0, named=True)
        rows.append(
            {
                "disagreements": sample.filter("selected", verdict != answer).height,
                "width": (found["ci_high"] - found["ci_low"]) / max(3.92 * found["se"], 1e-12),
                "wald": abs(found["estimate"] - truth) <= 1.96 * found["se"],
            }
        )
    return pl.DataFrame(rows).with_columns(data=pl.lit(name))


def main(data, draws, only):
    names = [n for n in judged_sets(data) if re.search(only, n) and not re.search("30|one j", n)]
    found = pl.concat(each(cell, [(data, name, n, draws) for name in names for n in SIZES]))
    band = np.take(BANDS, np.searchsorted(BANDS, found["disagreements"], side="right") - 1)
    width = pl.col("width")
    figures = found.group_by(disagreements=pl.Series(band)).agg(
        draws=pl.len(),
        wald_covers=pl.col("wald").mean(),
        median=width.median(),
        most=width.max(),
        over_aim=(width > 1.1).mean(),
        widest=pl.col("data").get(width.arg_max()),
    )
    print(f"Means with one judge from {SIZES} labels, {draws:,} draws each, on {names}.")
    with pl.Config(float_precision=3, tbl_hide_dataframe_shape=True):
        print(figures.sort("disagreements"))
