"""Plan which rows to label, draw them, and estimate with intervals that hold, inside Polars."""

from polars_annot.core.errors import AnnotError, ArgumentError, DataError, SampleError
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
from polars_annot.namespace import Annot

__all__ = [
    "Annot",
    "AnnotError",
    "ArgumentError",
    "DataError",
    "SampleError",
    "design_active",
    "design_cluster",
    "design_core_tail",
    "design_cost_optimal",
    "design_for_risk",
    "design_given",
    "design_optimal",
    "design_pps",
    "design_robust",
    "design_stratified",
    "design_summary",
    "design_uniform",
    "draw",
]
