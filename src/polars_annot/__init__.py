"""Plan which rows to label, draw them, and estimate with intervals that hold, inside Polars."""

from polars_annot.bootstrap.estimate import bootstrap
from polars_annot.bootstrap.replicates import bootstrap_replicates
from polars_annot.bootstrap.resample import resample
from polars_annot.bootstrap.weights import replicate_weights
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
from polars_annot.design.unit_se import design_unit_se
from polars_annot.draw.declare import declare
from polars_annot.draw.top_up import top_up
from polars_annot.draw.verb import draw
from polars_annot.draw.weights import calibrate, trim
from polars_annot.estimate.classifier import estimate_classifier
from polars_annot.estimate.coefficients import estimate_coefficients, estimate_covariance
from polars_annot.estimate.difference import estimate_difference
from polars_annot.estimate.mean import estimate_mean, estimate_total
from polars_annot.estimate.plan import plan
from polars_annot.estimate.quantile import estimate_quantile
from polars_annot.estimate.ratio import estimate_ratio
from polars_annot.estimate.regression import estimate_regression
from polars_annot.estimate.request import Options
from polars_annot.estimate.share_effect import estimate_share_effect
from polars_annot.estimate.shares import estimate_shares
from polars_annot.labels.agreement import agreement
from polars_annot.labels.attach import attach
from polars_annot.labels.sheet import write_sheet
from polars_annot.labels.status import label_status
from polars_annot.namespace import Annot
from polars_annot.panel.counts import counts
from polars_annot.panel.panel import Panel
from polars_annot.panel.shortlist import shortlist
from polars_annot.panel.verb import panel
from polars_annot.prevalence.model import Injections
from polars_annot.prevalence.posterior import Posterior
from polars_annot.prevalence.priors import DirichletTree, GeneralizedDirichlet
from polars_annot.prevalence.sampler import ConvergenceError, estimate_prevalence, gibbs

__all__ = [
    "Annot",
    "AnnotError",
    "ArgumentError",
    "ConvergenceError",
    "DataError",
    "DirichletTree",
    "GeneralizedDirichlet",
    "Injections",
    "Options",
    "Panel",
    "Posterior",
    "SampleError",
    "agreement",
    "attach",
    "bootstrap",
    "bootstrap_replicates",
    "calibrate",
    "counts",
    "declare",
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
    "design_unit_se",
    "draw",
    "estimate_classifier",
    "estimate_coefficients",
    "estimate_covariance",
    "estimate_difference",
    "estimate_mean",
    "estimate_prevalence",
    "estimate_quantile",
    "estimate_ratio",
    "estimate_regression",
    "estimate_share_effect",
    "estimate_shares",
    "estimate_total",
    "gibbs",
    "label_status",
    "panel",
    "plan",
    "replicate_weights",
    "resample",
    "shortlist",
    "top_up",
    "trim",
    "write_sheet",
]
