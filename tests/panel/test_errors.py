import polars as pl
import pytest

import polars_annot as an

first = pl.int_range(pl.len()) == 0


def spoil(rows, name, value):
    return rows.with_columns(pl.when(first).then(pl.lit(value)).otherwise(name).alias(name))


AT_THE_CALL = {
    "Did you mean 'user'": lambda w: w.panel(unit="usr"),
    "Pass two columns": lambda w: w.panel(entity="user"),
    "`count` must be numeric": lambda w: w.panel(count="site"),
    "Rename `entity`": lambda w: w.panel(w.events.rename({"site": "score"}), entity="score"),
    "`ridge` must be a finite": lambda w: w.panel(ridge=-1),
    "`ridge` must be one of 'auto'": lambda w: w.panel(ridge="yes"),
    "Pass that table too": lambda w: w.panel(units=None),
    "`total` are columns of `units`": lambda w: w.panel(units=None, features=(), total="n"),
    "Polars DataFrame": lambda w: w.panel(units={"user": [1]}),
    "`units` needs the column 'user'": lambda w: w.panel(units=w.units.drop("user")),
    "Cast one of them": lambda w: w.panel(units=w.units.cast({"user": pl.String})),
    "`units` has no rows": lambda w: w.panel(units=w.units.clear()),
    "repeats 1": lambda w: w.panel(units=spoil(w.units, "user", 1)),
    "'user'. is null": lambda w: w.panel(units=spoil(w.units, "user", None)),
    "'age'. must be finite": lambda w: w.panel(units=spoil(w.units, "age", float("nan"))),
    "'region'. is null": lambda w: w.panel(units=spoil(w.units, "region", None)),
    "`total`.*not negative": lambda w: w.panel(total=-pl.col("age")),
    "Convert it to a number": lambda w: w.panel(features=pl.col("user").cast(pl.Date)),
    "terms .'region=west'. twice": lambda w: w.panel(
        features=["region", pl.col("age").alias("region=west")]
    ),
    "already has": lambda w: w.panel(entities=pl.DataFrame({"site": ["a"], "score": [1]})),
    "`ray` must be True": lambda w: w.panel(ray=4),
    "`loss` must be one of": lambda w: w.panel().influence(loss="mse"),
    "itself a loss": lambda w: w.panel().influence(loss="prediction", contrast="age"),
    "but the terms are": lambda w: w.panel().influence(contrast="region"),
    "other than 0": lambda w: w.panel().influence(contrast={"age": 0}),
    "or a list of those": lambda w: w.panel().influence(contrast=[]),
    "`label_norms` must be": lambda w: w.panel().influence(label_norms=-1),
    "no column 'size'": lambda w: w.panel().influence(label_norms="size"),
}


@pytest.mark.parametrize("message", AT_THE_CALL)
def test_bad_arguments(world, message):
    with pytest.raises(an.AnnotError, match=message):
        AT_THE_CALL[message](world)


AT_COLLECT = {
    "not negative.*such as -1": lambda rows: spoil(rows, "n", -1),
    "such as null": lambda rows: spoil(rows, "n", None),
    "such as inf": lambda rows: spoil(rows, "n", float("inf")),
    "such as nan": lambda rows: spoil(rows, "n", float("nan")),
    "`unit`.*is null": lambda rows: spoil(rows, "user", None),
    "`entity`.*is null": lambda rows: spoil(rows, "site", None),
    "no rows": lambda rows: rows.clear(),
}


@pytest.mark.parametrize("message", AT_COLLECT)
@pytest.mark.parametrize("verb", ["counts", "influence", "summary", "spectrum"])
def test_bad_counts(world, verb, message):
    events = AT_COLLECT[message](world.events).lazy()
    if verb == "counts":
        plan = events.annot.counts("user", "site", "n")
    else:
        plan = getattr(world.panel(events), verb)()
    with pytest.raises(an.DataError, match=message):
        plan.collect()


def test_a_unit_without_features(world):
    with pytest.raises(an.DataError, match="no row in `units`: 0, 1"):
        world.panel(units=world.units.slice(2)).influence()


def test_no_activity(world):
    idle = world.events.with_columns(n=0)
    with pytest.raises(an.DataError, match="Every unit has a total of zero"):
        world.panel(idle).influence()
    with pytest.raises(an.DataError, match="No entity has any influence"):
        world.panel(idle, total="age").spectrum()


def test_repeated_entities(world):
    with pytest.raises(an.DataError, match=r"`entities`.*repeats 'a'"):
        world.panel(entities=pl.DataFrame({"site": ["a", "a"]})).influence()


def test_the_missing_extra_is_named(world, monkeypatch):
    monkeypatch.setattr("polars_annot.core.extras.find_spec", lambda _: None)
    with pytest.raises(ImportError, match=r"polars-annot\[ray\]"):
        world.panel(ray=True)
