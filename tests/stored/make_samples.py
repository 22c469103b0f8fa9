"""Store samples and filled-in sheets in the current format, in `format-N/`.

The files stand for those that users hold, so one that exists is never written again. Their data
and labels are simulated: `truth` is what a sheet's `y` says.
"""

from pathlib import Path

import numpy as np
import polars as pl

import polars_annot as an
from polars_annot.core.record import FORMAT

FOLDER = Path(__file__).parent / f"format-{FORMAT}"
N_ROWS = 120


def rows():
    rng = np.random.default_rng(0)
    judge, number = rng.uniform(0.05, 0.95, N_ROWS).round(2), pl.int_range(N_ROWS)
    return pl.DataFrame({"judge": judge, "truth": rng.random(N_ROWS) < judge}).with_columns(
        id=number * 7 - 100,
        name=pl.format("réponse {}", number),
        model=pl.format("m{}", number % 3),
        chat=number // 4,
    )


def entities():
    rng = np.random.default_rng(1)
    visits = pl.DataFrame({"user": rng.integers(40, size=900), "id": rng.integers(80, size=900)})
    users = pl.DataFrame({"user": range(40), "age": rng.integers(20, 70, 40)})
    sites = pl.DataFrame({"id": range(80), "truth": rng.random(80) < 0.4})
    panel = an.panel(
        visits, unit="user", entity="id", units=users, features=["age"], entities=sites
    )
    return panel.influence()


def samples():
    frame = rows()
    pilot = an.design_stratified(frame, 18, "model", proxy="judge")
    pilot = an.draw(pilot, "name", seed=1, spread="judge")
    pilot = an.attach(pilot, pilot.filter("selected").select("name", y="truth"), "y")
    prices = {"label_cost": 1.0, "proxy_cost": 0.2}
    priced = an.design_cost_optimal(frame, 40, **prices, pilot=frame, label="truth", proxy="judge")
    unequal = an.design_pps(frame, 30, "judge")
    return {
        "stratified": an.top_up(pilot, 12, seed=2),
        "panel": an.draw(an.design_optimal(entities(), 25), "id", seed=3),
        "cluster": an.draw(an.design_cluster(frame, 8, "chat"), ["model", "id"], seed=4),
        "two-phase": an.draw(priced, "id", seed=5),
        "declared": an.declare(frame, selected=pl.col("chat") % 4 == 0, strata="model"),
        "survey": an.declare(frame.head(30), weight=1 / pl.col("judge"), strata="model", id="id"),
        "calibrated": an.calibrate(an.draw(unequal, "id", seed=6, method="poisson"), "judge"),
        "trimmed": an.trim(an.draw(unequal, seed=7), 5),
    }


def main():
    FOLDER.mkdir(exist_ok=True)
    for name, sample in samples().items():
        stored, sheet = FOLDER / f"{name}.parquet", FOLDER / f"{name}.csv"
        if stored.exists():
            continue
        sample.write_parquet(stored)
        an.write_sheet(sample, sheet, columns="truth", label="y", choices=["yes", "no"])
        answer = pl.when("truth").then(pl.lit("yes")).otherwise(pl.lit("no"))
        pl.read_csv(sheet).with_columns(y=answer).write_csv(sheet, include_bom=True)


if __name__ == "__main__":
    main()
