"""The demo's two jobs. Each gives its estimates beside the census and a uniform sample's."""

from dataclasses import dataclass
from importlib.resources import files

import polars as pl

import polars_annot as an
from polars_annot.core.arrays import np

SEED = 1


@dataclass(frozen=True)
class Comparison:
    """`census` is the value from all labels, for each row of `planned` and `uniform`."""

    question: str
    names: list[str]
    census: list[float]
    planned: pl.DataFrame
    uniform: pl.DataFrame


def late_arrivals(n: int = 300) -> Comparison:
    """A table of rows: the label is a late arrival, and the cheap proxy the departure delay."""
    flights = read("arrivals").with_columns(late=pl.col("arr_delay") > 15)
    labels, unlabelled = flights.select("flight", "late"), flights.drop("arr_delay", "late")
    left_late = (pl.col("dep_delay") > 15).alias("left_late")
    unlabelled = unlabelled.with_columns(left_late)

    def labelled(design: pl.DataFrame, spread: str | None = None) -> pl.DataFrame:
        return _label(an.draw(design, "flight", seed=SEED, spread=spread), labels)

    def overall_and_by_airport(sample: pl.DataFrame, proxy: list[str] | None) -> pl.DataFrame:
        each = an.estimate_mean(sample, "late", proxy=proxy, by="origin").drop("origin")
        return pl.concat([an.estimate_mean(sample, "late", proxy=proxy), each])

    planned = labelled(an.design_stratified(unlabelled, n, "origin"), spread="dep_delay")
    census = flights.group_by("origin").agg(pl.col("late").mean()).sort("origin")
    return Comparison(
        f"What share of January's {flights.height:,} flights arrived over 15 minutes late?\n"
        f"{n} arrivals are looked up. The departure delay is the cheap proxy.",
        ["all airports", *census["origin"]],
        [flights.select(pl.col("late").mean()).item(), *census["late"]],
        overall_and_by_airport(planned, ["dep_delay", "left_late"]),
        overall_and_by_airport(labelled(an.design_uniform(unlabelled, n)), None),
    )


def boeing_share(n: int = 200) -> Comparison:
    """A panel regression: the units are routes in a month, and the entities are aircraft."""
    counts, routes, labels = read("counts"), read("routes"), read("aircraft")
    panel = an.panel(
        counts,
        unit="route_month",
        entity="tailnum",
        count="flights",
        units=routes,
        features=["thousand_miles", "origin"],
    )
    aircraft = panel.influence()
    planned = an.draw(an.design_optimal(aircraft, n), "tailnum", seed=SEED)
    uniform = an.draw(an.design_uniform(aircraft, n), "tailnum", seed=SEED, method="fixed")
    return Comparison(
        "How does Boeing's share of a route's flights in a month vary with distance and airport?\n"
        f"{routes.height:,} route-months use {aircraft.height:,} aircraft, "
        f"and the makers of {n} are looked up.",
        panel.terms,
        _least_squares(counts.join(labels, on="tailnum"), routes),
        an.estimate_coefficients(_label(planned, labels), "boeing"),
        an.estimate_coefficients(_label(uniform, labels), "boeing"),
    )


def read(name: str) -> pl.DataFrame:
    """One of the tables that ship with the package."""
    return pl.read_parquet((files("polars_annot.demo") / f"{name}.parquet").read_bytes())


def _label(sample: pl.DataFrame, truth: pl.DataFrame) -> pl.DataFrame:
    """Stand in for the person who labels: reveal the truth of the selected rows only."""
    key, label = truth.columns
    return an.attach(sample, truth.join(sample.filter("selected"), on=key, how="semi"), label)


def _least_squares(counts: pl.DataFrame, routes: pl.DataFrame) -> list[float]:
    """The regression with every label, worked out without the package."""
    share = pl.col("flights").filter("boeing").sum() / pl.col("flights").sum()
    rows = counts.group_by("route_month").agg(share=share).join(routes, on="route_month")
    airports = [rows["origin"] == name for name in rows["origin"].unique().sort()[1:]]
    features = np.column_stack([np.ones(rows.height), rows["thousand_miles"], *airports])
    return [float(value) for value in np.linalg.lstsq(features, rows["share"].to_numpy())[0]]
