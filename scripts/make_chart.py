"""Write docs/images/estimates.svg from the packaged flight data. Needs `vl-convert-python`."""

from pathlib import Path

import altair as alt
import polars as pl

import polars_annot as an
from polars_annot.demo.jobs import late_arrivals

TARGET = Path(__file__).parents[1] / "docs" / "images" / "estimates.svg"
N_LABELS = 300


def main() -> None:
    job = late_arrivals(N_LABELS)
    airport = pl.Series("airport", job.names)
    table = pl.concat(
        rows.select(airport, pl.lit(name).alias("method"), "estimate", "ci_low", "ci_high")
        for name, rows in {"polars-annot": job.planned, "uniform, no proxy": job.uniform}.items()
    )
    estimates = an.Annot(table).plot.estimates(color="method")
    census = alt.Chart(pl.DataFrame({"name": job.names, "estimate": job.census}))
    ticks = census.mark_tick(color="black", thickness=1.5, size=28).encode(
        x="estimate:Q", y="name:N"
    )
    for layer in (ticks, *estimates.layer[:2]):
        layer.encoding.x["title"] = "share of flights over 15 minutes late"
        layer.encoding.x["axis"] = alt.Axis(format="%", tickCount=6)
    title = alt.Title(
        f"Late arrivals from {N_LABELS} labels",
        subtitle="95% intervals from one draw. Black: the value from every label.",
    )
    chart = alt.layer(ticks, estimates).properties(title=title, height=170)
    chart = chart.configure_legend(orient="bottom")
    TARGET.parent.mkdir(exist_ok=True)
    chart.save(TARGET)


if __name__ == "__main__":
    main()
