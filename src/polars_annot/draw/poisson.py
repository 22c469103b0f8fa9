"""Independent draws."""

import polars as pl

from polars_annot.core.random import KEY, uniform
from polars_annot.core.record import PI


def draw_poisson(units: pl.LazyFrame) -> pl.Series:
    """The keys of the units whose random number falls under their `pi`."""
    return units.filter(uniform(pl.col(KEY)) < pl.col(PI)).select(KEY).collect().to_series()
