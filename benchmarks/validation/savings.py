"""R5, R6 and R10: the error of our estimates beside the peers', at the same number of labels.

Peers that are not installed are left out.
"""

import importlib.util
import re
import warnings

import numpy as np
import polars as pl

import polars_annot as an
from benchmarks.validation import populations as world
from benchmarks.validation.workers import each
from polars_annot.panel.regression import feature_matrix


def judged_sets(data):
    """By name: the frame, its label, its numeric judges with the best first, and all proxies."""
    noise = np.random.default_rng(3).normal(size=(30, world.ROWS))
    noisy = world.rare(0.3).with_columns(pl.Series(f"noise_{k}", x) for k, x in enumerate(noise))
    names = [f"noise_{k}" for k in range(30)]
    sets = {
        "one useless proxy": (noisy, "y", names[:1], names[:1]),
        "30 useless proxies": (noisy, "y", names, names),
        "1% positives": (world.rare(0.01), "y", ["fair"], ["fair"]),
        "5% positives": (world.rare(0.05), "y", ["fair"], ["fair"]),
    }
    if data is None:
        return sets
    hanna = world.items(data, "hanna")
    raters = [name for name in hanna.columns if name.startswith("judge_")]
    raters.sort(key=lambda name: name != "judge_chatgpt_coherence")
    first = {
        f"{name}_first": pl.col(name) == "first"
        for name in ("human", "judge_pandalm", "judge_gpt35")
    }
    pandalm = world.items(data, "pandalm").with_columns(**first)
    return sets | {
        "xstest": (
            world.items(data, "xstest"),
            "human_refused",
            ["judge_gpt4_refused", "judge_strmatch_refused"],
            ["judge_gpt4", "judge_strmatch", "prompt_type", "model"],
        ),
        "hanna": (hanna, "human_coherence", raters, [*raters, "system"]),
        "hanna, one judge": (hanna, "human_coherence", raters[:1], raters[:1]),
        "pandalm": (pandalm, "human_first", list(first)[1:], ["judge_pandalm", "judge_gpt35"]),
        "cifar10": (world.cifar(data), "right", ["confidence"], ["confidence"]),
        "rubias_alewife": (world.fish(data, "rubias_alewife"), "own", ["chance"], ["chance"]),
        "rubias_chinook": (world.fish(data, "rubias_chinook"), "own", ["chance"], ["chance"]),
    }


def peers_of_means():
    """By name: from labels (NaN where unselected) and judges to (estimate, low, high)."""
    peers = {}
    if importlib.util.find_spec("glide"):
        from glide.estimators import MultiPPIMeanEstimator, PPIMeanEstimator

        def triple(result):
            return (
                result.mean,
                result.confidence_interval.lower_bound,
                result.confidence_interval.upper_bound,
            )

        peers["glide, one judge"] = lambda y, x: triple(PPIMeanEstimator().estimate(y, x[:, 0]))
        peers["glide, all judges"] = lambda y, x: triple(MultiPPIMeanEstimator().estimate(y, x))
    if importlib.util.find_spec("ppi_py"):
        from ppi_py import ppi_mean_ci

        def ppi(y, x):
            seen = ~np.isnan(y)
            low, high = ppi_mean_ci(y[seen], x[seen, 0], x[~seen, 0], alpha=0.05)
            return (low[0] + high[0]) / 2, low[0], high[0]

        peers["ppi_py, one judge"] = ppi
    return peers


def ours(result):
    return result.select("estimate", "ci_low", "ci_high").to_numpy().T


def mean_cell(data, name, n, draws):
    frame, label, judges, proxies = judged_sets(data)[name]
    truth, design = frame[label].mean(), an.design_uniform(frame, n)
    labels, scores = (
        frame[label].cast(pl.Float64).to_numpy(),
        frame.select(judges).cast(pl.Float64).to_numpy(),
    )
    peers, found = peers_of_means(), {}
    for seed in range(draws):
        sample = an.draw(design, "id", seed=seed)
        spread = an.draw(design, "id", seed=seed, spread=proxies[:4])
        results = {
            "labels alone": ours(an.estimate_mean(sample, label)),
            "ours, one judge": ours(an.estimate_mean(sample, label, proxy=judges[0])),
            "ours, all proxies": ours(an.estimate_mean(sample, label, proxy=proxies)),
            "ours, spread too": ours(an.estimate_mean(spread, label, proxy=proxies)),
        }
        hidden = np.where(sample["selected"].to_numpy(), labels, np.nan)
        for peer, estimator in peers.items():
            try:
                with warnings.catch_warnings(action="ignore"):
                    results[peer] = np.array(estimator(hidden, scores))[:, None]
            except ValueError, np.linalg.LinAlgError:
                results[peer] = np.full((3, 1), np.nan)
        for side, result in results.items():
            found.setdefault(side, []).append(result)
    return f"{name}, {n} labels", report(found, np.array([truth]))


def panel_cell(data, name, n, draws):
    panel, frame, labels = world.panel(data, name), world.influence(data, name), world.PANELS[name]
    census = an.draw(an.design_uniform(frame, frame.height), seed=0, method="fixed")
    truth = an.estimate_coefficients(census, labels)["estimate"].to_numpy()
    design, entity = an.design_optimal(frame, n), panel.names.entity
    sides = {
        "ours, Poisson": lambda seed: an.draw(design, entity, seed=seed, method="poisson"),
        "ours, random order": lambda seed: an.draw(design, entity, seed=seed, spread=[]),
        "ours, default": lambda seed: an.draw(design, entity, seed=seed),
    }
    found = {
        side: [ours(an.estimate_coefficients(draw(seed), labels)) for seed in range(draws)]
        for side, draw in sides.items()
    }
    if importlib.util.find_spec("fewlab"):
        found |= fewlab_sides(panel, frame, labels, n, draws)
    lines = []
    for label, terms in zip(labels, np.split(np.arange(len(truth)), len(labels)), strict=True):
        own = {side: np.array(results)[..., terms] for side, results in found.items()}
        lines += [f" {label}", *report(own, truth[terms])]
    return f"{name}, {n} labels", lines


def fewlab_sides(panel, frame, columns, n, draws):
    import pandas as pd
    from fewlab import Study

    units, names = panel.regression().units, panel.names
    features = pd.DataFrame(
        feature_matrix(units, panel.expressions), units[names.unit].to_list(), panel.terms
    )
    study = Study.from_long(
        panel.frame.to_pandas(), features, unit=names.unit, entity=names.entity, count="count"
    )
    labels = pd.DataFrame(
        frame.select(columns).cast(pl.Float64).to_numpy(), frame[names.entity].to_list(), columns
    )
    design, found = study.design(n), {"fewlab, Poisson": [], "fewlab, cube": []}
    for seed in range(draws):
        for side, variance in zip(found, ("poisson", "balanced"), strict=True):
            sample = study.draw(design, random_state=seed, fixed_size=variance == "balanced")
            result = study.estimate(sample, labels.loc[sample.items], variance=variance)
            value, se = (x.to_numpy().T.ravel() for x in (result.coefficients, result.design_se))
            found[side].append([value, value - 1.96 * se, value + 1.96 * se])
    return found


def report(found, truth):
    """A line a side: its squared error over the first side's, bias, coverage and width."""
    lines, base = [], None
    for side, results in found.items():
        value, low, high = np.array(results).transpose(1, 0, 2)
        given = ~np.isnan(value[:, 0])
        if not given.any():
            continue
        squares = ((value[given] - truth) ** 2).sum(axis=1)
        base = base or squares.mean()
        bias = np.linalg.norm(value[given].mean(axis=0) - truth) / np.sqrt(squares.mean())
        covered = ((low <= truth) & (truth <= high)).mean(axis=0).min()
        error = squares.std() / np.sqrt(len(squares)) / base
        lines.append(
            f"  {side:<20} rmse {np.sqrt(squares.mean()):<9.4g}"
            f" mse ratio {squares.mean() / base:.3f}"
            f" +- {error:.3f}  bias {bias:.2f}  coverage {covered:6.1%}"
            f"  width {np.nanmean(high - low):<9.4g}"
            + (f" fails {1 - given.mean():.0%}" if not given.all() else "")
        )
    return lines


def cell(function, *arguments):
    return function(*arguments)


def main(data, draws, only):
    tasks = [(mean_cell, data, name, n) for name in judged_sets(data) for n in (50, 200)]
    if data:
        tasks += [(panel_cell, data, name, 200) for name in world.PANELS]
    tasks = [(*task, draws) for task in tasks if re.search(only, " ".join(map(str, task[2:])))]
    print(f"{draws:,} draws a cell. Bias is in root mean squared errors; a failure is a miss.")
    for title, lines in each(cell, tasks):
        print(title, *lines, sep="\n", flush=True)
