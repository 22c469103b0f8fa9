"""How far rows whose features lie beyond the sample's could move a linear regression."""

from __future__ import annotations

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import reduce
from polars_annot.estimate.domain import Domain
from polars_annot.estimate.grouping import divide
from polars_annot.estimate.sample import of_group

# Rows with this share of a feature's sum of squares decide its slope. A smaller share counts less.
_DECISIVE = 0.2


def swing_of(scores: Domain, terms: list[pl.Expr], back: Floats) -> Floats:
    """By coefficient and group, the move for each unit of the largest residual.

    A row is taken to miss the fit by the largest residual times its distance from the centre,
    over that of the farthest sampled row. The line then turns about the centre.

    Args:
        scores: Has the sampled rows' `terms`, of which the first is the intercept.
        back: The map from the coefficients of `terms` to the user's.
    """
    sample, cells = scores.sample, scores.cells
    groups, features = cells.groups, scores.multipliers[1:]
    centres = groups.mean(features, cells.take(sample.weight))
    reached = groups.max(abs(features - groups.spread(centres)))
    sums = []
    for term, centre, farthest in zip(terms[1:], centres, reached, strict=True):
        size = (term - of_group(centre)).abs()
        size = pl.when(size.is_finite()).then(size)
        sums += [size * (size - of_group(farthest)).clip(0.0), size * size]
    named = {f"__sum_{place}": part for place, part in enumerate(sums)}
    rows, by = sample.domain_rows(sums).with_columns(**named), sample.request.by
    found = reduce(rows, by, pl.col(*named).sum()).drop(by).to_numpy().T
    share = divide(found[::2], found[1::2])
    turn = divide(share * np.minimum(share / _DECISIVE, 1), reached * (reached > 1e-9))
    moves = back[:, 1:, None] - back[:, :1, None] * centres
    return np.asarray((abs(moves) * turn).sum(axis=1))
