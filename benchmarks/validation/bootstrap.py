"""R8: the bootstrap's standard errors and intervals with 2 to 5 clusters a stratum."""

import numpy as np
import polars as pl

import polars_annot as an
from benchmarks.validation.workers import each

# A population has this many clusters a stratum, and samples draw from them with replacement.
CLUSTERS = 2000
MOST_ROWS = 12
REPLICATES = 500
TRUE_DRAWS = 50_000
LAYOUTS = [(1, 5), (4, 2), (4, 3), (4, 5), (16, 2), (16, 5)]
KINDS = ["even", "uneven", "binary", "skewed"]
STATISTICS = {
    "total": (pl.col("y").sum(), np.nansum),
    "mean": (pl.col("y").mean(), np.nanmean),
    "median": (pl.col("y").median(), np.nanmedian),
}


def population(kind, n_strata, rng):
    """Values by stratum, cluster and row, NaN past a cluster's last row.

    "even" is normal, with 8 rows a cluster and half the variance within a stratum between its
    clusters. "uneven" has 4 to 12 rows, and strata whose spreads differ up to threefold. "binary"
    and "skewed" have those sizes, with about 30% ones and with lognormal values.
    """
    shape = (n_strata, CLUSTERS, MOST_ROWS)
    noise = (rng.normal(size=(*shape[:2], 1)) + rng.normal(size=shape)) / np.sqrt(2)
    shift = np.linspace(0, 1, n_strata)[:, None, None]
    values = {
        "even": shift + noise,
        "uneven": shift + noise * (1 + 2 * shift),
        "binary": (shift / 2 + noise > 0.75).astype(float),
        "skewed": np.exp(shift / 2 + noise),
    }[kind]
    sizes = 8 if kind == "even" else rng.integers(4, MOST_ROWS + 1, (*shape[:2], 1))
    return np.where(np.arange(MOST_ROWS) < sizes, values, np.nan)


def samples(values, n, draws, rng):
    """`draws` samples of `n` clusters a stratum: by draw, stratum, cluster and row."""
    picks = rng.integers(CLUSTERS, size=(draws, len(values), n))
    return values[np.arange(len(values))[:, None], picks]


def design_deviation(values, n, function, rng):
    """The statistic's standard deviation over samples, from NumPy alone."""
    chunk = 2000
    parts = (samples(values, n, chunk, rng).reshape(chunk, -1) for _ in range(TRUE_DRAWS // chunk))
    return np.concatenate([function(part, axis=1) for part in parts]).std()


def cell(kind, n_strata, n, draws, rng):
    """Yield each statistic's name, its ratio of standard errors and its coverage, with errors."""
    values = population(kind, n_strata, rng)
    names = [name for name in STATISTICS if (kind, name) != ("binary", "median")]
    expressions = [STATISTICS[name][0].alias(name) for name in names]
    results = []
    for seed, sample in enumerate(samples(values, n, draws, rng)):
        stratum, cluster, _ = np.indices(sample.shape).reshape(3, -1)
        frame = pl.DataFrame({"h": stratum, "c": cluster, "y": sample.ravel()}).drop_nans()
        options = {"strata": "h", "cluster": "c", "seed": seed, "replicates": REPLICATES}
        results.append(an.bootstrap(frame, expressions, **options))
    results = pl.concat(results)
    for name in names:
        function = STATISTICS[name][1]
        truth = function(values) * (n / CLUSTERS if name == "total" else 1)
        rows = results.filter(term=name)
        variances = (rows["se"].to_numpy() / design_deviation(values, n, function, rng)) ** 2
        ratio = np.sqrt(variances.mean())
        error = np.hypot(variances.std() / np.sqrt(draws) / (2 * ratio), (2 * TRUE_DRAWS) ** -0.5)
        covered = ((rows["ci_low"] <= truth) & (rows["ci_high"] >= truth)).mean()
        yield name, ratio, error, covered, np.sqrt(covered * (1 - covered) / draws)


def line(kind, n_strata, n, draws):
    rng, figures = np.random.default_rng([KINDS.index(kind), n_strata, n]), []
    for _, ratio, error, covered, doubt in cell(kind, n_strata, n, draws, rng):
        figures.append(f"{ratio:.2f} ± {error:.2f}" + " *" * int(abs(ratio - 1) > 0.05))
        figures.append(f"{100 * covered:.1f} ± {100 * doubt:.1f}" + " *" * (covered < 0.93))
    figures += [""] * (2 * len(STATISTICS) - len(figures))
    return f"| {kind} | {n_strata} x {n} | " + " | ".join(figures) + " |"


def main(draws=1000):
    """Print the table. A star marks a standard error off by over 5%, or coverage under 93%."""
    print(f"R8: {draws:,} samples a cell; root mean square se / true se, and 95% coverage\n")
    columns = [f"{name} {figure}" for name in STATISTICS for figure in ("se", "coverage")]
    print("| data | strata x clusters | " + " | ".join(columns) + " |")
    print("|" + " --- |" * (len(columns) + 2))
    for found in each(line, [(kind, *layout, draws) for kind in KINDS for layout in LAYOUTS]):
        print(found, flush=True)
