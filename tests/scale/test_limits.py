"""What cannot fit is refused with its limit, before any of it is made."""

import polars as pl
import pytest

import polars_annot as an

MILLION = 10**6


@pytest.fixture(scope="module")
def rows():
    id = pl.int_range(MILLION)
    return pl.select(id=id, level=id.cast(pl.String), y=id % 2, a=0.4, b=0.6)


def sample_of(rows, **options):
    return rows.annot.design_uniform(100).annot.draw("id", seed=1, **options)


LEVELS = {
    "panel": lambda rows: an.panel(rows, unit="id", entity="y", units=rows, features="level"),
    "balance": lambda rows: sample_of(rows, balance="level"),
    "calibrate": lambda rows: sample_of(rows).annot.calibrate("level"),
    "regression": lambda rows: sample_of(rows).annot.estimate_regression("y", "level"),
}


@pytest.mark.parametrize("use", LEVELS)
def test_a_million_levels(rows, use):
    with pytest.raises(an.DataError, match="'level' has more than 1,000 distinct values, the lim"):
        LEVELS[use](rows)


def test_features_that_pass_the_limit_together(rows):
    units = rows.head(600).with_columns(other=pl.col("level") + "x")
    with pytest.raises(an.DataError, match="1,199 terms, and the limit is 1,000"):
        an.panel(units, unit="id", entity="y", units=units, features=["level", "other"])


def test_label_draws_for_every_row(rows):
    with pytest.raises(an.AnnotError, match=r"1,000,000 rows' labels .* limit of 100,000,000"):
        rows.annot.gibbs(["a", "b"], store_labels=True)


@pytest.mark.parametrize("verb", [an.resample, an.replicate_weights])
def test_replicates_times_rows(rows, verb):
    with pytest.raises(an.DataError, match=r"5,000,000,000 .* limit is 4,294,967,294"):
        verb(rows.lazy(), 5000).collect()
