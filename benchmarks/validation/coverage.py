"""R3, R4 and R7: bias, coverage and width of the default 95% intervals.

A line covers all the rows of one estimate (its groups, classes or terms) and shows the worst.
A row counts in the draws that give it an interval: a group without labels has none.
"""

import re

import numpy as np
import polars as pl

import polars_annot as an
from benchmarks.validation.scenarios import scenarios
from benchmarks.validation.workers import each

FIGURES = ["estimate", "se", "ci_low", "ci_high"]
ENOUGH = 0.2


def simulate(scenario, n, draws):
    """For each target, one row for each draw and each row of the estimate, with the truth."""
    frame = scenario.frame()
    census = an.draw(an.design_uniform(frame, frame.height), "id", seed=0, method="fixed")
    design = scenario.design(frame, n)
    found = {name: [] for name in scenario.targets}
    for seed in range(draws):
        try:
            sample = scenario.draw(design, 2 * seed)
        except an.DataError:  # no calibration exists for this sample
            continue
        for name, target in scenario.targets.items():
            found[name].append(target(sample))
    for name, target in scenario.targets.items():
        truth = target(census)
        keys = truth.columns[: truth.columns.index("estimate")]
        truth = truth.select(*keys, truth="estimate").with_row_index("row").drop_nulls("truth")
        yield name, pl.concat(found[name]).join(truth, on=keys, nulls_equal=True)


def summarise(found, draws):
    estimate, se, low, high, truth = map(pl.col, [*FIGURES, "truth"])
    slack = 1e-9 * truth.abs()
    rows = (
        found.drop_nulls("ci_low")
        .group_by("row")
        .agg(
            n=pl.len(),
            ours=((low - slack <= truth) & (truth <= high + slack)).mean(),
            wald=((estimate - truth).abs() <= 1.96 * se).fill_null(False).mean(),
            bias=((estimate - truth).mean() / estimate.std()).abs(),
            se=(se**2).mean().sqrt() / estimate.std(),
            width=(high - low).median() / (3.92 * se.median().clip(1e-9 * (high - low).median())),
            zero=(high == low).mean(),
        )
        .filter(pl.col("n") >= ENOUGH * draws)
        .with_columns(pl.col(pl.Float64).fill_nan(None))
    )
    summary = rows.select(
        rows=pl.len().cast(pl.String),
        least=pl.col("ours").min(),
        average=pl.col("ours").mean(),
        wald=pl.col("wald").min(),
        bias=pl.col("bias").max(),
        se=pl.col("se").median(),
        width=pl.col("width").median(),
        zero=pl.col("zero").max(),
    )
    return summary.fill_null(np.nan).row(0, named=True)


def cell(data, name, n, draws):
    found = simulate(scenarios(data)[name], n, draws)
    return [
        {"cell": f"{name}: {target}", "n": n, **summarise(rows, draws)} for target, rows in found
    ]


def main(data, draws, only):
    tasks = [
        (data, name, n, draws)
        for name, scenario in scenarios(data).items()
        for n in scenario.sizes
        if re.search(only, f"{name} {n}")
    ]
    error = np.sqrt(0.95 * 0.05 / draws)
    print(f"{draws:,} draws a cell: the Monte Carlo error of a coverage is {error:.1%}.")
    print("least, average: our coverage. Wald: the least of estimate +- 1.96 se. bias: in standard")
    print("deviations. se: over the true one. width: over Wald's. zero: intervals without width.\n")
    print(
        f"{'cell':<48}{'n':>5}{'rows':>5}{'least':>8}{'average':>8}{'Wald':>8}{'bias':>6}{'se':>6}{'width':>7}{'zero':>6}"
    )
    lines = []
    for part in each(cell, tasks):
        lines += part
        for line in part:
            print(
                "{cell:<48}{n:>5}{rows:>5}{least:>8.1%}{average:>8.1%}{wald:>8.1%}{bias:>6.2f}"
                " {se:>5.3g} {width:>6.3g}{zero:>6.0%}".format(**line),
                "  under 93%" if line["least"] < 0.93 else "",
                flush=True,
            )
    short = sum(line["least"] < 0.93 for line in lines)
    print(f"\n{short} of {len(lines)} lines have a row under 93%.")
