"""One frame that serves every target, with each design and each estimator as a function."""

from functools import cache

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

import polars_annot as an

N, N_UNITS = 600, 40
FIGURES = ["estimate", "se", "ci_low", "ci_high"]


def _make():
    rng = np.random.RandomState(0)
    cluster = np.arange(N) // 6
    x = rng.normal(size=N)
    y = 5 + x + rng.normal(size=N // 6)[cluster] + rng.normal(size=N)
    flag = y + rng.normal(size=N) > 5
    rows = pl.DataFrame(
        {
            "id": np.arange(N),
            "cluster": cluster,
            "stratum": cluster % 3,
            "group": rng.choice(["a", "b"], N),
            "size": rng.uniform(1, 5, N),
            "x": x,
            "y": y,
            "other": y + rng.normal(0.5, 1, N),
            "judge": y + rng.normal(0, 0.5, N),
            "flag": flag,
            "verdict": flag ^ (rng.uniform(size=N) < 0.15),
            "events": rng.poisson(np.exp(1 + x / 3)),
            "kind": np.array(["low", "mid", "top"])[np.digitize(y, [4, 6])],
        }
    )
    # Units differ in taste, so that their shares vary by more than the labels' noise.
    taste = rng.uniform(size=(N_UNITS, 1))
    counts = rng.poisson(rng.gamma(0.5, 8, (N_UNITS, N)) * np.where(flag, taste, 1 - taste))
    counts[np.arange(N) % N_UNITS, np.arange(N)] += 1
    shares = counts / counts.sum(axis=1, keepdims=True)
    age = rng.normal(size=N_UNITS)
    spend = age + 20 * shares @ flag + rng.normal(0, 0.3, N_UNITS)
    units = pl.DataFrame({"unit": np.arange(N_UNITS), "age": age, "spend": spend})
    unit, entity = counts.nonzero()
    events = pl.DataFrame({"unit": unit, "id": entity, "n": counts[unit, entity]})
    panel = an.panel(
        events, unit="unit", entity="id", count="n", units=units, features="age", entities=rows
    )
    return panel.influence(), panel, units, shares


ROWS, PANEL, UNITS, SHARES = _make()


def two_phase(rows, seed=1):
    """A sample whose proxies are null on the rows that were not scored."""
    design = rows.annot.design_cost_optimal(
        1700, label_cost=10, proxy_cost=1, pilot=ROWS.head(100), label="y", proxy="other"
    )
    drawn = design.annot.draw("id", seed=seed)
    return drawn.with_columns(pl.when("scored").then(pl.col("judge", "other")))


def _draw(design, **options):
    return design.annot.draw("id", seed=1, **{"method": "fixed"} | options)


DESIGNS = {
    "uniform": lambda r: _draw(r.annot.design_uniform(150)),
    "stratified": lambda r: _draw(r.annot.design_stratified(150, "stratum", proxy="x")),
    "cluster": lambda r: _draw(r.annot.design_cluster(30, "cluster", strata="stratum")),
    "poisson": lambda r: _draw(r.annot.design_pps(150, "size"), method="poisson"),
    "cube": lambda r: r.annot.design_optimal(200).annot.draw("id", seed=1),
    "two phases": two_phase,
    "topped up": lambda r: _draw(r.annot.design_pps(90, "size")).annot.top_up(60, seed=1),
    "calibrated": lambda r: _draw(r.annot.design_pps(150, "size")).annot.calibrate("x"),
    "trimmed": lambda r: _draw(r.annot.design_pps(150, "size")).annot.trim(7),
    "census": lambda r: _draw(r.annot.design_uniform(N)),
}
TARGETS = {
    "mean": lambda s, **o: an.estimate_mean(s, "y", **o),
    "share": lambda s, **o: an.estimate_mean(s, "flag", **o),
    "classes": lambda s, **o: an.estimate_mean(s, "kind", **o),
    "total": lambda s, **o: an.estimate_total(s, "y", **o),
    "ratio": lambda s, **o: an.estimate_ratio(s, "y", "size", **o),
    "quantile": lambda s, **o: an.estimate_quantile(s, "y", [0.25, 0.5], **o),
    "paired": lambda s, **o: an.estimate_difference(s, "y", "size", **o),
    "between": lambda s, **o: an.estimate_difference(s, "y", between="stratum", **o),
    "classifier": lambda s, **o: an.estimate_classifier(s, "flag", "verdict", **o),
    "gaussian": lambda s, **o: an.estimate_regression(s, "y", "x", **o),
    "binomial": lambda s, **o: an.estimate_regression(s, "flag", "x", family="binomial", **o),
    "poisson": lambda s, **o: an.estimate_regression(s, "events", "x", family="poisson", **o),
    "coefficients": lambda s, **o: an.estimate_coefficients(s, "y", panel=PANEL, **o),
    "shares": lambda s, **o: an.estimate_shares(s, "y", panel=PANEL, **o),
    "effect": lambda s, **o: an.estimate_share_effect(s, "flag", panel=PANEL, outcome="spend", **o),
}


@cache
def sample(design="uniform"):
    return DESIGNS[design](ROWS)


def hide(frame, condition, columns=("y", "flag", "kind", "events")):
    """Without the labels of the rows where `condition` holds."""
    return frame.with_columns(pl.when(~condition).then(pl.col(columns)))


def assert_same(left, right, tolerance=1e-7):
    assert_frame_equal(left, right, rel_tol=tolerance, abs_tol=1e-10)


def width(result):
    return (result["ci_high"] - result["ci_low"]).to_numpy()


def _newton(label, mean, slope):
    features, fit = np.column_stack([np.ones(N), ROWS["x"]]), np.zeros(2)
    for _ in range(60):
        fitted = mean(features @ fit)
        fit += np.linalg.solve(features.T * slope(fitted) @ features, features.T @ (label - fitted))
    return fit


@cache
def truths():
    """Each target's value on the whole frame, worked out without the package."""
    y, size, flag, says = (ROWS[name].to_numpy() for name in ("y", "size", "flag", "verdict"))
    means = [y[ROWS["stratum"].to_numpy() == stratum].mean() for stratum in range(3)]
    hits = (flag & says).sum()
    controls = np.column_stack([SHARES @ flag, np.ones(N_UNITS), UNITS["age"]])
    return {
        "mean": [y.mean()],
        "share": [flag.mean()],
        "classes": [(ROWS["kind"] == kind).mean() for kind in ("low", "mid", "top")],
        "total": [y.sum()],
        "ratio": [y.sum() / size.sum()],
        "quantile": np.quantile(y, [0.25, 0.5], method="inverted_cdf"),
        "paired": [(y - size).mean()],
        "between": [means[0] - means[1], means[0] - means[2], means[1] - means[2]],
        "classifier": [
            (flag == says).mean(),
            hits / says.sum(),
            hits / flag.sum(),
            (~flag & ~says).sum() / (~flag).sum(),
            2 * hits / (flag.sum() + says.sum()),
        ],
        "gaussian": np.polyfit(ROWS["x"], y, 1)[::-1],
        "binomial": _newton(flag, lambda t: 1 / (1 + np.exp(-t)), lambda m: m * (1 - m)),
        "poisson": _newton(ROWS["events"].to_numpy(), np.exp, lambda m: m),
        "coefficients": np.polyfit(UNITS["age"], SHARES @ y, 1)[::-1],
        "shares": SHARES @ y,
        "effect": np.linalg.lstsq(controls, UNITS["spend"])[0][:1],
    }
