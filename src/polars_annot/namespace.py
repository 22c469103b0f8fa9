"""`df.annot` and `lf.annot`: each verb, bound to the frame."""

from collections.abc import Callable
from types import MethodType
from typing import Any

import polars as pl

from polars_annot.bootstrap.estimate import bootstrap
from polars_annot.bootstrap.replicates import bootstrap_replicates
from polars_annot.bootstrap.resample import resample
from polars_annot.bootstrap.weights import replicate_weights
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
from polars_annot.estimate.share_effect import estimate_share_effect
from polars_annot.estimate.shares import estimate_shares
from polars_annot.labels.agreement import agreement
from polars_annot.labels.attach import attach
from polars_annot.labels.sheet import write_sheet
from polars_annot.labels.status import label_status
from polars_annot.panel.counts import counts
from polars_annot.panel.shortlist import shortlist
from polars_annot.panel.verb import panel
from polars_annot.plot.charts import Plot
from polars_annot.prevalence.sampler import estimate_prevalence, gibbs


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

    counts = Verb(counts)
    panel = Verb(panel)
    shortlist = Verb(shortlist)
    design_uniform = Verb(design_uniform)
    design_stratified = Verb(design_stratified)
    design_cluster = Verb(design_cluster)
    design_pps = Verb(design_pps)
    design_active = Verb(design_active)
    design_optimal = Verb(design_optimal)
    design_core_tail = Verb(design_core_tail)
    design_robust = Verb(design_robust)
    design_for_risk = Verb(design_for_risk)
    design_unit_se = Verb(design_unit_se)
    design_cost_optimal = Verb(design_cost_optimal)
    design_given = Verb(design_given)
    design_summary = Verb(design_summary)
    draw = Verb(draw)
    declare = Verb(declare)
    top_up = Verb(top_up)
    calibrate = Verb(calibrate)
    trim = Verb(trim)
    write_sheet = Verb(write_sheet)
    attach = Verb(attach)
    label_status = Verb(label_status)
    agreement = Verb(agreement)
    plan = Verb(plan)
    estimate_mean = Verb(estimate_mean)
    estimate_total = Verb(estimate_total)
    estimate_ratio = Verb(estimate_ratio)
    estimate_quantile = Verb(estimate_quantile)
    estimate_difference = Verb(estimate_difference)
    estimate_classifier = Verb(estimate_classifier)
    estimate_regression = Verb(estimate_regression)
    estimate_coefficients = Verb(estimate_coefficients)
    estimate_covariance = Verb(estimate_covariance)
    estimate_shares = Verb(estimate_shares)
    estimate_share_effect = Verb(estimate_share_effect)
    resample = Verb(resample)
    bootstrap = Verb(bootstrap)
    bootstrap_replicates = Verb(bootstrap_replicates)
    replicate_weights = Verb(replicate_weights)
    gibbs = Verb(gibbs)
    estimate_prevalence = Verb(estimate_prevalence)

    @property
    def plot(self) -> Plot:
        """Charts of a design, an estimate or a posterior's draws."""
        return Plot(self._frame)
