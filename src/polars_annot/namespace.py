"""`df.annot` and `lf.annot`: each verb, bound to the frame."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any

import polars as pl

from polars_annot.design.active import design_active
from polars_annot.design.cluster import design_cluster
from polars_annot.design.core_tail import design_core_tail
from polars_annot.design.cost_optimal import design_cost_optimal
from polars_annot.design.for_risk import design_for_risk
from polars_annot.design.given import design_given
from polars_annot.design.optimal import design_optimal
from polars_annot.design.pps import design_pps
from polars_annot.design.robust import design_robust
from polars_annot.design.stratified import design_stratified
from polars_annot.design.summary import design_summary
from polars_annot.design.uniform import design_uniform
from polars_annot.draw.verb import draw


class Verb:
    """Binds a function's first argument to the frame, keeping its signature and docstring."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, namespace: Annot | None, owner: type) -> Callable[..., Any]:
        return self.function if namespace is None else MethodType(self.function, namespace._frame)


@pl.api.register_dataframe_namespace("annot")
@pl.api.register_lazyframe_namespace("annot")
class Annot:
    """Plan which rows to label, draw them, and estimate from the labels."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame

    design_uniform = Verb(design_uniform)
    design_stratified = Verb(design_stratified)
    design_cluster = Verb(design_cluster)
    design_pps = Verb(design_pps)
    design_active = Verb(design_active)
    design_optimal = Verb(design_optimal)
    design_core_tail = Verb(design_core_tail)
    design_robust = Verb(design_robust)
    design_for_risk = Verb(design_for_risk)
    design_cost_optimal = Verb(design_cost_optimal)
    design_given = Verb(design_given)
    design_summary = Verb(design_summary)
    draw = Verb(draw)
