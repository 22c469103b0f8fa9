"""Whether `plan` keeps its word: the margin that its labels give, over the margin asked for.

Each draw labels a pilot, plans, tops up by `n_more` and estimates. The margin asked for is the
median one of fresh samples `GROWTH` times the pilot's size, so the best plan is about that size.
For a panel the margin is that of the widest coefficient.
"""

import re
from functools import partial

import numpy as np
import polars as pl

import polars_annot as an
from benchmarks.validation import populations as world
from benchmarks.validation.workers import each

GROWTH, FRESH_DRAWS, TOLERANCE = 4, 15, 0.1


def sets(data):
    """For each data set: its frame, label and proxies, and each design with its pilot's size."""
    uniform = an.design_uniform

    def strata(column):
        return partial(an.design_stratified, strata=column)

    prompts = partial(an.design_cluster, cluster="prompt_id")
    xstest = world.items(data, "xstest")
    unsure = 1 + 2 * (pl.col("judge_gpt4_refused") != pl.col("judge_strmatch_refused"))
    yield "xstest", xstest, "human_refused", ["judge_gpt4", "judge_strmatch", "model"], {
        "uniform": (uniform, 150),
        "stratified": (strata("model"), 150),
        "spread": (strata("model"), 150),
        "cluster": (prompts, 40),
        "unequal": (partial(an.design_active, uncertainty=unsure), 150),
    }  # fmt: skip
    yield "hanna", world.items(data, "hanna"), "human_coherence", "judge_chatgpt_coherence", {
        "uniform": (uniform, 100),
        "stratified": (strata("system"), 100),
        "spread": (uniform, 100),
        "cluster": (prompts, 15),
        "unequal": (partial(an.design_pps, size=pl.col("text_length").sqrt()), 100),
    }  # fmt: skip
    pandalm = world.items(data, "pandalm")
    commonest = pandalm["human"].mode().sort()[0]
    pandalm = pandalm.with_columns(usual=pl.col("human") == commonest)
    yield "pandalm", pandalm, "usual", ["judge_gpt35", "judge_pandalm"], {
        "uniform": (uniform, 100),
        "stratified": (strata("judge_gpt35"), 100),
        "cluster": (prompts, 20),
    }  # fmt: skip
    yield "cifar10", world.cifar(data), "right", "confidence", {
        "uniform": (uniform, 300),
        "stratified": (strata(pl.col("confidence") > 0.9), 300),
        "unequal": (partial(an.design_active, uncertainty="doubt"), 300),
    }  # fmt: skip
    for name in ("rubias_alewife", "rubias_chinook"):
        yield name, world.fish(data, name), "own", "chance", {"uniform": (uniform, 150)}
    for name, label in {"nycflights13": "boeing", "online_retail": "dear"}.items():
        yield name, world.influence(data, name), label, None, {"optimal": (an.design_optimal, 100)}


def cells(data):
    """By name: the frame, the design, the pilot's size, the label, the proxy and the spread."""
    return {
        f"{name}, {kind}, {'proxy' if proxy else 'no proxy'}": (
            frame,
            design,
            pilot,
            label,
            proxy,
            proxies if kind == "spread" else None,
        )
        for name, frame, label, proxies, designs in sets(data)
        for kind, (design, pilot) in designs.items()
        for proxy in ([None, proxies] if proxies else [None])
    }


def cell(data, name, draws):
    frame, design, n_pilot, label, proxy, spread = cells(data)[name]
    estimator = an.estimate_coefficients if "influence" in frame else an.estimate_mean
    draw = partial(an.draw, id="id", spread=spread)

    def half_width(sample):
        found = estimator(sample, label, proxy=proxy)
        return (found["ci_high"] - found["ci_low"]).max() / 2

    small, large = design(frame, n_pilot), design(frame, GROWTH * n_pilot)
    fresh = (draw(large, seed=2 * draws + seed) for seed in range(FRESH_DRAWS))
    wanted = np.median([half_width(sample) for sample in fresh])
    ratios, sizes = [], []
    for seed in range(draws):
        pilot = draw(small, seed=2 * seed)
        plan = an.plan(pilot, label, half_width=wanted, proxy=proxy)
        more = plan["n_more"].max()
        final = an.top_up(pilot, more, seed=2 * seed + 1) if more else pilot
        ratios.append(half_width(final) / wanted)
        sizes.append(plan["n_needed"].max())
    low, median, high = np.quantile(ratios, [0.1, 0.5, 0.9])
    return {
        "cell": name,
        "pilot": n_pilot,
        "planned": np.median(sizes),
        "median": median,
        "low": low,
        "high": high,
        "met": np.mean(np.array(ratios) <= 1 + TOLERANCE),
    }


def main(data, draws, only):
    if data is None:
        print("This study needs --data.")
        return
    tasks = [(data, name, draws) for name in cells(data) if re.search(only, name)]
    print(f"{draws:,} draws a cell. planned: the median plan, in clusters for a cluster design.")
    print("median, 10%, 90%: the margin reached over the margin asked for.")
    print(f"met: the draws whose margin is at most {TOLERANCE:.0%} wider than was asked.\n")
    print(f"{'cell':<36}{'pilot':>6}{'planned':>8}{'median':>8}{'10%':>6}{'90%':>6}{'met':>6}")
    missed = 0
    for line in each(cell, tasks):
        off = abs(line["median"] - 1) > TOLERANCE
        missed += off
        print(
            "{cell:<36}{pilot:>6}{planned:>8.0f}{median:>8.2f}{low:>6.2f}{high:>6.2f}"
            "{met:>6.0%}".format(**line),
            "  off" if off else "",
            flush=True,
        )
    print(f"\n{missed} of {len(tasks)} medians are off by more than {TOLERANCE:.0%}.")
