"""Passes over a panel for the estimators: from values on entities to values on units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.core.errors import DataError, SampleError
from polars_annot.core.record import require_columns
from polars_annot.estimate.grouping import Grouping
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.sample import GROUP, Sample
from polars_annot.estimate.variance import Units
from polars_annot.panel.counts import TOTAL
from polars_annot.panel.panel import Panel, require_panel
from polars_annot.panel.passes import COUNT, ENTITY, UNIT, Sums
from polars_annot.panel.regression import Regression
from polars_annot.panel.side import key_as, require_entities, require_key

_KEY = "__key"
_PLACE = "__place"
_MOST_SHARES = 100_000_000
_SUMS_AT_ONCE = 2**18
# Some of a pass's sums: each one's unit and key, and the values.
type Part = tuple[Ints, Ints, Floats]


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
        active = self.panel.sums(Sums([pl.col(ENTITY)], [pl.col(COUNT)]))
        active = active.filter(pl.col(COUNT) > 0)
        present = self.sample.frame.select(self.entity).collect()
        require_entities(active, present, SampleError, "the shares would be too small")

    def sampled(self, rows: Ints, key: Grouping, values: Floats) -> Iterator[Part]:
        """Sums of share times `values` of some sampled rows, by unit and by `key`."""
        table = self.sample.rows.select(self.entity)[rows].with_columns(
            pl.Series(_KEY, key.codes, pl.UInt32),
            *(pl.Series(f"__value_{place}", part) for place, part in enumerate(values)),
        )
        return self._pass(table)

    def whole(self, values: Sequence[pl.Expr]) -> Floats:
        """Sums of share times each of `values` over the frame, by place."""
        named = {f"__value_{place}": value for place, value in enumerate(values)}
        rows = self.sample.domain_rows([pl.col(GROUP)]).with_columns(**named)
        table = rows.select(self.entity, pl.col(GROUP).alias(_KEY), *named).collect()
        result = np.zeros((len(values), self.n_places))
        for unit, group, sums in self._pass(table):
            result[:, unit * self.sample.n_groups + group] = sums
        return result

    def shares(self, units: Units, labels: Floats, guess: Guess | None) -> tuple[Floats, Floats]:
        """Each unit's estimated share, and the noise in what the features leave of the shares.

        The noise is `sum(c (w r)^2 v'Mv)`, for residuals r and the residual maker M of the
        features, summed over the sampled units as for independent draws.

        Returns:
            The shares by label, unit and group, and the noise by label and group.
        """
        sample, basis, n_labels = self.sample, self.regression.basis, len(labels)
        rows = np.flatnonzero(sample.group >= 0)
        # The first rows of `values` add up to the shares, and the last ones make the noise.
        values = sample.weight[rows] * (labels if guess is None else labels - guess.unseen[:, rows])
        if guess is not None:
            swap = (guess.unseen - guess.fitted)[:, rows] / sample.scored
            values = np.vstack([values + swap, values])
        drawn = rows if units.clusters is None else units.clusters.codes[rows]
        # Rows that were certain add no noise, so one key serves them all.
        noisy = Grouping(np.where(units.chance[drawn] > 0, drawn + 1, 0), len(units.chance) + 1)
        n_groups = sample.n_groups
        keys, source, group = Grouping.of_pairs(noisy, Grouping(sample.group[rows], n_groups))
        shares, squares = np.zeros((n_labels, self.n_places)), np.zeros((n_labels, keys.size))
        fitted = np.zeros((basis.shape[1], *squares.shape))
        for unit, key, sums in self.sampled(rows, keys, values):
            shares += Grouping(unit * n_groups + group[key], self.n_places).sum(sums[:n_labels])
            by_key, errors = Grouping(key, keys.size), sums[-n_labels:]
            squares += by_key.sum(errors**2)
            fitted += [by_key.sum(errors * column) for column in basis.take(unit, axis=0).T]
        if guess is not None:
            shares += self.whole([sample.when_scored(value) for value in guess.expressions])
        noise = (squares - (fitted**2).sum(axis=0)) * np.append(0.0, units.chance)[source]
        return shares.reshape(n_labels, -1, n_groups), Grouping(group, n_groups).sum(noise)

    def _pass(self, table: pl.DataFrame) -> Iterator[Part]:
        names = [name for name in table.columns if name.startswith("__value_")]
        products = [pl.col(name) * pl.col(COUNT) for name in names]
        units = self.regression.units
        places = units.select(UNIT, pl.int_range(pl.len(), dtype=pl.Int64).alias(_PLACE))
        # One number for the pair groups faster than two columns, and in less memory.
        pair = pl.col(_PLACE) * 2**32 + pl.col(_KEY)
        found = self.panel.sums(Sums([pair], products, [table, places], lean=True))
        for part in found.iter_slices(_SUMS_AT_ONCE) if found.height else [found]:
            pairs = part[_PLACE].to_numpy()
            unit, sums = pairs >> 32, part.select(names).to_numpy().T
            yield unit, pairs & (2**32 - 1), sums / units[TOTAL].to_numpy()[unit]
