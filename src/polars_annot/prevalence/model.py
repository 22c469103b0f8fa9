"""The model's arguments: checked at the call, and laid out by bin once the bins are known."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import polars as pl

from polars_annot.core.arguments import number, one_of
from polars_annot.core.errors import ArgumentError
from polars_annot.core.guards import show
from polars_annot.prevalence.bins import PerBin, per_bin, require_numbers
from polars_annot.prevalence.priors import (
    DirichletTree,
    GeneralizedDirichlet,
    Nodes,
    Prior,
    nodes_of,
)

type Response = Literal["learn"] | pl.DataFrame | Collection[Collection[float]]

# A draw of the response has a cell for each pair of bins, and every draw is kept.
MOST_RESPONSE_BINS = 100


@dataclass(frozen=True)
class Injections:
    """A selection known only from trials: of `injected` rows in a bin, `recovered` were detected.

    Each bin's detection probability is inferred with the population, from a uniform prior.

    Examples:
        >>> df = pl.DataFrame({"faint": [1.0, 0.1, 0.0], "bright": [0.2, 1.0, 1.0]})
        >>> trials = an.Injections(injected=200, recovered={"faint": 60, "bright": 190})
        >>> posterior = df.annot.gibbs(["faint", "bright"], selection=trials, seed=1)
        >>> posterior.selection()["estimate"].round(1).to_list()
        [0.3, 0.9]
    """

    injected: PerBin
    recovered: PerBin

    def __post_init__(self) -> None:
        require_numbers("injected", self.injected, ends="[)")
        require_numbers("recovered", self.recovered, ends="[)")


class Numbers(NamedTuple):
    """A model's numbers in the order of the bins. A part that it lacks is empty."""

    nodes: Nodes
    factor: list[float]
    selection: list[float]
    injections: list[tuple[float, float]]
    exposure: list[float]
    prior_rate: list[float]
    tally: list[list[float]]
    init: list[float]


@dataclass(frozen=True)
class Assumptions:
    """The arguments of `gibbs` that describe the model."""

    kind: str
    interim: PerBin | None
    prior: Prior
    rates: bool
    prior_rate: PerBin | None
    exposure: PerBin | None
    selection: PerBin | Injections | None
    detection: str
    response: Response | None
    response_prior: float | None
    init: PerBin | None

    def __post_init__(self) -> None:
        one_of("kind", self.kind, ["likelihood", "log", "posterior"])
        one_of("detection", self.detection, ["bin", "data"])
        if self.rates not in (True, False):
            raise ArgumentError(f"`rates` must be True or False, got {self.rates!r}.")
        if (self.kind == "posterior") != (self.interim is not None):
            raise ArgumentError(
                "kind='posterior' and `interim`, the prior under which the rows' posteriors were "
                "computed, go together. For a classifier, `interim` is the class shares of its "
                "training set; pass interim=1 if those were equal."
            )
        tree = isinstance(self.prior, GeneralizedDirichlet | DirichletTree)
        if self.rates and tree:
            raise ArgumentError(
                f"A {type(self.prior).__name__} is a prior on fractions. With rates=True, "
                "`prior` is the Gamma shape: a number, or one for each bin."
            )
        if not self.rates and (self.exposure is not None or self.prior_rate is not None):
            raise ArgumentError("`exposure` and `prior_rate` are for rates. Pass rates=True.")
        inferred = isinstance(self.selection, Injections)
        if self.detection == "data" and (inferred or self.response is not None):
            raise ArgumentError(
                "With `Injections` or a `response`, the likelihood must be that of a detected "
                "row. Use detection='bin'."
            )
        if isinstance(self.response, str):
            one_of("response", self.response, ["learn"])
        if self.response_prior is not None:
            number("response_prior", self.response_prior)
            if self.response is None:
                raise ArgumentError("`response_prior` needs a `response`, such as 'learn'.")
        for name in ("interim", "exposure", "init", *(() if tree else ("prior",))):
            if getattr(self, name) is not None:
                require_numbers(name, getattr(self, name))
        if self.prior_rate is not None:
            require_numbers("prior_rate", self.prior_rate, ends="[)")
        if self.selection is not None and not inferred:
            require_numbers("selection", self.selection, high=1.0, ends="(]")

    def lay_out(self, bins: pl.Series) -> Numbers:
        """Match every argument to `bins`."""
        if len(bins) < 2:
            raise ArgumentError(
                f"Prevalence needs at least 2 bins, got {bins.to_list()}. Pass one `likelihood` "
                "column for each bin, or one column with `id` and `bin`."
            )

        def values(name: str, default: float, ends: str = "()") -> list[float]:
            given = getattr(self, name)
            return per_bin(name, default if given is None else given, bins, ends=ends)

        nodes = nodes_of(self.prior, bins)
        exposure, prior_rate = values("exposure", 1.0), values("prior_rate", 0.0, "[)")
        injections = []
        if isinstance(self.selection, Injections):
            injections = _beta_parameters(self.selection, bins)
            selection = [found / (found + lost) for found, lost in injections]
            if self.rates:
                _require_proper(bins, injections, nodes.concentration, prior_rate)
        else:
            selection = values("selection", 1.0)
            if not self.rates:
                # Fractions depend on ratios alone, and this leaves the fewest rows to impute.
                most = max(selection)
                selection = [value / most for value in selection]
        factor = [1.0 / value for value in values("interim", 1.0)]
        if self.detection == "data":
            factor = [f / (s * e) for f, s, e in zip(factor, selection, exposure, strict=True)]
        if not self.rates:
            exposure, prior_rate = [], []
        init = [] if self.init is None else values("init", 1.0)
        tally = self._tally(bins)
        return Numbers(nodes, factor, selection, injections, exposure, prior_rate, tally, init)

    def _tally(self, bins: pl.Series) -> list[list[float]]:
        """The response's Dirichlet parameters, before the labelled rows are added."""
        if self.response is None:
            return []
        if len(bins) > MOST_RESPONSE_BINS:
            raise ArgumentError(
                f"A `response` can be inferred for at most {MOST_RESPONSE_BINS} bins, got "
                f"{len(bins):,}. Merge rare bins."
            )
        rows: Collection[Collection[float]]
        if isinstance(self.response, str):
            rows = [[0.0] * len(bins)] * len(bins)
        elif isinstance(self.response, pl.DataFrame):
            rows = _table_rows(self.response, bins)
        else:
            rows = self.response
        listed = isinstance(rows, Collection) and not isinstance(rows, Mapping)
        if not listed or [isinstance(row, Collection) for row in rows] != [True] * len(bins):
            raise ArgumentError(
                f"`response` must be 'learn', a {len(bins)} x {len(bins)} table of counts with "
                "one row for each true bin, or a DataFrame with columns bin, verdict and count."
            )
        prior = self.response_prior or 1.0 / len(bins)
        return [[prior + n for n in per_bin("response", row, bins, ends="[)")] for row in rows]


def _table_rows(table: pl.DataFrame, bins: pl.Series) -> list[list[float]]:
    if not {"bin", "verdict", "count"} <= set(table.columns):
        raise ArgumentError(
            f"A `response` DataFrame needs the columns bin, verdict and count, got {table.columns}."
        )
    place = {bin: k for k, bin in enumerate(bins)}
    rows = [[0.0] * len(bins) for _ in bins]
    for truth, verdict, count in table.select("bin", "verdict", "count").iter_rows():
        if truth not in place or verdict not in place:
            raise ArgumentError(
                f"`response` has a row for {(truth, verdict)!r}. Both must be among the bins: "
                f"{show(bins.to_frame())}."
            )
        rows[place[truth]][place[verdict]] += number("response", count, ends="[)")
    return rows


def _beta_parameters(trials: Injections, bins: pl.Series) -> list[tuple[float, float]]:
    injected = per_bin("injected", trials.injected, bins, ends="[)")
    recovered = per_bin("recovered", trials.recovered, bins, ends="[)")
    for bin, tried, found in zip(bins, injected, recovered, strict=True):
        if found > tried:
            raise ArgumentError(
                f"Bin {bin!r} has {found:g} recovered of {tried:g} injected. `Injections` takes "
                "the injected counts first."
            )
    return [(1 + found, 1 + n - found) for n, found in zip(injected, recovered, strict=True)]


def _require_proper(
    bins: pl.Series, injections: list[tuple[float, float]], shape: list[float], rate: list[float]
) -> None:
    for k, bin in enumerate(bins):
        if rate[k] == 0 and injections[k][0] <= shape[k]:
            raise ArgumentError(
                f"Bin {bin!r} has too few recovered injections to bound its rate, so the "
                "posterior is improper. Pass a positive `prior_rate`."
            )
