"""How far rows whose features lie beyond the sample's could move a regression."""

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.record import SELECTED
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.glm import Fit
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.sample import of_group

# Rows with this share of a feature's sum of squares decide its slope. A smaller share counts less.
_DECISIVE = 0.2
# The same for the doubt in the slope itself. A log link gives far rows the most weight.
_DECISIVE_FOR_SLOPE = {"gaussian": 0.5, "binomial": 1.0, "poisson": 0.1}


def swing_of(scores: Domain, terms: list[pl.Expr], fit: Fit, miss: Floats, back: Floats) -> Floats:
    """By coefficient and group, the move as the line turns about the sample's centre.

    A row is taken to miss the fit by `miss` times its distance from the centre, over that of the
    farthest sampled row. Giants often follow another line, and one of them does not vouch for the
    rest. So the slope itself is in doubt as far as rows past the second farthest decide it.

    Args:
        scores: Has the sampled rows' `terms`, of which the first is the intercept.
        back: The map from the coefficients of `terms` to the user's.
    """
    sample, cells = scores.sample, scores.cells
    groups, features = cells.groups, scores.multipliers[1:]
    centres = groups.mean(features, cells.take(sample.weight))
    sizes = abs(features - groups.spread(centres))
    reached = groups.max(sizes)
    farthest = sizes == groups.spread(reached)
    next_reached = groups.max(sizes * ~(farthest & groups.spread(groups.sum(farthest) == 1)))
    squares = []
    for term, centre, *ends in zip(terms[1:], centres, reached, next_reached, strict=True):
        size = (term - of_group(centre)).abs()
        size = pl.when(size.is_finite()).then(size)
        unseen = size * ~pl.col(SELECTED)
        squares += [size * size, *(size * (unseen - of_group(end)).clip(0.0) for end in ends)]
    found = sample.totals(squares).reshape(len(features), 3, -1).swapaxes(0, 1)
    past_all, past_most = divide(found[1:], found[0]) * (reached > 1e-9)
    turn = divide(_weighed(past_all, _DECISIVE) * miss, reached)
    turn += _weighed(past_most, _DECISIVE_FOR_SLOPE[fit.family]) * abs(fit.coefficients.T[1:])
    moves = back[:, 1:, None] - back[:, :1, None] * centres
    return np.asarray((abs(moves) * turn).sum(axis=1))


def _weighed(share: Floats, decisive: float) -> Floats:
    return np.asarray(share * np.minimum(share / decisive, 1))
