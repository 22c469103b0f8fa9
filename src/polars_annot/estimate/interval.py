"""The one interval rule.

Each side of an interval is a quantile of a gamma distribution that has the estimate's variance
and skew, plus one pseudo-observation on that side. The pseudo-observation matters when the
error hangs on a few rows, and fades as they become many. For a rare 0/1 label it gives the exact
Poisson interval (Garwood 1936) and its weighted form (Fay and Feuer 1997); for a large symmetric
sample, Student's.
"""

from dataclasses import dataclass, replace

from polars_annot.core.arrays import Flags, Floats, np
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.shape import Shape


@dataclass(frozen=True)
class Margins:
    """By output and group. `variance` is NaN and the margins infinite where nothing shows them.

    Attributes:
        design: The part of `variance` that more labels would remove.
        unseen: The variance that one unit of a kind not seen would add.
    """

    variance: Floats
    design: Floats
    below: Floats
    above: Floats
    unseen: Floats

    def unless(self, blind: Flags) -> Margins:
        """With nothing known where `blind` is true."""
        variance, design = np.where(blind, np.nan, [self.variance, self.design])
        below, above = np.where(blind, np.inf, [self.below, self.above])
        return Margins(variance, design, below, above, self.unseen)


def margins(linear: Linear) -> Margins:
    """How far the truth may lie below and above each estimate."""
    cells, linear = linear.cells, linear.oriented()
    missing = ~cells.take(cells.units.sample.known)
    if not missing.any():
        return _complete(linear)
    down, up = (_moved(linear, change * missing) for change in (linear.to_low, linear.to_high))
    low, high = _complete(down), _complete(up)
    return Margins(
        np.maximum(low.variance, high.variance),
        np.maximum(low.design, high.design),
        low.below - cells.groups.sum(linear.to_low * missing),
        high.above + cells.groups.sum(linear.to_high * missing),
        np.maximum(low.unseen, high.unseen),
    )


def _moved(linear: Linear, change: Floats) -> Linear:
    """As if the labels had changed so."""
    groups, centred = linear.cells.groups, change
    if linear.leverage is not None:
        shares = divide(linear.leverage, groups.spread(groups.sum(linear.leverage)))
        centred = change - shares * groups.spread(groups.sum(change))
    return replace(
        linear,
        error=linear.error + centred,
        process=linear.process + centred,
        miss=linear.miss + centred,
        to_low=linear.to_low - change,
        to_high=linear.to_high - change,
    )


def _complete(linear: Linear) -> Margins:
    shape = Shape.of(linear)
    below, above = sides(shape, linear.cells.units.sample.request.level)
    below, above = (side + linear.bias + linear.doubt for side in (below, above))
    return Margins(shape.variance, shape.design, below, above, shape.unseen)


def sides(shape: Shape, level: float) -> tuple[Floats, Floats]:
    """The margins below and above."""
    from scipy.special import ndtri, stdtrit

    freedom, place = np.unique(shape.freedom, return_inverse=True)
    normal = ndtri((1 + level) / 2)
    student = stdtrit(freedom, (1 + level) / 2)[place].reshape(shape.freedom.shape)
    variance = shape.variance * shape.hidden * (student / normal) ** 2
    below = _one_side(variance, -shape.skew * variance, shape.jump_down, normal)
    above = _one_side(variance, shape.skew * variance, shape.jump_up, normal)
    blind = np.isnan(variance)
    return np.where(blind, np.inf, below), np.where(blind, np.inf, above)


def _one_side(variance: Floats, third: Floats, jump: Floats, normal: float) -> Floats:
    """The margin, by the Wilson-Hilferty form of a gamma quantile."""
    pseudo = np.maximum(divide(third + jump**3, variance + jump**2), 0.0)
    # On the short side of a skewed error, rare misses of the other sign may simply not have come.
    unseen = np.maximum(jump**2 - pseudo**2, 0.0) * np.clip(divide(-third, variance * jump), 0, 1)
    variance, third = variance + pseudo**2 + 2 * unseen, third + pseudo**3
    skew = np.clip(divide(third, variance**1.5), -2.0, 2.0)
    shifted = normal - skew / 6
    quantile = shifted + skew * shifted**2 / 6 + skew**2 * shifted**3 / 108
    margin: Floats = pseudo + np.sqrt(variance) * np.maximum(quantile, 0.0)
    return margin
