"""The prediction on rows whose proxy lies beyond those of all sampled rows.

The fit is flat there. Where a proxy follows the label closely, those few rows can outweigh the
whole standard error, and no residual shows it. But the frame shows how far out they lie.
"""

import math
from dataclasses import replace

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import clamp
from polars_annot.estimate.features import Features
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.growth import power_law
from polars_annot.estimate.guess import Guess
from polars_annot.estimate.sample import Sample, of_group
from polars_annot.estimate.values import Values

# Rows beyond the sampled range add about 1 / n of the label's deviation. That is under a fifth of
# the standard error unless n times the share of the variance that is left is under this.
_CLOSE_FIT = 25
# The shares of the variance left at which a fit is extrapolated in full, and not at all.
_TRUSTED, _UNTRUSTED = 0.1, 0.5
# Values past an empty stretch, whose ends are this factor apart, may be codes such as 9999.
_GAP = 4.0
# A row is unlike its group's labelled ones if it is twice as far out as they are, and this much.
_NEAR = 0.1
_LEAST_POWER = 0.05
_END = 1 + 1e-12  # 1, but for rounding


def extrapolated(
    guess: Guess,
    own: Guess | None,
    values: Values,
    sample: Sample,
    features: Features,
    slopes: Floats,
) -> Guess:
    """Run a prediction on as far as it has earned trust, and add its `doubt`.

    It runs on from a proxy's median through the end of its sampled range, bending as the labels
    do. Values past a gap add nothing to it, and to the doubt as much as the last before the gap.

    Args:
        own: The part of `guess` that groups fitted for themselves, on their own ranges.
        slopes: The common fit's, with one row a feature and one column a label.
    """
    labels = values.matrix[:, sample.known]
    missed = divide(
        ((labels - guess.unseen[:, sample.known]) ** 2).mean(axis=1), labels.var(axis=1), 1.0
    )
    graded = (4 * values.gap < values.high - values.low)[:, 0]
    wanted = graded & ((missed * labels.shape[1] < _CLOSE_FIT) | (values.tail[:, 0] > 0))
    ends = features.ends() if wanted.any() else []
    limits = _limits(sample, [end.distance for end in ends])
    ways = [way for way in zip(ends, limits, strict=True) if way[1] > 1 or sample.request.domain]
    if not ways:
        return guess
    trust = np.clip((_UNTRUSTED - missed) / (_UNTRUSTED - _TRUSTED), 0, 1)
    expressions, doubt = list(guess.expressions), [0.0 * value for value in guess.expressions]
    for label in np.flatnonzero(wanted):
        trusted = feared = flat = guess.expressions[label]
        for end, limit in ways:
            rise = float(end.change @ slopes[:, label])
            power = _power(end.seen, values.matrix[label] * np.sign(rise))
            far = clamp(end.distance, 0.0, limit) ** power
            more = (far - 1).clip(0.0) * rise
            trusted, feared = trusted + more * (end.distance <= limit) * trust[label], feared + more
            if sample.request.domain:
                seen = np.nan_to_num(end.seen, posinf=0).clip(0) ** power
                fits = guess.fitted[label], None if own is None else own.fitted[label]
                doubt[label] += _group_doubt(
                    sample, far, seen, rise, *fits, values.tail[label, 0] > 0
                )
        least, most = float(values.least[label, 0]), float(values.most[label, 0])
        expressions[label] = clamp(trusted, least, most)
        doubt[label] += (clamp(feared, least, most) - clamp(flat, least, most)).abs()
    return replace(guess, expressions=expressions, doubt=doubt)


def _group_doubt(
    sample: Sample,
    far: pl.Expr,
    seen: Floats,
    rise: float,
    fitted: Floats,
    own: Floats | None,
    long_tail: bool,
) -> pl.Expr:
    """For rows beyond their group's labelled ones, of which other groups may teach the wrong thing.

    `far` and `seen` are the distances on the frame and on the sample, and `rise` the common slope.
    """
    reached, slope = _within_groups(sample, seen, fitted)
    doubt = (far.clip(0.0, 1.0) - of_group(2 * reached + _NEAR)).clip(0.0) * (abs(rise) * long_tail)
    if own is None:
        return doubt
    alone = _within_groups(sample, seen, own)[1]
    apart = np.maximum(abs(alone), abs(slope - rise)) * (alone != 0)
    return doubt + (far - of_group(reached)).clip(0.0) * of_group(apart)


def _within_groups(sample: Sample, distances: Floats, fitted: Floats) -> tuple[Floats, Floats]:
    """How far each group's labelled rows reach, and the slope of its own fit on the way."""
    rows = np.flatnonzero((sample.group >= 0) & sample.known & (distances > 0))
    groups, distances = Grouping(sample.group[rows], sample.n_groups), distances[rows]
    centred = distances - groups.spread(groups.mean(distances, np.ones(len(rows))))
    spread = groups.sum(centred**2)
    slope = divide(groups.sum(centred * fitted[rows]), spread * (spread > 1e-12))
    return groups.max(distances), slope


def _power(distances: Floats, labels: Floats) -> float:
    """The power of the distance, up to 1, with which the labels of the farthest rows rise."""
    rises = labels - np.nanmedian(labels)
    usable = (distances > 0) & (rises > 0) & np.isfinite(distances)
    x, y = distances[usable], rises[usable]
    if (n_far := int(3 * math.sqrt(len(x)))) < len(x):
        far = x >= np.sort(x)[-n_far]
        x, y = x[far], y[far]
    return min(max(power_law(x, y)[0], _LEAST_POWER), 1.0)


def _limits(sample: Sample, distances: list[pl.Expr]) -> list[float]:
    """How far the frame's values go on past 1, the end of the sampled range, without a gap."""
    if not distances:
        return []
    named = {f"__distance_{place}": distance for place, distance in enumerate(distances)}
    far = sample.frame.select(**named).filter(pl.any_horizontal(pl.all() > _END))
    distance = pl.col("value")
    steps = (
        far.unpivot()
        .filter(distance.is_finite() & (distance > _END))
        .group_by("variable", step=distance.log(_GAP).floor())
        .agg(distance.max() * _END)
        .collect()
        .sort("step")
        .filter(pl.col("step") == pl.int_range(pl.len()).over("variable"))
    )
    found = dict(steps.select("variable", "value").rows())
    return [found.get(name, 1.0) for name in named]
