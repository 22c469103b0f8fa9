"""Frames whose labels are all known: the real data sets, and hard synthetic ones."""

import shutil
import subprocess
from functools import cache

import numpy as np
import polars as pl

import polars_annot  # noqa: F401

ROWS = 20_000
# The labels of each panel.
PANELS = {
    "nycflights13": ["boeing", "airbus", "seats"],
    "online_retail": ["christmas", "dear", "median_price"],
}


@cache
def items(data, name):
    return pl.read_parquet(data / name / "items.parquet").with_row_index("id")


@cache
def cifar(data):
    """The classifier's verdict and doubt, and whether it is right."""
    chances = pl.concat_list(pl.col("^p_.*$"))
    best = chances.list.max()
    return items(data, "cifar10_probs").with_columns(
        cat=pl.col("true_class") == 3,
        says_cat=chances.list.arg_max() == 3,
        right=chances.list.arg_max() == pl.col("true_class"),
        confidence=best,
        doubt=(best * (1 - best)).clip(0.0).sqrt(),
    )


@cache
def fish(data, name):
    """Whether each fish is from the commonest stock, and its posterior for that stock."""
    frame = pl.read_parquet(data / name / "loglik.parquet").with_row_index("id")
    stock = (
        pl.read_parquet(data / name / "classes.parquet").sort("n", "collection").row(-1, named=True)
    )
    logs = pl.col("^loglik_.*$")
    odds = pl.sum_horizontal((logs - pl.col(stock["column"])).exp())
    return frame.select("id", own=pl.col("true_collection") == stock["collection"], chance=1 / odds)


@cache
def panel(data, name):
    counts, units, entities = (
        pl.read_parquet(data / name / f"{part}.parquet") for part in ("panel", "units", "entities")
    )
    if name == "nycflights13":
        names = {"unit": "route_month", "entity": "tailnum"}
        units = units.with_columns(log_distance=pl.col("distance").log())
        features = ["origin", "log_distance"]
        units = units.with_columns(outcome="month")
        entities = entities.with_columns(embraer=pl.col("manufacturer") == "EMBRAER")
    else:
        names = {"unit": "customer_id", "entity": "stock_code"}
        units = units.with_columns(log_invoices=pl.col("n_invoices").log())
        features = ["uk", "log_invoices"]
        units = units.with_columns(outcome=pl.col("first_month").rank("dense"))
        entities = entities.with_columns(dear=pl.col("median_price") > 2)
    return counts.annot.panel(
        **names, count="count", units=units, features=features, entities=entities
    )


@cache
def influence(data, name, loss="coefficient"):
    return panel(data, name).influence(loss=loss).with_row_index("id")


@cache
def rare(share):
    """A rare 0/1 label, with a near-perfect, a fair and a useless judge, and heavy-tailed sizes."""
    rng = np.random.default_rng(1)
    label = rng.permutation(ROWS) < share * ROWS
    fair = 1 / (1 + np.exp(-(3 * label + rng.normal(size=ROWS) + np.log(share) - 1)))
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "y": label,
            "sharp": label ^ (rng.random(ROWS) < np.where(label, 0.05, 0.002)),
            "fair": fair,
            "doubt": np.sqrt(fair * (1 - fair)),
            "useless": rng.random(ROWS),
            "size": rng.lognormal(0, 1.5, ROWS),
            "part": rng.choice(list("abcd"), ROWS, p=[0.5, 0.3, 0.15, 0.05]),
        }
    )


@cache
def skewed():
    """Numeric labels, from a light tail to one with no variance."""
    rng = np.random.default_rng(4)
    lognormal = {f"lognormal {sigma}": rng.lognormal(0, sigma, ROWS) for sigma in (1, 2)}
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "normal": rng.normal(size=ROWS),
            "exponential": rng.exponential(size=ROWS),
            **lognormal,
            "Pareto 1.5": rng.pareto(1.5, ROWS),
        }
    )


@cache
def ledger():
    """Lognormal book values; true values near them and far from them; and errors on a tenth."""
    rng = np.random.default_rng(5)
    book = rng.lognormal(0, 1.5, ROWS)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "book": book,
            "band": np.floor(np.log(book) / 1.5).clip(-2, 2),
            "near": book * rng.lognormal(0, 0.2, ROWS),
            "far": book * rng.lognormal(0, 1, ROWS),
            "error": book * (rng.random(ROWS) < 0.1),
        }
    )


@cache
def unlike():
    """Labels that follow a long-tailed size or a category closely, and very uneven clusters."""
    rng = np.random.default_rng(6)
    size, level = rng.pareto(2, ROWS) + 0.05, np.minimum(rng.zipf(1.5, ROWS), 300)
    group, noise = rng.choice(3, ROWS, p=[0.5, 0.3, 0.2]), rng.normal(size=ROWS)
    cluster = rng.zipf(1.6, ROWS) % 97 + 97 * rng.integers(8, size=ROWS)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS),
            "size": size,
            "level": level.astype(str),
            "group": group,
            "cluster": cluster,
            "close": size + noise / 10,
            "by_group": size * (1 + group) + noise / 10,
            "by_level": rng.normal(size=301)[level] + noise / 20,
            "by_cluster": rng.normal(size=cluster.max() + 1)[cluster] + noise,
            "audited": size * np.where(rng.random(ROWS) < 0.03, rng.lognormal(size=ROWS), 1),
        }
    )


# Populations that ship with R packages: the package, then `y`, `x`, `stratum` and `cluster`.
CENSUSES = {
    "MU284": ("sampling", "RMT85", "P75", "REG", "CL"),
    "belgianmunicipalities": ("sampling", "TaxableIncome", "Tot03", "Province", "Arrondiss"),
    "swissmunicipalities": ("sampling", "Pop65P", "POPTOT", "REG", "CT"),
    "apipop": ("survey", "api00", "api99", "stype", "dnum"),
    "midwest": ("ggplot2", "popblack", "poptotal", "state", "county"),
    # The interval rule was not shaped on the rest. Keep it so: they are its independent test.
    "diamonds": ("ggplot2", "price", "carat", "cut", "depth"),
    "CPS1988": ("AER", "wage", "education + 1", "region", "experience"),
    "Exam": ("mlmRev", "normexam", "standLRT + 4", "sex", "school"),
    "baseball": ("plyr", "hr", "ab + 1", "year %/% 50", "team"),
}


@cache
def census(name):
    """One of `CENSUSES`, or None without R and its package."""
    package, *columns = CENSUSES[name]
    script = (
        f"data({name.removesuffix('pop')}, package = '{package}'); "
        f"write.csv(with({name}, data.frame({', '.join(columns)})), row.names = FALSE)"
    )
    if not shutil.which("Rscript"):
        return None
    done = subprocess.run(["Rscript", "-e", script], capture_output=True)
    if done.returncode:
        return None
    names = ["y", "x", "stratum", "cluster"]
    return pl.read_csv(done.stdout, new_columns=names, infer_schema_length=None).with_row_index(
        "id"
    )


@cache
def clustered():
    """400 clusters of 5 to 45 rows, with a normal, a common and a rare label that they share in."""
    rng = np.random.default_rng(2)
    cluster = np.repeat(np.arange(400), rng.integers(5, 46, 400))
    value = rng.normal(size=400)[cluster] * 0.5 + rng.normal(size=len(cluster))
    return pl.DataFrame(
        {
            "id": np.arange(len(cluster)),
            "cluster": cluster,
            "half": cluster % 2,
            "value": value,
            "common": value > 0.5,
            "rare": value > 2.3,
            "judge": value + rng.normal(size=len(cluster)) * 0.7,
        }
    )
