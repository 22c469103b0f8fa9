"""Contrasts: linear combinations of a panel's terms."""

import math
from collections.abc import Mapping, Sequence

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.errors import ArgumentError

type Contrast = str | Mapping[str, float] | Sequence[str | Mapping[str, float]]


def contrasts_of(contrast: Contrast | None, terms: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each contrast's name and weights. Without any, each term is one."""
    if contrast is None:
        return {term: {term: 1.0} for term in terms}
    items = [contrast] if isinstance(contrast, str | Mapping) else contrast
    if not isinstance(items, Sequence) or not items:
        raise ArgumentError("`contrast` takes a term, a {term: weight} or a list of those.")
    found = [_weights(item, terms) for item in items]
    return {_name(weights): weights for weights in found}


def combine(parts: Mapping[str, pl.Expr], weights: Mapping[str, float]) -> pl.Expr:
    """The weighted sum of some of `parts`; zero where they cancel but for rounding."""
    scaled = [parts[term] * weight for term, weight in weights.items()]
    if len(scaled) == 1:
        return scaled[0]
    total, size = pl.sum_horizontal(scaled), pl.sum_horizontal(part.abs() for part in scaled)
    return pl.when(total.abs() > 1e-12 * size).then(total).otherwise(0.0)


def _weights(item: object, terms: Sequence[str]) -> dict[str, float]:
    given = {item: 1.0} if isinstance(item, str) else item
    if not isinstance(given, Mapping) or not any(given.values()):
        raise ArgumentError(
            f"A contrast is a term or a {{term: weight}} with a weight other than 0, got {item!r}."
        )
    if unknown := [term for term in given if term not in terms]:
        raise ArgumentError(f"`contrast` names {unknown}, but the terms are {list(terms)}.")
    return {term: number("contrast", given[term], low=-math.inf) for term in given if given[term]}


def _name(weights: Mapping[str, float]) -> str:
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g}*'}{term}"
        for term, weight in weights.items()
    )
    return " ".join(parts).removeprefix("+ ")
