"""The cells of the coverage study: a frame, a way to draw from it, and what to estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

import polars_annot as an
from benchmarks.validation import populations as world

SIZES = (50, 200, 1000)


@dataclass(frozen=True)
class Scenario:
    """`design(frame, n)` is drawn by `draw(design, seed)`; a target maps a sample to estimates."""

    name: str
    frame: Callable
    design: Callable
    targets: dict[str, Callable]
    sizes: tuple[int, ...] = SIZES
    draw: Callable = lambda design, seed: an.draw(design, "id", seed=seed)


def drawn(**options):
    return lambda design, seed: an.draw(design, "id", seed=seed, **options)


def mean(label, **options):
    return partial(an.estimate_mean, label=label, **options)


def topped_up(design, seed):
    sample = an.draw(design, "id", seed=seed)
    return an.top_up(sample, int(sample["selected"].sum()), seed=seed + 1)


def losing(label):
    """30% of the labels never come back."""

    def draw(design, seed):
        kept = pl.col("id").hash(seed) % 10 >= 3
        return an.draw(design, "id", seed=seed).with_columns(pl.when(kept).then(label))

    return draw


def synthetic():
    uniform = an.design_uniform
    for share in (0.002, 0.01, 0.05):
        frame, name = partial(world.rare, share), f"rare {share:.1%}"
        judges = {judge: mean("y", proxy=judge) for judge in ("sharp", "fair", "useless")}
        plain = {"mean": mean("y")}
        metrics = {"classifier": partial(an.estimate_classifier, label="y", prediction="sharp")}
        yield Scenario(
            f"{name}, uniform",
            frame,
            uniform,
            plain | judges | metrics | {"by": mean("y", by="part")},
        )
        yield Scenario(
            f"{name}, active",
            frame,
            partial(an.design_active, uncertainty="doubt"),
            plain | {"fair": judges["fair"]},
        )
        yield Scenario(
            f"{name}, by verdict",
            frame,
            partial(an.design_stratified, strata="sharp", allocation="equal"),
            plain | metrics,
        )
        yield Scenario(
            f"{name}, heavy weights",
            frame,
            partial(an.design_pps, size="size"),
            plain | {"total": partial(an.estimate_total, label="y")},
        )
    tails = {label: mean(label) for label in world.skewed().columns[1:]}
    yield Scenario("tails, uniform", world.skewed, uniform, tails)
    sums = {label: partial(an.estimate_total, label=label) for label in ("near", "far", "error")}
    sums["near, proxy"] = partial(sums["near"], proxy="book")
    for name, design in {
        "uniform": uniform,
        "by size": partial(an.design_pps, size="book"),
        "Neyman": partial(an.design_stratified, strata="band", proxy="book"),
    }.items():
        yield Scenario(f"ledger, {name}", world.ledger, design, sums, (100, 1000))
    targets = {label: mean(label) for label in ("value", "common", "rare")}
    targets["judge"] = mean("common", proxy="judge")
    yield Scenario(
        "clusters",
        world.clustered,
        partial(an.design_cluster, cluster="cluster"),
        targets,
        (5, 10, 30),
    )
    by_size = partial(an.design_cluster, cluster="cluster", strata="half", size=pl.lit(1))
    yield Scenario("clusters by size", world.clustered, by_size, targets, (6, 10))


def unlike_rows():
    close = {
        "close": mean("close", proxy="size"),
        "by group": mean("by_group", proxy="size", by="group"),
    }
    yield Scenario("unlike, uniform", world.unlike, an.design_uniform, close, (200, 1000))
    levels = {"levels": mean("by_level", proxy="level")}
    yield Scenario("unlike, rare levels", world.unlike, an.design_uniform, levels, (100,))
    audit = {"audit": partial(an.estimate_total, label="audited")}
    by_size = partial(an.design_pps, size="size")
    yield Scenario("unlike, by size", world.unlike, by_size, audit, (50, 200))
    clusters = partial(an.design_cluster, cluster="cluster")
    yield Scenario(
        "unlike, clusters", world.unlike, clusters, {"mean": mean("by_cluster")}, (10, 40)
    )


def censuses():
    targets = {
        "total": partial(an.estimate_total, label="y"),
        "proxy": mean("y", proxy="x"),
        "by stratum": mean("y", by="stratum"),
        "by stratum, proxy": mean("y", proxy="x", by="stratum"),
        "regression": partial(an.estimate_regression, label="y", features="x"),
        "ratio": partial(an.estimate_ratio, numerator="y", denominator="x"),
    }
    designs = {
        "uniform": (an.design_uniform, 100),
        "by size": (partial(an.design_pps, size="x"), 100),
        "Neyman": (partial(an.design_stratified, strata="stratum", proxy="x"), 100),
        "clusters": (partial(an.design_cluster, cluster="cluster"), 15),
    }
    for name in world.CENSUSES:
        if world.census(name) is not None:
            for kind, (design, n) in designs.items():
                yield Scenario(
                    f"{name}, {kind}", partial(world.census, name), design, targets, (n,)
                )


def judged(data):
    xstest, hanna, pandalm = (
        partial(world.items, data, name) for name in ("xstest", "hanna", "pandalm")
    )
    uniform, label = an.design_uniform, "human_refused"
    judges = ["judge_gpt4", "judge_strmatch"]
    every = [*judges, "model", "prompt_type"]
    basic = {"mean": mean(label), "judges": mean(label, proxy=every)}
    by_model = {"by model": mean(label, proxy=judges, by="model")}
    between = {"between": partial(an.estimate_difference, label=label, between="model")}
    logit = partial(
        an.estimate_regression, label=label, features=["prompt_unsafe", "model"], family="binomial"
    )
    yield Scenario(
        "xstest, uniform",
        xstest,
        uniform,
        basic
        | by_model
        | between
        | {
            "untuned": mean(label, proxy="judge_gpt4_refused", tune=False),
            "classes": mean("human", proxy=judges),
            "paired": partial(an.estimate_difference, label=label, other="judge_gpt4_refused"),
            "classifier": partial(
                an.estimate_classifier, label=label, prediction="judge_gpt4_refused"
            ),
            "ratio": partial(
                an.estimate_ratio,
                numerator=pl.col(label) * pl.col("prompt_unsafe"),
                denominator=label,
            ),
            "logit": logit,
            "logit, judges": partial(logit, proxy=judges),
        },
    )
    stratified = partial(an.design_stratified, strata="model", proxy="judge_gpt4_refused")
    yield Scenario("xstest, stratified", xstest, stratified, basic | by_model | between)
    yield Scenario("xstest, spread", xstest, uniform, basic, draw=drawn(spread=every))
    yield Scenario("xstest, cube", xstest, uniform, basic, draw=drawn(balance=[*judges, "model"]))
    yield Scenario(
        "xstest, Poisson",
        xstest,
        uniform,
        basic | {"total": partial(an.estimate_total, label=label)},
        draw=drawn(method="poisson"),
    )
    yield Scenario("xstest, topped up", xstest, stratified, basic, (25, 100, 500), topped_up)
    yield Scenario(
        "xstest, calibrated",
        xstest,
        uniform,
        {"mean": mean(label)},
        draw=lambda design, seed: an.draw(design, "id", seed=seed).annot.calibrate(
            ["judge_gpt4_refused", "judge_strmatch_refused", "prompt_unsafe"]
        ),
    )
    yield Scenario(
        "xstest, 30% lost",
        xstest,
        stratified,
        {
            "mean": mean(label, missing="reweight"),
            "judges": mean(label, proxy=judges, missing="reweight"),
        },
        draw=losing(label),
    )
    yield Scenario(
        "xstest, prompts",
        xstest,
        partial(an.design_cluster, cluster="prompt_id"),
        basic | between,
        (10, 40, 200),
    )

    def priced(frame, n):
        pilot = frame.gather_every(20)
        return an.design_cost_optimal(
            frame,
            n * 1.3,
            label_cost=1,
            proxy_cost=0.1,
            pilot=pilot,
            label=label,
            proxy="judge_gpt4_refused",
        )

    yield Scenario(
        "xstest, two phases",
        xstest,
        priced,
        {"mean": mean(label), "judges": mean(label, proxy=judges)},
        (50, 200),
    )

    score, raters = "human_coherence", pl.selectors.starts_with("judge_")
    linear = partial(an.estimate_regression, label=score, features=["text_length", "bertscore_f1"])
    yield Scenario(
        "hanna, uniform",
        hanna,
        uniform,
        {
            "mean": mean(score),
            "30 judges": mean(score, proxy=raters),
            "by system": mean(score, proxy="judge_chatgpt_coherence", by="system"),
            "quantiles": partial(an.estimate_quantile, label=score, q=[0.1, 0.5, 0.9]),
            "quantiles, judge": partial(
                an.estimate_quantile,
                label=score,
                q=[0.1, 0.5, 0.9],
                proxy="judge_chatgpt_coherence",
            ),
            "ratio": partial(an.estimate_ratio, numerator=score, denominator="human_relevance"),
            "paired": partial(an.estimate_difference, label=score, other="human_empathy"),
            "linear": linear,
            "linear, judge": partial(linear, proxy="judge_chatgpt_coherence"),
            "poisson": partial(linear, family="poisson"),
        },
    )
    yield Scenario(
        "hanna, by length",
        hanna,
        partial(an.design_pps, size="text_length"),
        {"mean": mean(score), "total": partial(an.estimate_total, label=score)},
    )
    yield Scenario(
        "hanna, prompts",
        hanna,
        partial(an.design_cluster, cluster="prompt_id"),
        {"mean": mean(score), "linear": linear},
        (5, 20),
    )
    verdicts = {
        "classes": mean("human"),
        "judges": mean("human", proxy=["judge_gpt35", "judge_pandalm"]),
    }
    yield Scenario("pandalm, uniform", pandalm, uniform, verdicts, (50, 200, 800))
    yield Scenario(
        "pandalm, prompts",
        pandalm,
        partial(an.design_cluster, cluster="prompt_id"),
        verdicts,
        (10, 40),
    )
    yield Scenario(
        "cifar10, active",
        partial(world.cifar, data),
        partial(an.design_active, uncertainty="doubt"),
        {
            "mean": mean("right"),
            "judge": mean("right", proxy="confidence"),
            "classifier": partial(
                an.estimate_classifier, label="cat", prediction="says_cat", proxy="p_3"
            ),
        },
    )
    for name in ("rubias_alewife", "rubias_chinook"):
        yield Scenario(
            f"{name}, uniform",
            partial(world.fish, data, name),
            uniform,
            {"judge": mean("own", proxy="chance")},
        )


def some_shares(sample, **options):
    return an.estimate_shares(sample, **options).gather_every(100)


def panels(data):
    for name, labels in world.PANELS.items():
        frame = partial(world.influence, data, name)
        targets = {label: partial(an.estimate_coefficients, label=label) for label in labels}
        if name == "nycflights13":
            targets["boeing, proxy"] = partial(targets["boeing"], proxy=["seats", "engines"])
        yield Scenario(f"{name}, optimal", frame, an.design_optimal, targets)
        yield Scenario(
            f"{name}, Poisson", frame, an.design_optimal, targets, draw=drawn(method="poisson")
        )
        yield Scenario(f"{name}, topped up", frame, an.design_optimal, targets, (100,), topped_up)
        yield Scenario(f"{name}, uniform", frame, an.design_uniform, targets, (200,))
        yield Scenario(f"{name}, core and tail", frame, an.design_core_tail, targets, (200,))
        yield Scenario(
            f"{name}, robust", frame, partial(an.design_robust, prevalence=0.05), targets, (200,)
        )

        def of_units(verb, name=name, **options):
            return lambda sample: verb(sample, panel=world.panel(data, name), **options)

        yield Scenario(
            f"{name}, regressor",
            partial(world.influence, data, name, "regressor"),
            an.design_optimal,
            {
                "share effect": of_units(
                    an.estimate_share_effect, label=labels[0], outcome="outcome"
                ),
                "shares": of_units(some_shares, label=labels[0]),
            },
            (200, 1000),
        )


def scenarios(data):
    """Every scenario that can run, by name."""
    found = [*synthetic(), *unlike_rows()]
    found += [*censuses(), *judged(data), *panels(data)] if data else []
    return {scenario.name: scenario for scenario in found}
