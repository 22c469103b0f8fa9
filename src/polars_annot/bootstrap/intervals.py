"""Standard errors and intervals from replicate values: arrays in, arrays out."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit

from polars_annot.core.arrays import Flags, Floats

# Values closer than this, relative to their size, differ by the rounding of a sum.
_ROUNDING = 1e-13
# The standard error of the acceleration from n normal clusters is this over n.
_UNSEEN_SKEW = 6**-0.5
# The skew of a gamma distribution weighs as much as the skew seen in this many clusters.
_GAMMA_CLUSTERS = 20


def summarise(
    values: Floats,
    estimate: Floats,
    interval: str,
    level: float,
    freedom: Floats,
    acceleration: Floats,
    n_clusters: Floats,
    of_amounts: Flags,
) -> tuple[Floats, Floats, Floats]:
    """Return `se`, `ci_low` and `ci_high`, NaN where they are undefined.

    `values` has one row a statistic and one column a replicate. Those that are not finite are left
    out, and the caller reports their number. `of_amounts` marks the statistics made of totals of
    columns that are never negative.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        offsets = values - estimate[:, None]
        offsets[~np.isfinite(offsets)] = np.nan
        offsets[np.abs(offsets) <= _ROUNDING * np.abs(estimate[:, None])] = 0.0
        offsets.sort(axis=1)
        count = (~np.isnan(offsets)).sum(axis=1).astype(np.float64)
        centre = np.nansum(offsets, axis=1) / count
        se = np.sqrt(np.nansum((offsets - centre[:, None]) ** 2, axis=1) / (count - 1))
        se[count < 2] = np.nan

        tails = np.array([[(1 - level) / 2], [(1 + level) / 2]])
        if interval == "normal":
            limits = ndtri(tails) * se
        elif interval == "basic":
            limits = -_quantiles(offsets, count, tails[::-1])
        elif interval == "bca":
            limits = _quantiles(offsets, count, _bca_tails(offsets, count, tails, acceleration))
        else:
            limits = _quantiles(offsets, count, tails)
        if interval == "auto":
            bounded = of_amounts & (estimate > 0) & (estimate + offsets[:, 0] >= 0)
            upwards = np.where(
                bounded, _like_gamma(acceleration, se / estimate, n_clusters), acceleration
            )
            skews = np.stack([acceleration, upwards])
            student = stdtrit(freedom, tails) * _stretch(tails, skews, n_clusters) * se
            limits = np.stack([np.minimum(limits, student)[0], np.maximum(limits, student)[1]])
        low, high = np.where(np.isnan(se), np.nan, estimate + limits)
    return se, low, high


def _like_gamma(acceleration: Floats, variation: Floats, n_clusters: Floats) -> Floats:
    """Amounts that vary much beside their mean are skewed, even if a few clusters do not show it.

    A gamma distribution's skew is twice its coefficient of variation.
    """
    weight = _GAMMA_CLUSTERS / (_GAMMA_CLUSTERS + n_clusters)
    return acceleration + weight * np.maximum(variation / 3 - acceleration, 0.0)


def _stretch(tails: Floats, acceleration: Floats, n_clusters: Floats) -> Floats:
    """Lengthen the side to which the clusters are skewed, and never shorten the other.

    Skew moves the quantiles of a studentised statistic by `a (2 z^2 + 1)`, the first term of their
    Cornish-Fisher expansion. Few clusters show little of their skew, so each side allows for some
    more than was seen.
    """
    z = ndtri(tails)
    feared = acceleration + np.sign(z) * _UNSEEN_SKEW / n_clusters
    factor: Floats = 1 + np.maximum(feared * (2 * z**2 + 1) / z, 0.0)
    return factor


def _quantiles(ordered: Floats, count: Floats, shares: Floats) -> Floats:
    """Linear quantiles of the first `count` values in each sorted row, at that row's `shares`."""
    last = np.maximum(count - 1, 0)
    place = np.nan_to_num(shares) * last
    rows = np.arange(len(ordered))
    below = ordered[rows, np.floor(place).astype(np.intp)]
    above = ordered[rows, np.ceil(place).astype(np.intp)]
    result: Floats = below + (above - below) * (place % 1)
    return result


def _bca_tails(offsets: Floats, count: Floats, tails: Floats, acceleration: Floats) -> Floats:
    """Efron's (1987) adjusted tail shares, with ties counted as half below the estimate."""
    below = (offsets < 0).sum(axis=1) + (offsets == 0).sum(axis=1) / 2
    bias = ndtri(np.clip(below, 0.5, count - 0.5) / count)
    z = bias + ndtri(tails)
    # Past the pole of the formula, the limit is the most extreme replicate.
    shares: Floats = ndtr(bias + z / np.maximum(1 - acceleration * z, 0.0))
    return shares
