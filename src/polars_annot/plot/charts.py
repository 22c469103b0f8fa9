"""`df.annot.plot`: Altair charts, each of a table that Polars has reduced to a small size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from polars_annot.core.bridge import AnyFrame, schema_of
from polars_annot.core.columns import Column
from polars_annot.core.extras import require_extra
from polars_annot.core.record import RECORD, read_design
from polars_annot.plot.curves import design_curve, estimate_curve
from polars_annot.plot.tables import (
    estimate_rows,
    probability_axis,
    probability_steps,
    stratum_ranges,
    thinned_draws,
)

if TYPE_CHECKING:
    from altair import Chart, FacetChart, LayerChart

_WIDTH, _HEIGHT, _TICKS = 440, 260, 6
_BLUE = "#4c78a8"


class Plot:
    """Charts of a design, an estimate or a posterior's draws. They need the extra `plot`."""

    def __init__(self, frame: AnyFrame) -> None:
        schema_of(frame)
        self._plan = frame.lazy()

    def estimates(self, *, color: str | None = None) -> LayerChart:
        """Draw each row of an estimate table as a point on its interval.

        Args:
            color: A column whose values go side by side in colours, instead of on the axis.

        Examples:
            >>> table = pl.DataFrame(
            ...     {"model": ["a", "b"], "estimate": [2, 4], "ci_low": [1, 3], "ci_high": [3, 5]}
            ... )
            >>> table.annot.plot.estimates().data["name"].to_list()
            ['a', 'b']
        """
        alt = _altair()
        rows, axis, subject = estimate_rows(self._plan, color)
        names = rows["name"].unique(maintain_order=True).to_list()
        scale = alt.Scale(domain=names, paddingInner=0.45)
        base = alt.Chart().encode(
            y=alt.Y("name:N", title=axis, scale=scale).axis(labelLimit=320),
            tooltip=["name:N", "estimate:Q", "ci_low:Q", "ci_high:Q"],
        )
        if color is not None:
            base = base.encode(color=alt.Color("color:N", title=color), yOffset="color:N")
        x = {
            "title": subject,
            "scale": alt.Scale(zero=False, nice=False, padding=16),
            "axis": alt.Axis(tickCount=_TICKS),
        }
        note = base.transform_filter("isValid(datum.note)").encode(x=alt.value(6), text="note:N")
        above_point = alt.expr("isValid(datum.estimate) ? -9 : 0")
        layers = [
            base.mark_rule(strokeWidth=2, color=_BLUE).encode(
                alt.X("ci_low:Q", **x), x2="ci_high:Q"
            ),
            base.mark_point(filled=True, size=70, opacity=1).encode(alt.X("estimate:Q", **x)),
            note.mark_text(align="left", color="gray", fontStyle="italic", dy=above_point),
        ]
        if rows.select((pl.col("ci_low") < 0).any() & (pl.col("ci_high") > 0).any()).item():
            layers.insert(0, alt.Chart().mark_rule(color="gray").encode(x=alt.datum(0)))
        chart: LayerChart = alt.layer(*layers, data=rows).properties(
            width=_WIDTH, height=alt.Step(26 if color is None else 10)
        )
        return chart

    def probabilities(self) -> LayerChart:
        """Draw a design's `pi` beside the rate of a uniform sample of the same size.

        A design with up to 40 strata shows each one's mean and range. Any other shows `pi` from
        the likeliest row to the least likely.

        Examples:
            >>> design = pl.DataFrame({"size": [1, 1, 2]}).annot.design_pps(1, "size")
            >>> design.annot.plot.probabilities().layer[0].data["pi"].to_list()
            [0.5, 0.25, 0.25]
        """
        alt = _altair()
        record = read_design(self._plan.collect_schema(), "plot.probabilities")
        steps, rate, note = probability_steps(self._plan, record)
        strata = stratum_ranges(self._plan, record.strata)
        shown = steps["pi"] if strata is None else pl.concat([strata["least"], strata["most"]])
        domain, ticks = probability_axis([rate, *shown])
        pi = {
            "title": "inclusion probability",
            "scale": alt.Scale(type="log", domain=domain, nice=False, padding=8),
            "axis": alt.Axis(values=ticks, format="~g"),
        }
        uniform = alt.Chart(pl.DataFrame({"pi": [rate]})).mark_rule(color="gray", strokeDash=[5, 4])
        if strata is None:
            rank = alt.X("rank:Q", title="rows, likeliest first").scale(nice=False)
            rank = rank.axis(tickCount=_TICKS, tickMinStep=1)
            line = alt.Chart(steps).mark_line(interpolate="step-after")
            layers = [
                line.encode(rank, alt.Y("pi:Q", **pi), order="rank:Q"),
                uniform.encode(alt.Y("pi:Q", **pi)),
            ]
        else:
            names = alt.Y("name:N", title=", ".join(record.strata), sort=strata["name"].to_list())
            base = alt.Chart(strata).encode(names, tooltip=["name:N", "pi:Q", "n_rows:Q"])
            layers = [
                base.mark_point(filled=True, size=70, opacity=1).encode(alt.X("pi:Q", **pi)),
                base.mark_rule(color=_BLUE).encode(alt.X("least:Q", **pi), x2="most:Q"),
                uniform.encode(alt.X("pi:Q", **pi)),
            ]
        chart: LayerChart = alt.layer(*layers).properties(
            width=_WIDTH,
            height=_HEIGHT if strata is None else alt.Step(26),
            title=alt.Title(f"Design: {record.design}", subtitle=note),
        )
        return chart

    def error_curve(self, *, most: float | None = None, score: Column | None = None) -> Chart:
        """Draw the standard error against the budget, beside that of uniform sampling.

        The curves start at the present budget. For a design, every `pi` grows by one factor up to
        1, and the error is `sqrt(sum(score * (1 / pi - 1)))`, the root of `design_summary`'s
        risk. For an estimate table, `se` falls with the root of the number of labels, and the
        uniform, proxy-free error follows from `n_effective`. That leaves out the further gain
        from labelling a large share of the frame.

        Args:
            most: The largest budget. The default is ten times the present one.
            score: For a design, each row's squared contribution to the target. The default is
                the design's own, or else a column named `score`.

        Examples:
            >>> design = pl.DataFrame({"score": [1.0, 9.0]}).annot.design_optimal(1)
            >>> curves = design.annot.plot.error_curve().data
            >>> curves.filter(pl.col("budget") < 1.01)["error"].round(2).to_list()
            [2.45, 3.16]
        """
        alt = _altair()
        if RECORD in self._plan.collect_schema() or score is not None:
            rows, unit = design_curve(self._plan, most, score)
        else:
            rows, unit = estimate_curve(self._plan, most), "labels"
        kinds = rows["sampling"].unique(maintain_order=True).to_list()
        several = "name" in rows.columns and rows["name"].n_unique() > 1
        dash = alt.StrokeDash("sampling:N", title=None).scale(domain=kinds, range=[[1, 0], [5, 4]])
        tint = alt.Color("sampling:N", title=None).scale(domain=kinds, range=[_BLUE, "gray"])
        chart: Chart = (
            alt.Chart(rows, width=_WIDTH, height=_HEIGHT)
            .mark_line()
            .encode(
                alt.X("budget:Q", title=f"{unit} in the group" if several else unit)
                .scale(zero=False, nice=False)
                .axis(tickCount=_TICKS),
                alt.Y("error:Q", title="standard error"),
                alt.Color("name:N", title=None) if several else tint,
                dash,
                tooltip=["sampling:N", "budget:Q", "error:Q"],
            )
        )
        return chart

    def traces(self, *, bins: Sequence[Any] | None = None) -> FacetChart:
        """Draw each chain's path from `Posterior.draws()`, one panel a bin, evenly thinned.

        Args:
            bins: The bins to show. The default is the six with the largest mean.

        Examples:
            >>> draws = pl.DataFrame({"chain": 0, "draw": [0, 1], "bin": "a", "value": [0.4, 0.5]})
            >>> draws.annot.plot.traces().data.height
            2
        """
        alt = _altair()
        rows, note = thinned_draws(self._plan, bins)
        order = rows["bin"].unique(maintain_order=True).to_list()
        chart: FacetChart = (
            alt.Chart(rows, width=_WIDTH * 2 // 3, height=_HEIGHT // 3)
            .mark_line(strokeWidth=0.8, opacity=0.75)
            .encode(
                alt.X("draw:Q").scale(nice=False).axis(tickCount=_TICKS, grid=False),
                alt.Y("value:Q", title=None).scale(zero=False),
                alt.Color("chain:N"),
            )
            .facet(alt.Facet("bin:N", title=None, sort=order), columns=2)
            .resolve_scale(y="independent")
            .properties(title=alt.Title("Posterior draws", subtitle=note, anchor="middle"))
        )
        return chart


def _altair() -> Any:
    require_extra("plot", "altair", "`annot.plot`")
    import altair

    return altair
