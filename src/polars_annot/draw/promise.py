"""The check that a design still has its rows: they add up to the budget or risk it was made for."""

import polars as pl

from polars_annot.core.columns import real
from polars_annot.core.errors import SampleError
from polars_annot.core.record import PI, Record
from polars_annot.design.scores import risk_terms


def promise_parts(record: Record) -> list[pl.Expr]:
    """Aggregates over the units: the promised sum, and the scale of its rounding error."""
    if record.design == "for_risk":
        score = real(record.inputs["score"])
        terms = risk_terms(score)
        return [terms.sum().alias("__kept"), (terms + score).sum().alias("__scale")]
    cost = record.inputs.get("cost")
    spend = (pl.col(PI) if cost is None else pl.col(PI) * real(cost)).sum()
    return [spend.alias("__kept"), spend.alias("__scale")]


def promise_columns(record: Record) -> list[str]:
    """The columns that `promise_parts` reads."""
    return promise_parts(record)[0].meta.root_names()


def require_promise(parts: pl.DataFrame, record: Record) -> None:
    """Refuse a design whose `promise_parts`, in any grouping, miss what the record says."""
    promised = record.options.get("risk" if record.design == "for_risk" else "budget")
    found, scale = float(parts["__kept"].sum()), float(parts["__scale"].sum())
    if promised is not None and not abs(found - promised) <= 2e-9 * scale:
        raise SampleError(
            f"The design was made for a budget or risk of {promised:,.10g}, and these rows add up "
            f"to {found:,.10g}: rows were dropped or added, or `pi` was edited. Filter the frame "
            "before the `design_*` verb, not after it."
        )
