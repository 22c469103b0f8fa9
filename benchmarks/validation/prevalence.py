"""Whether the prevalence sampler is right: simulation-based calibration, and real coverage.

Calibration (Talts et al. 2018): draw the truth from the prior and rows from the truth. The
truth's rank among a correct sampler's draws is then uniform. The simulators here share no code
with the sampler.
"""

import numpy as np
import polars as pl
from scipy import stats

import polars_annot as an

BINS = list("abcde")
K = len(BINS)
ROWS = 150
DRAWS = 99
CELLS = 10  # of the ranks' histogram
ALPHA = np.array([1.0, 2.0, 0.7, 3.0, 1.0])
SELECTION = np.array([0.1, 0.3, 0.5, 0.9, 0.6])
EXPOSURE = np.array([4.0, 1.0, 2.0, 3.0, 8.0])


def measured(rng, bins):
    """Each row's bin, measured with an error of one bin."""
    return bins + rng.standard_normal(len(bins))


def likelihoods(x):
    return pl.DataFrame(stats.norm.pdf(x[:, None], np.arange(K)), BINS, orient="row")


def rows_of(rng, shares):
    return rng.choice(K, ROWS, p=shares / shares.sum())


def frame_of(rng, shares):
    return likelihoods(measured(rng, rows_of(rng, shares)))


def dirichlet(rng):
    truth = rng.dirichlet(ALPHA)
    return truth, frame_of(rng, truth), {"prior": ALPHA}


def sparse_dirichlet(rng):
    gammas = rng.gamma(1 / K, size=K)
    truth = gammas / gammas.sum()
    return truth, frame_of(rng, truth), {"prior": 1 / K}


def generalized_dirichlet(rng):
    a, b = [1.0, 4.0, 0.6, 2.0], [6.0, 3.0, 1.0, 5.0]
    parts = np.append(rng.beta(a, b), 1.0)
    truth = parts * np.append(1.0, np.cumprod(1 - parts[:-1]))
    return truth, frame_of(rng, truth), {"prior": an.GeneralizedDirichlet(a, b)}


def dirichlet_tree(rng):
    top, odd, even = rng.dirichlet([2, 1]), rng.dirichlet([8, 4, 0.5]), rng.dirichlet([1, 6])
    truth = np.empty(K)
    truth[::2], truth[1::2] = top[0] * odd, top[1] * even
    tree = {"odd": (2, {"a": 8, "c": 4, "e": 0.5}), "even": (1, {"b": 1, "d": 6})}
    return truth, frame_of(rng, truth), {"prior": an.DirichletTree(tree)}


def rates(rng, selection=SELECTION, given=SELECTION):
    truth = rng.gamma(3.0, 1 / 0.2, K)
    bins = np.repeat(np.arange(K), rng.poisson(truth * EXPOSURE * selection))
    options = {"prior": 3.0, "prior_rate": 0.2, "exposure": EXPOSURE, "selection": given}
    return truth, likelihoods(measured(rng, bins)), {"rates": True, **options}


def selection(rng):
    truth = rng.dirichlet(ALPHA)
    return truth, frame_of(rng, truth * SELECTION), {"prior": ALPHA, "selection": SELECTION}


def selection_on_data(rng):
    truth, threshold = rng.dirichlet(ALPHA), 1.0
    x = measured(rng, rng.choice(K, 20 * ROWS, p=truth))
    chance = stats.norm.sf(threshold, np.arange(K))
    options = {"prior": ALPHA, "selection": chance, "detection": "data"}
    return truth, likelihoods(x[x > threshold][:ROWS]), options


def trials(rng):
    chance = rng.uniform(size=K)
    return chance, an.Injections(15, rng.binomial(15, chance))


def injections(rng):
    truth, (chance, given) = rng.dirichlet(ALPHA), trials(rng)
    return truth, frame_of(rng, truth * chance), {"prior": ALPHA, "selection": given}


def rates_with_injections(rng):
    return rates(rng, *trials(rng))


def verdicts_of(rng, response, bins):
    verdict = (rng.random((len(bins), 1)) > response.cumsum(axis=1)[bins, :-1]).sum(axis=1)
    return pl.DataFrame(np.eye(K)[verdict], BINS, orient="row")


def tallied_response(rng, selection=1.0):
    truth, response = rng.dirichlet(ALPHA), rng.dirichlet([0.5] * K, K)
    frame = verdicts_of(rng, response, rows_of(rng, truth * selection))
    options = {"response": rng.multinomial(20, response), "response_prior": 0.5}
    return truth, frame, {"prior": ALPHA, "selection": selection, **options}


def response_with_selection(rng):
    return tallied_response(rng, SELECTION)


def with_labels(frame, bins, labelled):
    return frame.with_columns(truth=pl.when(pl.Series(labelled)).then(pl.Series(bins)))


def learned_response(rng):
    truth, response = rng.dirichlet(ALPHA), rng.dirichlet([1 / K] * K, K)
    bins = rows_of(rng, truth)
    frame = with_labels(verdicts_of(rng, response, bins), bins, np.arange(ROWS) < 25)
    return truth, frame, {"prior": ALPHA, "response": "learn", "label": "truth"}


def labelled_rows(rng):
    truth = rng.dirichlet(ALPHA)
    bins = rows_of(rng, truth)
    x = measured(rng, bins)
    frame = with_labels(likelihoods(x), bins, np.abs(x - 1.5) < 0.3)
    return truth, frame, {"prior": ALPHA, "label": "truth"}


def weights(rng):
    truth = rng.dirichlet(ALPHA)
    edges = np.array([-np.inf, *np.arange(-1, 5.5, 0.5), np.inf])
    response = np.diff(stats.norm.cdf(edges[:, None], np.arange(K)), axis=0)
    counts = rng.multinomial(1000, response @ truth)
    frame = pl.DataFrame(response, BINS, orient="row").with_columns(n=counts)
    return truth, frame, {"prior": ALPHA, "weight": "n"}


MODELS = [
    dirichlet,
    sparse_dirichlet,
    generalized_dirichlet,
    dirichlet_tree,
    rates,
    selection,
    selection_on_data,
    injections,
    rates_with_injections,
    tallied_response,
    response_with_selection,
    learned_response,
    labelled_rows,
    weights,
]


def calibrate(model, n_runs, seed=0):
    """Return the p-value of uniform ranks, and how often the central 90% holds the truth.

    The p-value is the least of the bins' chi-square tests, times the number of bins.
    """
    rng = np.random.default_rng([seed, MODELS.index(model)])
    ranks = np.empty((n_runs, K), int)
    for run in range(n_runs):
        truth, frame, options = model(rng)
        posterior = frame.annot.gibbs(
            BINS, chains=1, warmup=50, draws=DRAWS, thin=4, seed=run, **options
        )
        draws = posterior.draws()["value"].to_numpy().reshape(DRAWS, K)
        ranks[run] = (draws < truth).sum(axis=0)
    counts = [np.bincount(rank * CELLS // (DRAWS + 1), minlength=CELLS) for rank in ranks.T]
    p_value = min(K * stats.chisquare(counts, axis=1).pvalue.min(), 1.0)
    return p_value, ((ranks >= 5) & (ranks < 95)).mean()


def shifted_cifar(data, n_runs, n_rows=5000, n_labels=500):
    """Intervals for class shares drawn from a flat Dirichlet, with images resampled to match."""
    items = pl.read_parquet(data / "cifar10_probs" / "items.parquet").sort("true_class")
    scores = [f"p_{k}" for k in range(10)]
    items = items.with_columns(doubt=(1 - pl.max_horizontal(scores)).clip(0).sqrt())
    sizes = np.bincount(items["true_class"])
    rng, found = np.random.default_rng(0), []
    for run in range(n_runs):
        truth = rng.dirichlet(np.ones(10))
        classes = rng.choice(10, n_rows, p=truth)
        frame = items[(sizes.cumsum() - sizes)[classes] + rng.integers(sizes[classes])]
        uniform = frame.annot.design_uniform(n_labels).annot.draw(seed=run)
        active = frame.annot.design_active(n_labels, "doubt").annot.draw(seed=run)
        learn = {"label": "true_class", "response": "learn"}
        recipes = {
            "scores taken as calibrated": (frame, {"kind": "posterior", "interim": 1}),
            "learned response, uniform labels": (uniform, learn),
            "learned response, active labels": (active, learn),
        }
        for recipe, (rows, options) in recipes.items():
            summary = rows.annot.estimate_prevalence(scores, seed=run, **options)
            found.append(summary.with_columns(recipe=pl.lit(recipe), run=run, truth=truth))
    runs = (
        pl.concat(found)
        .group_by("recipe", "run", maintain_order=True)
        .agg(
            covered=pl.col("truth").is_between("ci_low", "ci_high").mean(),
            width=(pl.col("ci_high") - pl.col("ci_low")).mean(),
            square=((pl.col("estimate") - pl.col("truth")) ** 2).mean(),
        )
    )
    return runs.group_by("recipe", maintain_order=True).agg(
        coverage=pl.col("covered").mean(),
        error=pl.col("covered").std() / n_runs**0.5,
        width=pl.col("width").mean(),
        rmse=pl.col("square").mean().sqrt(),
    )


def main(data, n_runs=1000):
    error = (0.9 * 0.1 / n_runs) ** 0.5
    print(f"Calibration: {n_runs:,} runs a model, {K} bins; Monte Carlo error at most {error:.1%}")
    print("| model | p-value of uniform ranks | coverage of 90% intervals |\n| --- | --- | --- |")
    for model in MODELS:
        p_value, coverage = calibrate(model, n_runs)
        print(
            f"| {model.__name__.replace('_', ' ')} | {p_value:.3f} | {coverage:.1%} |", flush=True
        )
    if data is None:
        print("\ncifar10_probs: skipped, since it needs --data")
        return
    print(f"\ncifar10_probs at shifted shares: {n_runs:,} runs of 5,000 images and 500 labels")
    print("| recipe | coverage of 95% intervals | mean width | RMSE |\n| --- | --- | --- | --- |")
    for recipe, coverage, error, width, rmse in shifted_cifar(data, n_runs).rows():
        print(f"| {recipe} | {coverage:.1%} ± {error:.1%} | {width:.4f} | {rmse:.4f} |")
