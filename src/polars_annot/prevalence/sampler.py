"""The verbs `gibbs` and `estimate_prevalence`."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Literal

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.bridge import AnyFrame, Frame, run
from polars_annot.core.columns import Column, Columns, Table
from polars_annot.core.errors import AnnotError, ArgumentError
from polars_annot.core.random import make_seed
from polars_annot.prevalence.bins import PerBin
from polars_annot.prevalence.model import Assumptions, Injections, Response
from polars_annot.prevalence.posterior import SUMMARY, Posterior
from polars_annot.prevalence.priors import Prior
from polars_annot.prevalence.settings import LEAST_ESS, MOST_RHAT, Settings
from polars_annot.prevalence.source import Source, Stored, find_source


class ConvergenceError(AnnotError):
    """The cap on draws came before convergence. `posterior` holds the draws so far."""

    def __init__(self, message: str, posterior: Posterior) -> None:
        super().__init__(message)
        self.posterior = posterior

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.posterior)


def gibbs(
    frame: AnyFrame,
    likelihood: Columns,
    *,
    kind: Literal["likelihood", "log", "posterior"] = "likelihood",
    interim: PerBin | None = None,
    id: Columns | None = None,
    bin: Column | None = None,
    weight: Column | None = None,
    label: Column | None = None,
    prior: Prior = 1.0,
    rates: bool = False,
    prior_rate: PerBin | None = None,
    exposure: PerBin | None = None,
    selection: PerBin | Injections | None = None,
    detection: Literal["bin", "data"] = "bin",
    response: Response | None = None,
    response_prior: float | None = None,
    chains: int = 4,
    warmup: int = 500,
    draws: int | None = None,
    max_draws: int = 50_000,
    thin: int = 1,
    init: PerBin | None = None,
    store_labels: Stored = False,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Posterior:
    """Sample the bins' fractions, or rates, given each row's likelihood of being in each bin.

    The posterior is `p(rho) ∝ prior(rho) prod_i (sum_k L_ik rho_k)^w_i`. Each iteration draws
    every row's bin and then the population (Tanner and Wong 1987), and adds exact Metropolis
    moves with the bins summed out, which keep it mixing where the likelihoods are broad. It runs
    at once, on a LazyFrame too. An argument "by bin" is one number, a list in the order of the
    bins, or a dict.

    Args:
        frame: The rows.
        likelihood: One column a bin, which takes the column's name; or one column, with `id` and
            `bin`, where a pair that is left out has likelihood zero.
        kind: Whether the values are likelihoods, their logs, or posteriors under `interim`.
        interim: By bin, the prior under which the posteriors were computed, in any scale.
        id: Columns that identify a row. With them, the order of the rows does not matter.
        bin: For long input. The bins are its sorted values, or an Enum's categories.
        weight: How many identical rows each stands for; whole numbers.
        label: A row's true bin, or null. For wide input, a column's name or position. In a drawn
            sample, only selected rows' labels are used.
        prior: By bin, the Dirichlet concentration, or with `rates` the Gamma shape; or a
            `GeneralizedDirichlet` or `DirichletTree`.
        rates: Infer each bin's Poisson rate for a unit of exposure, instead of its fraction.
        prior_rate: By bin, the Gamma prior's rate. The default, 0, sets no scale.
        exposure: By bin, for rates. The default is 1.
        selection: By bin, the probability that a member becomes a row; or `Injections`.
        detection: "bin" if the likelihoods are those of detected rows. "data" if detection
            depends only on the measured data and the likelihoods take no account of it.
        response: Trust only each row's verdict, its largest value, and infer how verdicts follow
            from bins: from the labelled rows ("learn"), and from a confusion table if this is
            one. That is K lists of K counts, true bins down, or a frame with `bin`, `verdict`
            and `count`.
        response_prior: The Dirichlet concentration of each cell of the response; 1/K by default.
        chains: Independent chains.
        warmup: Iterations of each chain to tune on and discard.
        draws: Draws to keep from each chain. None runs until every bin has a bulk ESS of 400
            and an R-hat of at most 1.01.
        max_draws: The cap for `draws=None`.
        thin: Iterations for each kept draw.
        init: By bin, the fractions or rates from which each chain makes its first sweep.
        store_labels: The rows for `Posterior.labels`: True for all, a Boolean column or
            expression, or row numbers.
        seed: Without one, a seed is made; see `Posterior.seed`.
        threads: Chains to run at a time; by default Polars' thread count. It changes no draw.
        progress: Show a bar. By default a terminal shows one after two seconds.

    Raises:
        ConvergenceError: `max_draws` came first. The error carries the posterior.

    Examples:
        >>> df = pl.DataFrame({"cat": [0.9, 0.1], "dog": [0.1, 0.9], "n": [700, 300]})
        >>> posterior = df.annot.gibbs(["cat", "dog"], weight="n", seed=1)
        >>> posterior.summary()["estimate"].round(2).to_list()
        [0.75, 0.25]
    """
    table, _, sample = _prepare(locals())
    return sample(table.frame.lazy())


def estimate_prevalence(
    frame: Frame,
    likelihood: Columns,
    *,
    kind: Literal["likelihood", "log", "posterior"] = "likelihood",
    interim: PerBin | None = None,
    id: Columns | None = None,
    bin: Column | None = None,
    weight: Column | None = None,
    label: Column | None = None,
    prior: Prior = 1.0,
    rates: bool = False,
    prior_rate: PerBin | None = None,
    exposure: PerBin | None = None,
    selection: PerBin | Injections | None = None,
    detection: Literal["bin", "data"] = "bin",
    response: Response | None = None,
    response_prior: float | None = None,
    chains: int = 4,
    warmup: int = 500,
    draws: int | None = None,
    max_draws: int = 50_000,
    thin: int = 1,
    init: PerBin | None = None,
    store_labels: Stored = False,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    level: float = 0.95,
) -> Frame:
    """Estimate the bins' fractions or rates from uncertain rows: the lazy summary of `gibbs`.

    It takes the arguments of `gibbs`, and `level` for the credible interval. The result has one
    row a bin, with `bin`, `estimate`, `se`, `ci_low`, `ci_high`, `ess` and `rhat`.

    Examples:
        >>> lf = pl.LazyFrame({"cat": [0.9, 0.1], "dog": [0.1, 0.9], "n": [700, 300]})
        >>> shares = lf.annot.estimate_prevalence(["cat", "dog"], weight="n", seed=1).collect()
        >>> shares.select("bin", pl.col("estimate").round(2)).rows()
        [('cat', 0.75), ('dog', 0.25)]
    """
    table, source, sample = _prepare(locals())
    number("level", level, high=1.0)
    if store_labels is not False:
        raise ArgumentError("A summary holds no labels. Use `gibbs(...).labels()` for them.")
    dtype = pl.String() if source.bin is None else table.schema[source.bin]
    gives = {"bin": dtype} | dict.fromkeys(SUMMARY, pl.Float64())
    step = lambda plan: sample(plan).summary(level=level)  # noqa: E731
    prepared: Frame = table.frame
    return run(prepared, "estimate_prevalence", step, reads=source.reads, gives=gives, hold=False)


def _prepare(
    given: dict[str, Any],
) -> tuple[Table[Any], Source, Callable[[pl.LazyFrame], Posterior]]:
    """Check a verb's arguments, and return the function that reads the rows and samples."""
    given = given | {"seed": make_seed(given["seed"])}
    assumed = Assumptions(**{field.name: given[field.name] for field in fields(Assumptions)})
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    table = Table(given["frame"])
    columns = ("likelihood", "id", "bin", "weight", "label", "store_labels")
    source = find_source(table, *(given[name] for name in columns))
    if source.names is not None:
        assumed.lay_out(source.names)

    def sample(plan: pl.LazyFrame) -> Posterior:
        from polars_annot.prevalence.fit import Fit

        posterior = Posterior(
            Fit.run(plan.select(source.reads).collect(), source, assumed, settings)
        )
        if settings.draws is None and not posterior.converged:
            raise ConvergenceError(_shortfall(posterior), posterior)
        return posterior

    return table, source, sample


def _shortfall(posterior: Posterior) -> str:
    summary = posterior.summary().fill_null(float("nan"))
    slowest, widest = summary.sort("ess").row(0, named=True), summary["rhat"].to_numpy().max()
    return (
        f"{posterior!r} reached the cap on draws before converging: the least ESS is "
        f"{slowest['ess']:.0f}, in bin {slowest['bin']!r} ({LEAST_ESS} is needed), and the largest "
        f"R-hat is {widest:.3f} ({MOST_RHAT} is allowed). Raise `max_draws` or `thin`, continue "
        "with this error's `.posterior.extend(n)`, or merge bins that the rows cannot tell apart."
    )
