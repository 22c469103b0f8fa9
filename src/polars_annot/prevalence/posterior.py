"""`Posterior`: the draws of a run, and what can be read from them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_annot.core.arguments import number, whole
from polars_annot.core.errors import ArgumentError
from polars_annot.prevalence.settings import require_room_for_labels

if TYPE_CHECKING:
    from polars_annot.prevalence.fit import Fit

SUMMARY = ("estimate", "se", "ci_low", "ci_high", "ess", "rhat")


class Posterior:
    """What `gibbs` returns. It never changes: `extend` gives a new one.

    Examples:
        >>> df = pl.DataFrame({"a": [1.0, 0.9, 0.2], "b": [0.0, 0.1, 0.8]})
        >>> posterior = df.annot.gibbs(["a", "b"], draws=100, store_labels=True, seed=1)
        >>> posterior.extend(50)
        Posterior(2 bins, 4 chains of 150 draws, seed=1)
        >>> posterior.labels().filter(row=0)["bin"].unique().to_list()
        ['a']
    """

    def __init__(self, fit: Fit) -> None:
        self._fit = fit

    def __repr__(self) -> str:
        chains, draws, bins = self._fit.values.shape
        return f"Posterior({bins} bins, {chains} chains of {draws:,} draws, seed={self.seed})"

    @property
    def seed(self) -> int:
        """The seed that was given or made."""
        return self._fit.chains.settings.seed

    @property
    def converged(self) -> bool:
        """Whether every bin has a bulk ESS of at least 400 and an R-hat of at most 1.01."""
        return self._fit.converged

    def summary(self, *, level: float = 0.95) -> pl.DataFrame:
        """One row a bin: `bin`, `estimate`, `se`, `ci_low`, `ci_high`, `ess` and `rhat`.

        These are the posterior mean, standard deviation and central interval, the bulk effective
        sample size and the rank-normalised split R-hat.
        """
        fit = self._fit
        return _summarise(fit.bins.to_frame(), fit.values, level, fit.diagnostics)

    def selection(self, *, level: float = 0.95) -> pl.DataFrame:
        """As `summary`, for the detection probabilities inferred from `Injections`."""
        if self._fit.selection is None:
            raise ArgumentError("No selection was inferred. Pass selection=Injections(...).")
        return _summarise(self._fit.bins.to_frame(), self._fit.selection, level)

    def response(self, *, level: float = 0.95) -> pl.DataFrame:
        """As `summary`, for the probability that a row in `bin` gets each `verdict`."""
        if self._fit.response is None:
            raise ArgumentError("No response was inferred. Pass `response=` to `gibbs`.")
        bins = self._fit.bins.to_frame()
        cells = bins.join(bins.rename({"bin": "verdict"}), how="cross", maintain_order="left_right")
        return _summarise(cells, self._fit.response, level)

    def draws(self) -> pl.DataFrame:
        """Every kept draw: `chain`, `draw`, `bin` and `value`."""
        from polars_annot.prevalence.tables import draws_table

        return draws_table(self._fit.bins, self._fit.values)

    def labels(self) -> pl.DataFrame:
        """Joint draws of the bins of the rows in `store_labels`: `chain`, `draw`, the id, `bin`.

        Without `id`, the id is `row`, the row number. Each call gives the same draws.
        """
        from polars_annot.prevalence.tables import labels_table

        fit = self._fit
        if not len(fit.rows.stored):
            raise ArgumentError(
                "No rows were chosen for label draws. Pass `store_labels` to `gibbs`, or use "
                "`assignments()` for each row's probabilities."
            )
        require_room_for_labels(len(fit.values) * fit.n_draws, len(fit.rows.stored))
        return labels_table(fit)

    def assignments(self, *, draws: int = 400) -> pl.DataFrame:
        """The posterior probability of each row's possible bins: the id, `bin`, `probability`.

        Args:
            draws: How many evenly spaced draws to average over. Each is a pass over the rows.
        """
        from polars_annot.prevalence.tables import assignments_table

        return assignments_table(self._fit, whole("draws", draws))

    def missing_information(self) -> pl.DataFrame:
        """One row a bin: the fraction of its information that is lost by not knowing the labels.

        With r the rows' probabilities of the bin at the posterior mean, `missing_information` is
        sum r (1 - r) / sum r: 0 where every row is certain, and near 1 where none is.
        """
        from polars_annot.prevalence.tables import missing_information_table

        return missing_information_table(self._fit)

    def extend(self, n: int) -> Posterior:
        """A posterior with `n` more draws a chain: the same as from one longer run."""
        return Posterior(self._fit.extend(whole("n", n)))

    def stream(self, n: int) -> Iterator[pl.DataFrame]:
        """Yield the `n` draws that `extend(n)` would add, one at a time, without keeping them.

        Each is a frame like `draws()`, with a row for every chain and bin.
        """
        return self._stream(whole("n", n))

    def _stream(self, n: int) -> Iterator[pl.DataFrame]:
        from polars_annot.prevalence.tables import draws_table

        fit, draw, size = self._fit, self._fit.n_draws, 1
        last = draw + n
        while draw < last:
            fit = fit.following(min(size, last - draw), quiet=True)
            for offset in range(fit.n_draws):
                yield draws_table(fit.bins, fit.values[:, offset : offset + 1], draw + offset)
            draw, size = draw + fit.n_draws, min(2 * size, fit.chains.draws_a_slice)

    def to_arviz(self) -> Any:
        """The draws as ArviZ's `xarray.DataTree`. It needs the package `arviz-base`.

        The posterior group holds `prevalence`, and `selection` and `response` where inferred.
        """
        try:
            from arviz_base import from_dict
        except ImportError as error:
            raise ImportError("`to_arviz` needs ArviZ: pip install arviz-base") from error
        fit, bins = self._fit, self._fit.bins.to_list()
        draws, dims = {"prevalence": fit.values.copy()}, {"prevalence": ["bin"]}
        if fit.selection is not None:
            draws["selection"], dims["selection"] = fit.selection.copy(), ["bin"]
        if fit.response is not None:
            draws["response"] = fit.response.reshape(*fit.values.shape, -1).copy()
            dims["response"] = ["bin", "verdict"]
        return from_dict({"posterior": draws}, coords={"bin": bins, "verdict": bins}, dims=dims)


def _summarise(keys: pl.DataFrame, draws: Any, level: float, known: Any = None) -> pl.DataFrame:
    from polars_annot.prevalence.tables import summarise

    return summarise(keys, draws, number("level", level, high=1.0), known)
