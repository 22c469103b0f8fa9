"""Passes over a panel for the estimators: from values on entities to values on units."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.core.errors import DataError, SampleError
from polars_annot.core.guards import show
from polars_annot.core.record import require_columns
from polars_annot.estimate.grouping import Grouping, positions
from polars_annot.estimate.proxy import Guess
from polars_annot.estimate.sample import GROUP, Sample
from polars_annot.estimate.variance import Units
from polars_annot.panel.counts import TOTAL
from polars_annot.panel.panel import Panel, require_panel
from polars_annot.panel.passes import COUNT, ENTITY, UNIT, Sums
from polars_annot.panel.regression import Regression
from polars_annot.panel.side import key_as, require_key

_KEY = "__key"
_MOST_SHARES = 100_000_000


def entity_column(panel: Panel[Any], schema: pl.Schema, verb: str) -> str:
    """The column of the sample that names the panel's entities."""
    require_panel(panel)
    require_columns(schema, verb, [panel.names.entity])
    require_key(schema, "the sample", panel.names.entity, panel.entity_dtype)
    return panel.names.entity


@dataclass(frozen=True)
class Exposure:
    """The units' shares of a sample's entities. A place is `unit * n_groups + group`."""

    sample: Sample
    panel: Panel[Any]
    regression: Regression

    @classmethod
    def of(cls, sample: Sample, panel: Panel[Any]) -> Exposure:
        """Total the panel's units."""
        exposure = cls(sample, panel, panel.regression())
        if exposure.n_places > _MOST_SHARES:
            raise DataError(
                f"Units times groups of `by` make {exposure.n_places:,} shares, and the limit is "
                f"{_MOST_SHARES:,}. Use fewer groups."
            )
        return exposure

    @property
    def n_places(self) -> int:
        """Units times groups."""
        return self.regression.units.height * self.sample.n_groups

    @property
    def entity(self) -> pl.Expr:
        """The sample's entity column, as the passes know it."""
        return key_as(self.panel.names.entity, self.panel.events.collect_schema()[ENTITY]).alias(
            ENTITY
        )

    def require_every_entity(self) -> None:
        """Refuse a sample that was drawn from only some of the panel's entities."""
        active = self.panel.sums(Sums([ENTITY], [pl.col(COUNT)])).filter(pl.col(COUNT) > 0)
        absent = active.join(self.sample.frame.select(self.entity).collect(), on=ENTITY, how="anti")
        if absent.height:
            raise SampleError(
                f"The sample's frame lacks {absent.height:,} of the panel's entities, such as "
                f"{show(absent.select(ENTITY).sort(ENTITY))}, so the shares would be too small. "
                "Draw from the whole of `panel.influence()`, or filter the panel the same way."
            )

    def sampled(self, rows: Ints, key: Ints, values: Floats) -> tuple[Ints, Ints, Floats]:
        """Sums of share times `values` of some sampled rows: each sum's place, key and values."""
        table = self.sample.rows.select(self.entity)[rows].with_columns(
            pl.Series(GROUP, np.maximum(self.sample.group[rows], 0)),
            pl.Series(_KEY, key),
            *(pl.Series(f"__value_{place}", part) for place, part in enumerate(values)),
        )
        return self._pass(table)

    def whole(self, values: Sequence[pl.Expr]) -> Floats:
        """Sums of share times each of `values` over the frame, by place."""
        named = {f"__value_{place}": value for place, value in enumerate(values)}
        rows = self.sample.domain_rows([pl.col(GROUP)]).with_columns(**named)
        table = rows.select(self.entity, GROUP, pl.lit(0).alias(_KEY), *named).collect()
        place, _, sums = self._pass(table)
        return Grouping(place, self.n_places).sum(sums)

    def shares(self, units: Units, labels: Floats, guess: Guess | None) -> tuple[Floats, Floats]:
        """Each unit's estimated share, and the noise in what the features leave of the shares.

        The noise is `sum(c (w r)^2 v'Mv)`, for residuals r and the residual maker M of the
        features, summed over the sampled units as for independent draws.

        Returns:
            The shares by label, unit and group, and the noise by label and group.
        """
        sample, regression = self.sample, self.regression
        rows = np.flatnonzero(sample.group >= 0)
        left = labels if guess is None else labels - guess.unseen[:, rows]
        errors = sample.weight[rows] * left
        own = (
            errors
            if guess is None
            else errors + (guess.unseen - guess.fitted)[:, rows] / sample.scored
        )
        drawn = rows if units.clusters is None else units.clusters.codes[rows]
        # Rows that were certain add no noise, so one key serves them all.
        key = np.where(units.chance[drawn] > 0, drawn + 1, 0)
        place, key, sums = self.sampled(
            rows, key, np.vstack([own, errors * np.sqrt(units.chance[drawn])])
        )
        shares = Grouping(place, self.n_places).sum(sums[: len(own)])
        if guess is not None:
            shares = shares + self.whole([sample.when_scored(value) for value in guess.expressions])

        unit, group = np.divmod(place, sample.n_groups)
        groups, parts = Grouping(group, sample.n_groups), sums[len(own) :]
        pairs, _, pair_group = Grouping.of_pairs(Grouping(key, len(units.chance) + 1), groups)
        explained = sum(
            pairs.sum(parts * feature[unit]) * pairs.sum(parts * weight[unit])
            for feature, weight in zip(regression.features.T, regression.operator.T, strict=True)
        )
        noise = groups.sum(parts**2) - Grouping(pair_group, sample.n_groups).sum(
            np.asarray(explained)
        )
        return shares.reshape(len(own), -1, sample.n_groups), noise

    def _pass(self, table: pl.DataFrame) -> tuple[Ints, Ints, Floats]:
        names = [name for name in table.columns if name.startswith("__value_")]
        products = [pl.col(name) * pl.col(COUNT) for name in names]
        n_groups = self.sample.n_groups
        both = pl.col(_KEY).cast(pl.Int64) * n_groups + pl.col(GROUP)
        table = table.select(ENTITY, both, *names)
        found = self.panel.sums(Sums([UNIT, _KEY], products, table, on=ENTITY))
        unit = positions(found, self.regression.units.select(UNIT))
        found, unit = found.filter(unit >= 0), unit[unit >= 0]
        sums = found.select(names).to_numpy().T / self.regression.units[TOTAL].to_numpy()[unit]
        key, group = np.divmod(found[_KEY].to_numpy(), n_groups)
        return unit * n_groups + group, key, sums
