"""What a sample shows of the distribution of an estimate's error."""

from dataclasses import dataclass

from polars_annot.core.arrays import Floats, np
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.process import process_share, process_variance

# After this many disagreements, half of the range beyond the largest one is still feared.
_HALF_TRUSTED = 2.0
# Rows with this many expected picks among them are all missed in one draw of 40.
_MISSED = 3.7
# Rows that could move the estimate by no more than this many jumps are feared in full.
_WHOLLY_MISSED = 1.5


@dataclass(frozen=True)
class Shape:
    """By output and group.

    Attributes:
        variance: NaN where the sample does not show it.
        design: The part of it that more labels would remove.
        freedom: Its degrees of freedom.
        hidden: The factor by which fits to the sample make it too small.
        skew: The third moment over the second.
        jump_down, jump_up: What one more unit, of a kind not seen, could do to the estimate.
        unseen: The variance that it would add if its label were within the range seen.
    """

    variance: Floats
    design: Floats
    freedom: Floats
    hidden: Floats
    skew: Floats
    jump_down: Floats
    jump_up: Floats
    unseen: Floats

    @classmethod
    def of(cls, linear: Linear) -> Shape:
        """From an oriented linear form in which every label is filled in."""
        cells, share = linear.cells, process_share(linear)
        chance = cells.chance + share * (1 - cells.chance) if share else cells.chance
        down, up = -cells.collapse(linear.to_low), cells.collapse(linear.to_high)
        weight, error = chance * (down + up), cells.collapse(linear.error)
        miss = error if linear.miss is linear.error else cells.collapse(linear.miss)
        design, skew = cells.variance(linear.error, error)
        variance, third = design, design * skew
        freedom = _degrees_of_freedom(linear, weight)
        if share:
            process, cubes, n_pieces = process_variance(linear)
            variance, third = design + share * process, third + share * cubes
            freedom = np.minimum(freedom, n_pieces - 1)
        blind = (freedom <= 0) & ((linear.unseen > 0) | (cells.by.sum(weight) > 0))
        if linear.outside is not None and cells.units.sample.request.population:
            sampled, variance = variance, variance + linear.outside
            freedom = np.maximum(freedom, 1) * divide(variance, sampled, 1e3) ** 2
        return cls(
            np.where(blind, np.nan, variance),
            np.where(blind, np.nan, design),
            np.maximum(freedom, 1),
            _hidden(linear, chance, error),
            divide(third, variance) * linear.skewed,
            *_jumps(linear, chance, miss, down, up, design),
        )


def _jumps(
    linear: Linear, chance: Floats, miss: Floats, down: Floats, up: Floats, design: Floats
) -> tuple[Floats, Floats, Floats]:
    """An unseen unit's label could lie anywhere from its prediction to the end of the range.

    Once many rows disagree with the prediction, it is only taken to be as far off as the worst
    of the sampled units. Units differ in weight, and the heavy ones count the most.
    """
    cells = linear.cells
    span = down + up
    misses = cells.collapse((abs(linear.miss) > linear.step).astype(float))
    if cells.units.clusters is not None:
        # Misses that cancel within a cluster say nothing of how far a cluster can be off.
        step = cells.collapse(linear.step) / cells.sizes
        misses = np.minimum(misses, np.floor(divide(abs(miss), step)))
    disagreements = cells.by.sum(misses * (chance > 0))
    relative = divide(abs(miss), span)
    if cells.units.clusters is not None:
        # A small cluster's mean strays further than that of the large ones, which count the most.
        large = divide(cells.by.sum(cells.sizes * span**2), cells.by.sum(span**2))
        relative *= np.minimum(divide(cells.sizes, cells.by.spread(large), 1.0), 1.0) ** 0.5
    worst = cells.by.max(relative)
    reach = worst + np.maximum(1 - worst, 0) / (1 + (disagreements / _HALF_TRUSTED) ** 2)
    # Missing k units with chance c each is as likely as missing -k log(c) of a Poisson count.
    with np.errstate(divide="ignore"):
        rarity = divide(1 - chance, -np.log(chance), 1.0)
    limit = span * cells.by.spread(reach)

    def typical(size: Floats) -> Floats:
        jump = size * rarity
        squares = jump * jump
        return divide(cells.by.sum(squares * jump), cells.by.sum(squares))

    growth: Floats | float = 1.0
    if linear.beyond.any():
        excess = divide(linear.beyond * reach, typical(np.minimum(span, limit)))
        growth = 1 + np.maximum(excess / _MISSED, np.minimum(excess, _WHOLLY_MISSED))

    below, above = (typical(np.clip(room, 0, limit)) for room in (down - miss, up + miss))
    # The unit may be heavier than those seen, or its label further out. Strata, balance and
    # calibration take as much from the latter as from the misses that were seen.
    shrink = np.sqrt(np.minimum(divide(design, cells.by.sum(chance * miss**2), 1.0), 1.0))
    most = np.maximum(growth, (1 + divide(linear.tail, cells.by.sum(span))) * shrink)
    return below * most, above * most, (np.maximum(below, above) * growth) ** 2


def _degrees_of_freedom(linear: Linear, weight: Floats) -> Floats:
    """Satterthwaite's, from the units' weights; zero if the sample can show no variation."""
    cells, fitted = linear.cells, linear.leverage is not None
    n_units = cells.by.sum((weight > 0).astype(float))
    squares = cells.by.sum(weight**2 * np.minimum(cells.inflation, 2))
    freedom = np.minimum(divide(cells.by.sum(weight) ** 2, squares), n_units - fitted)
    used = cells.units.columns_used * n_units / cells.units.n_random
    varies = n_units > fitted
    if linear.leverage is not None and cells.units.clusters is None:
        used = used + np.maximum(cells.groups.sum(linear.leverage), 1) - 1
        # A regression may pass through every label that counts.
        varies &= cells.groups.sum((weight > 0) & (linear.leverage < 1 - 1e-9)) > 0
    return np.where(varies, np.maximum(freedom * (1 - divide(used, n_units)), 1), 0)


def _hidden(linear: Linear, chance: Floats, error: Floats) -> Floats:
    """A fit hides part of each residual. Equal parts are made up for once, and the rest twice."""
    cells, units = linear.cells, linear.cells.units
    factor = np.ones(1)
    if used := units.columns_used:
        # Balance has its leverage in the variance already, but it holds only nearly.
        power = 0.5 if units.sample.request.record.calibration is None else 2
        factor = factor / max(1 - used / units.n_random, 0.1) ** power
    if linear.leverage is None:
        return factor
    leverage = np.minimum(cells.collapse(linear.leverage), 0.9)
    even = cells.by.spread(divide(np.ones(1), cells.by.counts.astype(float)))
    needed = (1 - np.minimum(even, 0.9)) / (1 - leverage) ** 2
    squares = error**2 * chance
    given = cells.by.sum(squares * cells.inflation)
    return factor * np.maximum(divide(cells.by.sum(squares * needed), given, 1.0), 1.0)
