"""How the entries of many estimates at once fall into units, strata and groups."""

from dataclasses import dataclass
from functools import cached_property

from polars_annot.core.arrays import Array, Flags, Floats, Ints, np
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.sample import Sample
from polars_annot.estimate.variance import Units

# A group with less than this share of the sample gains next to nothing from balance or spread,
# and gets the variance of its strata alone. That keeps the work linear in the number of groups.
_WIDE = 1 / 64
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Cells:
    """An entry is a sampled row's part in one group. A cell is a unit's part in one group."""

    units: Units
    row: Ints
    groups: Grouping
    every_row: bool = False  # whether the entries are the sampled rows, in their order

    @classmethod
    def of(cls, sample: Sample) -> Cells:
        """One entry for each sampled row inside `where`."""
        units, group = Units.of(sample), sample.group
        if sample.request.where is None:
            return cls(units, np.arange(len(group)), Grouping(group, sample.n_groups), True)
        row = np.flatnonzero(group >= 0)
        return cls(units, row, Grouping(group[row], sample.n_groups))

    def take[Value: np.generic](self, values: Array[Value]) -> Array[Value]:
        """From one column a sampled row to one column an entry. It may be the same array."""
        return values if self.every_row else values[..., self.row]

    @cached_property
    def _layout(self) -> tuple[Grouping | None, Ints, Grouping]:
        if self.units.clusters is None:
            return None, self.row, self.groups
        clusters = self.units.clusters
        if not self.every_row:
            clusters = Grouping(clusters.codes[self.row], clusters.size)
        cells, unit, group = Grouping.of_pairs(clusters, self.groups)
        # A unit wholly outside `where` is no cell.
        used = cells.counts > 0
        if not used.all():
            cells = Grouping((np.cumsum(used) - 1)[cells.codes], int(used.sum()))
        return cells, unit[used], Grouping(group[used], self.groups.size)

    @property
    def unit(self) -> Ints:
        """Each cell's unit."""
        return self._layout[1]

    @property
    def by(self) -> Grouping:
        """The cells by group."""
        return self._layout[2]

    @cached_property
    def chance(self) -> Floats:
        """Each cell's `c`."""
        return self.units.chance[self.unit]

    @cached_property
    def inflation(self) -> Floats:
        """Each cell's allowance for its stratum's mean."""
        return self.units.inflation[self.unit]

    @property
    def sizes(self) -> Floats:
        """The entries in each cell."""
        cells = self._layout[0]
        return np.ones(len(self.row)) if cells is None else cells.counts.astype(float)

    def collapse(self, values: Floats) -> Floats:
        """From one column an entry to one column a cell."""
        cells = self._layout[0]
        return values if cells is None else cells.sum(values)

    def variance(self, values: Floats, collapsed: Floats) -> tuple[Floats, Floats]:
        """The variance of each group's sum of `values`, and its third moment over its second."""
        variance, skew = self._stratified(collapsed)
        if self._wide.any() and self.units.refined:
            n_rows, wide_groups = self.units.sample.rows.height, np.flatnonzero(self._wide)
            n_parts = len(wide_groups) * len(values) * n_rows // _CELLS_AT_ONCE + 1
            for part in np.array_split(wide_groups, min(n_parts, len(wide_groups))):
                residuals = self.units.residuals(self.dense(values, part))
                refined = (residuals**2).sum(axis=1).reshape(len(values), -1)
                # The error keeps its shape as it shrinks.
                left = np.minimum(divide(refined, variance[:, part]), 1.0)
                variance[:, part], skew[:, part] = refined, skew[:, part] * np.sqrt(left)
        return variance, skew

    def covariance(self, values: Floats) -> Floats:
        """The covariance of each pair of rows of `values`, by pair and group."""
        result = np.full((len(values) ** 2, self.groups.size), np.nan)
        for group in np.flatnonzero(self.groups.counts):
            dense = self.dense(values, np.array([group]))
            residuals = (
                self.units.residuals(dense)
                if self._wide[group]
                else self.units.within_strata(dense)
            )
            result[:, group] = (residuals @ residuals.T).ravel()
        return result

    @property
    def _wide(self) -> Flags:
        sample = self.units.sample
        return (
            self.groups.counts
            > (sample.request.variance != "bootstrap") * _WIDE * sample.rows.height
        )

    def dense(self, values: Floats, groups: Ints) -> Floats:
        """One row for each row of `values` and each of `groups`, and one column a sampled row."""
        place = np.full(self.groups.size, -1)
        place[groups] = np.arange(len(groups))
        entries = np.flatnonzero(place[self.groups.codes] >= 0)
        n_rows = self.units.sample.rows.height
        result = np.zeros((len(values), len(groups), n_rows))
        result[:, place[self.groups.codes[entries]], self.row[entries]] = values[:, entries]
        return result.reshape(len(values) * len(groups), n_rows)

    @cached_property
    def _strata(self) -> tuple[Grouping, Grouping, Floats, Floats, Floats]:
        """The cells by stratum and group, those by group, and figures of the stratum.

        They are its whole weight, and what its units outside the group weigh in the variance and
        in the third moment.
        """
        units = self.units
        own = Grouping(units.strata.codes[self.unit], units.strata.size)
        pairs, stratum, group = Grouping.of_pairs(own, self.by)
        partial = pairs.counts < units.strata.counts[stratum]

        def outside(weight: Floats) -> Floats:
            rest = units.strata.sum(weight)[stratum] - pairs.sum(weight[self.unit])
            return np.maximum(rest, 0) * partial

        return (
            pairs,
            Grouping(group, self.groups.size),
            units.strata.sum(units.centred)[stratum],
            outside(units.chance * units.inflation),
            outside(_skew_weight(units.chance)),
        )

    def _stratified(self, values: Floats) -> tuple[Floats, Floats]:
        """A unit outside the group counts as a zero, so only its stratum's mean is left of it."""
        pairs, by, weight, second, third = self._strata
        means = divide(pairs.sum(values * self.units.centred[self.unit]), weight)
        deviations = values - pairs.spread(means)
        squares = deviations**2
        variance = self.by.sum(squares * (self.chance * self.inflation)) + by.sum(means**2 * second)
        cubes = self.by.sum(squares * deviations * _skew_weight(self.chance))
        return variance, divide(cubes - by.sum(means**3 * third), variance)


def _skew_weight(chance: Floats) -> Floats:
    """How a unit's cube enters the skew of the error over its estimated standard error."""
    return chance * (1 + chance) / 2
