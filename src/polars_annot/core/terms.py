"""The terms of a regression, and the check that they can be told apart."""

from collections.abc import Sequence

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import finite
from polars_annot.core.ids import require_present
from polars_annot.core.vectors import MOST_TERMS, TEXT, indicator, levels_of, require_vectors

INTERCEPT = "intercept"
# Columns of length one whose combination is shorter than this are collinear.
_COLLINEAR = 1e-11


def require_features(schema: pl.Schema, features: Sequence[str]) -> None:
    """Refuse features that cannot become terms."""
    require_vectors(schema, "features", features)
    for name in features:
        if name == INTERCEPT or isinstance(schema[name], pl.Struct):
            raise ArgumentError(
                f"`features` cannot take {name!r}: the intercept is always added, and a struct "
                "must be unnested first."
            )


def terms_of(
    plan: pl.LazyFrame, features: Sequence[str], needed: pl.Expr | None = None
) -> dict[str, pl.Expr]:
    """`intercept`, each numeric feature, and `name=level` for all but a text's first level.

    The features must have values on all rows, or on those where `needed` is true.
    """
    schema = plan.collect_schema()
    text = [name for name in features if isinstance(schema[name], TEXT)]
    rows = plan if needed is None else plan.filter(needed)
    guards = [finite("features", name) for name in features if name not in text]
    counts = rows.select(guard.count() for guard in guards).collect()
    for guard in guards:
        guard.enforce(counts, rows)
    require_present(rows, "features", text)
    terms = {INTERCEPT: pl.lit(1.0)}
    for name in features:
        if name in text:
            levels = levels_of(plan.drop_nulls(name), "features", name)[1:]
            made = {f"{name}={level}": indicator(name, level) for level in levels}
        else:
            made = {name: real(name)}
        if twice := sorted(made.keys() & terms.keys()):
            raise DataError(f"`features` make the terms {twice} twice. Rename the column {name!r}.")
        terms |= made
    if len(terms) > MOST_TERMS:
        raise DataError(
            f"`features` make {len(terms):,} terms, and the limit is {MOST_TERMS:,}. "
            "Group the rare values of the categorical ones."
        )
    return terms


def collinear(matrix: Floats, terms: Sequence[str]) -> list[str]:
    """The terms that take part in a linear dependence among the columns."""
    triangle = np.asarray(np.linalg.qr(matrix, mode="r"))
    lengths = np.linalg.norm(triangle, axis=0)
    _, values, vectors = np.linalg.svd(triangle / np.where(lengths > 0, lengths, 1.0))
    null_space = vectors[np.count_nonzero(values > _COLLINEAR) :]
    return [
        term for term, part in zip(terms, null_space.T, strict=True) if (abs(part) > 1e-6).any()
    ]
