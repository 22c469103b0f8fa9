"""The variance of a weighted sum over the sampled units, for each kind of draw.

With `z` a unit's weighted value and `c = 1 - pi`, independent draws give `sum(c z^2)`. A fixed
size first takes out each stratum's mean (Hajek 1964), which for equal probabilities is the
textbook stratified variance. Balance takes out the balancing columns too (Deville and Tille
2005), and a spread draw compares each unit with its neighbour (Wolter 1985, chapter 7).
"""

import math
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from polars_annot.core.arrays import Floats, Ints, np
from polars_annot.core.columns import real
from polars_annot.core.errors import DataError
from polars_annot.core.record import ORDER, PI, WAVE
from polars_annot.core.vectors import expand
from polars_annot.draw.weights import calibration_columns
from polars_annot.estimate.balance import Balance
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.sample import Sample

_REPLICATES = 2000
# Balance is credited on as many columns as leave this many units for each.
_UNITS_A_COLUMN = 4


@dataclass(frozen=True)
class Units:
    """The sampled units, which are the rows or their clusters.

    Attributes:
        clusters: The rows by unit; None where each row is one.
        chance: `c`, the chance that the unit would not have been drawn.
        centred: `chance` where the stratum's mean is taken out, else 0. It is not where the size
            was left to chance, nor where one unit alone was: its variance would come out as 0.
        inflation: What makes up for the degree of freedom that the mean takes.
    """

    sample: Sample
    clusters: Grouping | None
    strata: Grouping
    chance: Floats
    centred: Floats
    inflation: Floats

    @classmethod
    def of(cls, sample: Sample) -> Units:
        """Find the units and strata of a sample."""
        request, rows = sample.request, sample.rows
        record = request.record
        chance, clusters = _chance(sample), None
        if record.cluster:
            clusters = Grouping.of(rows, record.unit)
            rows = rows.select(record.strata or PI)[clusters.members]
            chance = (
                chance[: clusters.size] if (chance == chance[:1]).all() else clusters.max(chance)
            )
        strata = Grouping.of(rows, record.strata)
        fixed = request.variance in ("hajek", "balanced") or (
            request.variance != "poisson" and sample.fixed_size
        )
        centred = chance * fixed * (strata.spread(strata.sum((chance > 0).astype(float))) > 1)
        share = divide(centred, strata.spread(strata.sum(centred)))
        return cls(sample, clusters, strata, chance, centred, 1 / np.maximum(1 - share, 1e-12))

    @property
    def refined(self) -> bool:
        """Whether `residuals` knows more than the strata."""
        request = self.sample.request
        return (
            request.record.calibration is not None
            or request.variance == "bootstrap"
            or bool(self._balance or self._neighbours)
        )

    @property
    def n_random(self) -> int:
        """The units that were left to chance, or 1."""
        return max(int(np.count_nonzero(self.chance)), 1)

    @property
    def columns_used(self) -> int:
        """The degrees of freedom that balance and calibration take."""
        calibrated = self.sample.request.record.calibration is not None
        balanced = self._balance.n_fitted if self._balance else 0
        return balanced + (round(np.einsum("ij,ji", *self._calibration)) if calibrated else 0)

    def residuals(self, values: Floats) -> Floats:
        """From one column a sampled row to columns whose squares sum to the variance."""
        request = self.sample.request
        if request.record.calibration is not None:
            columns, solver = self._calibration
            weight = self.sample.weight
            values = values - divide(values, weight) @ solver @ columns * weight
        values = self._collapse(values)
        if request.variance == "bootstrap":
            return self._replicates(values)
        local, inflation = self._local(values)
        if not self._balance:
            return local * np.sqrt(inflation)
        return self._balance.residuals(local, inflation)

    def within_strata(self, values: Floats) -> Floats:
        """Like `residuals`, with no credit for anything but the strata."""
        return self._deviations(self._collapse(values)) * np.sqrt(self.inflation)

    def _collapse(self, values: Floats) -> Floats:
        return values if self.clusters is None else self.clusters.sum(values)

    def _of_units(self, name: str) -> Floats:
        values = self.sample.rows[name].cast(pl.Float64).to_numpy()
        return values if self.clusters is None else self.clusters.max(values)

    def _deviations(self, values: Floats) -> Floats:
        means = self.strata.mean(values, self.centred)
        return (values - self.strata.spread(means)) * np.sqrt(self.chance)

    def _local(self, values: Floats) -> tuple[Floats, Floats]:
        """Deviations from the stratum's mean or from the neighbour, and their inflation."""
        if not self._neighbours:
            return self._deviations(values), self.inflation
        this, previous, scale = self._neighbours
        alone = np.flatnonzero(self.centred < self.chance)
        steps = (values[:, this] - values[:, previous]) * scale
        local = np.hstack([steps, values[:, alone] * np.sqrt(self.chance[alone])])
        return local, np.ones(local.shape[1])

    @cached_property
    def _neighbours(self) -> tuple[Ints, Ints, Floats] | None:
        """Pairs of units that were next to each other in the walk, and the scale of their step."""
        sample = self.sample
        if not (sample.request.record.spread and sample.request.variance == "auto"):
            return None
        turn, walked = self._of_units(ORDER), np.flatnonzero(self.centred)
        # Each wave was a walk of its own, with wider steps than the waves have together.
        wave = self._of_units(WAVE) if sample.request.record.waves else np.zeros(len(turn))
        walked = walked[np.lexsort([turn[walked], wave[walked], self.strata.codes[walked]])]
        stratum = self.strata.codes[walked]
        pair = np.flatnonzero(stratum[1:] == stratum[:-1])
        if not sample.complete or len(pair) < 2 * _UNITS_A_COLUMN:
            return None
        this, previous, count = walked[pair + 1], walked[pair], np.bincount(stratum)[stratum[pair]]
        weight = (self.chance[this] + self.chance[previous]) / 4 * count / (count - 1)
        return this, previous, np.sqrt(weight)

    @cached_property
    def _balance(self) -> Balance | None:
        sample, request = self.sample, self.sample.request
        if not (request.balance and sample.complete and sample.scored == 1):
            return None
        columns = expand(sample.frame, "balance", request.balance)
        if request.variance == "auto":
            free = np.count_nonzero(self.centred) - np.count_nonzero(self.strata.sum(self.centred))
            columns = columns[: free // _UNITS_A_COLUMN]
        if not columns:
            return None
        expanded = self._collapse(np.nan_to_num(sample.evaluate(columns)) / sample.pi)
        missed = np.zeros(len(columns))
        if request.variance == "auto":
            reachable = sample.frame.filter(pl.col(PI) > 0)
            totals = reachable.select(column.fill_nan(0.0).sum() for column in columns).collect()
            missed = expanded.sum(axis=1) - totals.row(0)
        in_order = self._neighbours is not None
        return Balance.of(expanded, self._local(expanded)[0], missed, in_order=in_order)

    @cached_property
    def _calibration(self) -> tuple[Floats, Floats]:
        """The calibration columns, and the map from a label to its coefficients on them."""
        sample = self.sample
        columns = sample.evaluate(calibration_columns(sample.frame, sample.request.record))
        columns = columns / np.maximum(abs(columns).max(axis=1, keepdims=True), 1e-300)
        root = np.sqrt(1 / sample.pi)
        return columns, root[:, None] * np.linalg.pinv(columns * root, rcond=1e-10)

    def _replicates(self, values: Floats) -> Floats:
        """Rescaled bootstrap errors (Rao and Wu 1988), each unit scaled by its own `sqrt(c)`."""
        deviations = self._deviations(values)
        random = np.random.default_rng(self.sample.request.record.seed)
        errors = np.zeros((len(values), _REPLICATES))
        keys = self.sample.keys.astype(float)
        order = np.lexsort(
            [keys if self.clusters is None else self.clusters.max(keys), self.strata.codes]
        )
        for members in np.split(order, np.cumsum(self.strata.counts)[:-1]):
            members = members[self.chance[members] > 0]
            size, fixed = len(members), self.centred[members].any()
            for part in np.array_split(np.arange(_REPLICATES), size * _REPLICATES // 2**22 + 1):
                if fixed:
                    picks = random.integers(size, size=(len(part), size - 1))
                    cells = (picks + size * np.arange(len(part))[:, None]).ravel()
                    counts = np.bincount(cells, minlength=size * len(part)).reshape(-1, size)
                    change = counts * size / (size - 1) - 1
                else:
                    change = random.poisson(size=(len(part), size)).astype(float) - 1
                errors[:, part] += deviations[:, members] @ change.T
        return errors / math.sqrt(_REPLICATES)


def _chance(sample: Sample) -> Floats:
    """For each row, the chance that it would not have been drawn."""
    record = sample.request.record
    if "fpc" in record.inputs:
        size = real(record.inputs["fpc"])
        drawn = pl.struct(record.cluster).n_unique() if record.cluster else pl.len()
        drawn = drawn.over(record.strata) if record.strata else drawn
        chance: Floats = (
            1 - sample.evaluate([pl.when(size.max() <= 1).then(size).otherwise(drawn / size)])[0]
        )
        if not (chance >= 0).all():
            raise DataError(
                "`fpc` must be each stratum's number of units in the population, at least those "
                "sampled, or the share that was sampled. Correct it and `declare` again."
            )
        return chance
    if record.draw == "survey" and "weight" in record.inputs:
        return np.broadcast_to(1.0, len(sample.pi))
    return np.maximum(1 - sample.pi, 0.0)
