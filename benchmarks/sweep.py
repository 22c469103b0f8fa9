"""Time every verb: python -m benchmarks.sweep [--rows 1000 100000 10000000] [--only REGEX].

The base has shuffled integer ids, 10 groups, uniform scores and 5 terms. A verb is also timed with
each factor that bears on it changed, one at a time. "many groups" is 100,000, or one for every 20
rows if that is fewer. One row in a hundred is labelled: at least 100, at most 10,000, but three a
group. For panel verbs the rows are events, with a tenth as many entities and a hundredth as many
units. A capped line shows the rows that it ran on.

Input is in memory. A time is the best of up to five calls, and `x read` divides it by the time to
hash each value of the verb's columns once.
"""

import argparse
import math
import re
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import polars as pl

from polars_annot.namespace import Annot, Verb

STRING, COMPOSITE = "string ids", "composite ids"
GROUPS, HEAVY, TERMS = "many groups", "heavy scores", "50 terms"
IDS = (STRING, COMPOSITE)
VARIANTS = ("base", *IDS, GROUPS, HEAVY, TERMS)
# A table of 50 numbers a row is timed on no more rows than this.
MOST_WIDE_ROWS = 10**6
REPLICATES = 20
SECONDS_A_LINE = 0.3


class Data:
    """The inputs of one size and variant, each made when it is first needed."""

    def __init__(self, rows, variant, folder):
        self.rows, self.variant, self.folder = rows, variant, folder
        self.id = ["batch", "id"] if variant == COMPOSITE else ["id"]
        self.n_groups = min(100_000, rows // 20) if variant == GROUPS else 10
        self.n = max(min(max(rows // 100, 100), 10_000), 3 * self.n_groups)
        self.x = [f"x{place}" for place in range(49 if variant == TERMS else 4)]
        self.n_units, self.n_entities = max(rows // 100, 100), max(rows // 10, 300)

    def named(self, *names):
        return [pl.format("item-{}", n).alias(n) if self.variant == STRING else n for n in names]

    @cached_property
    def table(self):
        rng, n = np.random.default_rng(0), self.rows
        id, judge = rng.permutation(n), rng.uniform(0.01, 0.99, n)
        score = rng.pareto(1.0, n) + 0.01 if self.variant == HEAVY else rng.uniform(0.5, 1.5, n)
        columns = {
            "id": id // 10 if self.variant == COMPOSITE else id,
            "batch": id % 10,
            "cluster": id // 5,
            "group": id // 5 % self.n_groups,
            "score": score,
            "judge": judge,
            "verdict": judge > 0.5,
            "y": rng.random(n) < judge,
            "p": np.full(n, self.n / n),
            "flag": id % 5 == 0,
        }
        columns |= {name: rng.normal(size=n) for name in self.x}
        return pl.DataFrame(columns).with_columns(self.named("id", "cluster"))

    @cached_property
    def design(self):
        if self.variant == HEAVY:
            return self.table.annot.design_pps(self.n, "score")
        return self.table.annot.design_stratified(self.n, "group")

    @cached_property
    def sample(self):
        return self.design.annot.draw(self.id, seed=1)

    @cached_property
    def labels(self):
        return self.sample.filter("selected").select(*self.id, answer="y")

    @cached_property
    def votes(self):
        other = self.labels.with_columns(pl.col("answer").shuffle(seed=0))
        return {"first": self.labels, "second": other}

    @cached_property
    def events(self):
        rng = np.random.default_rng(0)
        place = rng.random(self.rows) ** (8 if self.variant == HEAVY else 1)
        columns = {
            "user": rng.integers(self.n_units, size=self.rows),
            "site": (place * self.n_entities).astype(int),
            "visits": rng.geometric(0.3, self.rows),
        }
        return pl.DataFrame(columns).with_columns(self.named("user", "site"))

    @cached_property
    def units(self):
        rng = np.random.default_rng(1)
        columns = {name: rng.normal(size=self.n_units) for name in ["outcome", *self.x]}
        units = pl.DataFrame({"user": np.arange(self.n_units), **columns})
        return units.with_columns(self.named("user"))

    def panel(self, events):
        return events.annot.panel(
            unit="user", entity="site", count="visits", units=self.units, features=self.x
        )

    @cached_property
    def sites(self):
        return self.panel(self.events).influence()

    @cached_property
    def site_design(self):
        return self.sites.annot.design_optimal(min(2000, self.sites.height // 2))

    @cached_property
    def site_sample(self):
        label = np.random.default_rng(2).random(self.sites.height) < 0.3
        return self.site_design.annot.draw("site", seed=1).with_columns(y=pl.Series(label))

    @cached_property
    def likelihoods(self):
        rng, bins = np.random.default_rng(0), np.arange(len(self.x) + 1)
        measured = rng.choice(bins, self.rows) + rng.normal(0, 0.5, self.rows)
        return pl.DataFrame(np.exp(-2 * (measured[:, None] - bins) ** 2), orient="row")


@dataclass(frozen=True)
class Line:
    """One call of a verb.

    Attributes:
        name: The verb, then any remark.
        source: The attribute of `Data` that `call(frame, data)` gets, eager or lazy.
        reads: The columns of the source that the call needs, or "" for all. "id" stands for the
            id columns and "x" for the features.
        most: The most rows on which it is timed.
    """

    name: str
    source: str
    reads: str
    variants: tuple[str, ...]
    call: Callable
    most: int = sys.maxsize

    def rows(self, wanted, variant):
        wide = variant == TERMS and self.source in ("table", "design", "sample")
        return min(wanted, self.most, MOST_WIDE_ROWS if wide else wanted)

    def columns(self, data):
        special = {"id": data.id, "x": data.x}
        names = [name for word in self.reads.split() for name in special.get(word, [word])]
        return getattr(data, self.source).select(names or pl.all())


def like(frame, other):
    return other.lazy() if isinstance(frame, pl.LazyFrame) else other


def on_table(name, reads, variants, call, **options):
    return Line(name, "table", reads, variants, lambda f, d: call(f.annot, d), **options)


def on_design(name, reads, variants, call):
    return Line(name, "design", f"pi {reads}", variants, lambda f, d: call(f.annot, d))


def on_sample(name, reads, variants, call):
    reads = f"id group pi selected annot_seal {reads}"
    return Line(name, "sample", reads, variants, lambda f, d: call(f.annot, d))


def on_panel(name, call, variants=(STRING, HEAVY, TERMS), **options):
    return Line(name, "events", "", variants, lambda f, d: call(d.panel(f), d), **options)


def with_panel(verb, source, *arguments, most=sys.maxsize, **options):
    def call(panel, data):
        frame = like(panel.frame, getattr(data, source))
        return getattr(frame.annot, verb)(*arguments, panel=panel, **options)

    return on_panel(verb, call, most=most)


def cost_optimal(annot, data):
    uncertainty = pl.col("score").clip(upper_bound=50) / 10
    prices = {"label_cost": 1, "proxy_cost": 0.01}
    return annot.design_cost_optimal(
        data.n, **prices, pilot=data.table.head(100), label="y", uncertainty=uncertainty
    )


def sheet(annot, data):
    return annot.write_sheet(data.folder / "sheet.csv", columns=["judge"], overwrite=True)


Y, SCORE = pl.col("y"), pl.col("score")
BY = {"proxy": "judge", "by": "group"}
NESTED = {"strata": "group", "cluster": "cluster", "seed": 1}
SAMPLED, NESTS = (*IDS, GROUPS, HEAVY), (STRING, GROUPS)
CHAINS = {"warmup": 100, "draws": 100, "seed": 1, "progress": False}

# fmt: off
LINES = [
    Line("counts", "events", "", (STRING, HEAVY),
         lambda f, d: f.annot.counts("user", "site", "visits")),
    on_panel("panel influence", lambda p, d: p.influence()),
    on_panel("panel summary", lambda p, d: p.summary()),
    on_panel("panel spectrum", lambda p, d: p.spectrum()),
    on_table("shortlist", "score", (HEAVY,), lambda a, d: a.shortlist(d.n)),
    on_table("design_uniform", "score", (), lambda a, d: a.design_uniform(d.n)),
    on_table("design_stratified", "group judge", (GROUPS,),
             lambda a, d: a.design_stratified(d.n, "group", proxy="judge")),
    on_table("design_cluster", "group cluster", NESTS,
             lambda a, d: a.design_cluster(d.n, "cluster", strata="group")),
    on_table("design_pps", "group score", (GROUPS, HEAVY),
             lambda a, d: a.design_pps(d.n, "score", strata="group")),
    on_table("design_active", "score", (HEAVY,), lambda a, d: a.design_active(d.n, "score")),
    on_table("design_optimal", "score", (HEAVY,), lambda a, d: a.design_optimal(d.n)),
    on_table("design_core_tail", "score", (HEAVY,), lambda a, d: a.design_core_tail(d.n)),
    on_table("design_robust", "score", (HEAVY,),
             lambda a, d: a.design_robust(d.n, prevalence=0.05)),
    on_table("design_for_risk", "score", (HEAVY,), lambda a, d: a.design_for_risk(50.0 * d.rows)),
    with_panel("design_unit_se", "sites", 0.1, most=10**6),
    on_table("design_cost_optimal", "score", (HEAVY,), cost_optimal),
    on_table("design_given", "p group", (GROUPS,),
             lambda a, d: a.design_given("p", strata="group")),
    on_design("design_summary", "group", (GROUPS, HEAVY), lambda a, d: a.design_summary()),
    on_design("draw", "id group", SAMPLED, lambda a, d: a.draw(d.id, seed=1)),
    on_design("draw poisson", "id group", SAMPLED,
              lambda a, d: a.draw(d.id, seed=1, method="poisson")),
    on_design("draw spread", "id group judge", (GROUPS, HEAVY),
              lambda a, d: a.draw(d.id, seed=1, spread="judge")),
    on_design("draw cube", "id group x", (GROUPS, HEAVY, TERMS),
              lambda a, d: a.draw(d.id, seed=1, balance=d.x)),
    Line("draw entities", "site_design", "site influence pi", (STRING, HEAVY, TERMS),
         lambda f, d: f.annot.draw("site", seed=1)),
    on_table("declare", "id group flag", (*IDS, GROUPS),
             lambda a, d: a.declare(selected="flag", strata="group", id=d.id)),
    on_sample("top_up", "", SAMPLED, lambda a, d: a.top_up(d.n // 2, seed=2)),
    on_sample("calibrate", "x", (GROUPS, TERMS), lambda a, d: a.calibrate(d.x)),
    on_sample("trim", "", (HEAVY,), lambda a, d: a.trim(d.rows / d.n)),
    on_sample("write_sheet", "judge", (*IDS, GROUPS), sheet),
    on_sample("attach", "", (*IDS, GROUPS), lambda a, d: a.attach(d.labels, "answer")),
    on_sample("label_status", "y", (GROUPS,), lambda a, d: a.label_status("y", by="group")),
    on_sample("agreement", "", (*IDS, GROUPS), lambda a, d: a.agreement("answer", labels=d.votes)),
    on_sample("plan", "y judge", (GROUPS, HEAVY), lambda a, d: a.plan("y", half_width=0.02, **BY)),
    on_sample("estimate_mean", "y judge", SAMPLED, lambda a, d: a.estimate_mean("y", **BY)),
    on_sample("estimate_mean many proxies", "y x", (TERMS,),
              lambda a, d: a.estimate_mean("y", proxy=d.x)),
    on_sample("estimate_total", "y judge", (GROUPS, HEAVY),
              lambda a, d: a.estimate_total("y", **BY)),
    on_sample("estimate_ratio", "y score judge", (GROUPS, HEAVY),
              lambda a, d: a.estimate_ratio("y", "score", **BY)),
    on_sample("estimate_quantile", "score judge", (GROUPS, HEAVY),
              lambda a, d: a.estimate_quantile("score", 0.5, **BY)),
    on_sample("estimate_difference", "y verdict judge", (GROUPS, HEAVY),
              lambda a, d: a.estimate_difference("y", "verdict", **BY)),
    on_sample("estimate_difference between", "y judge verdict", (GROUPS,),
              lambda a, d: a.estimate_difference("y", between="verdict", proxy="judge")),
    on_sample("estimate_classifier", "y verdict judge", (GROUPS, HEAVY),
              lambda a, d: a.estimate_classifier("y", "verdict", **BY)),
    on_sample("estimate_regression", "y x judge", (GROUPS, HEAVY, TERMS),
              lambda a, d: a.estimate_regression("y", d.x, proxy="judge")),
    with_panel("estimate_coefficients", "site_sample", "y"),
    Line("estimate_covariance", "site_sample", "", (STRING, HEAVY, TERMS),
         lambda f, d: f.annot.estimate_covariance("y")),
    with_panel("estimate_shares", "site_sample", "y"),
    with_panel("estimate_share_effect", "site_sample", "y", outcome="outcome"),
    on_table("resample x1", "", NESTS, lambda a, d: a.resample(**NESTED)),
    on_table(f"bootstrap mean x{REPLICATES}", "group cluster y", NESTS,
             lambda a, d: a.bootstrap(Y.mean(), replicates=REPLICATES, **NESTED)),
    on_table(f"bootstrap median x{REPLICATES}", "group cluster score", NESTS,
             lambda a, d: a.bootstrap(SCORE.median(), replicates=REPLICATES, **NESTED), most=10**6),
    on_table(f"bootstrap_replicates x{REPLICATES}", "group cluster y", NESTS,
             lambda a, d: a.bootstrap_replicates(Y.mean(), replicates=REPLICATES, **NESTED)),
    on_table("replicate_weights x5", "group cluster", NESTS,
             lambda a, d: a.replicate_weights(5, **NESTED)),
    Line("gibbs 4x200", "likelihoods", "", (TERMS,),
         lambda f, d: f.annot.gibbs(pl.all(), **CHAINS), most=10**5),
    Line("estimate_prevalence 4x200", "likelihoods", "", (TERMS,),
         lambda f, d: f.annot.estimate_prevalence(pl.all(), **CHAINS), most=10**5),
    Line("plot probabilities", "design", "pi", (HEAVY,), lambda f, d: f.annot.plot.probabilities()),
]
# fmt: on


@dataclass(frozen=True)
class Timing:
    label: str
    rows: int
    seconds: float
    read: float

    def __str__(self):
        figures = f"{self.rows:>12,}{self.seconds * 1e3:>12.2f}{self.seconds / self.read:>10.1f}"
        return f"{self.label:<52}{figures}"


HEADER = f"{'':<52}{'rows':>12}{'ms':>12}{'x read':>10}"


def best_of(job):
    times = []
    while len(times) < 5 and sum(times) < SECONDS_A_LINE:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def run(line, data, mode):
    frame = getattr(data, line.source)
    result = line.call(frame.lazy() if mode == "lazy" else frame, data)
    return result.collect() if isinstance(result, pl.LazyFrame) else result


def seconds_to_read(columns):
    flat = columns.unnest(pl.selectors.struct())
    return best_of(lambda: flat.select(pl.all().hash().max()))


def time_line(line, data, mode, label, folder):
    # Untimed: a small call loads the verb's modules and kernels, and then its inputs are made.
    run(line, small(data.variant, folder), mode)
    for name in inputs_of(line):
        getattr(data, name)
    seconds = best_of(partial(run, line, data, mode))
    return Timing(label, data.rows, seconds, seconds_to_read(line.columns(data)))


@cache
def small(variant, folder):
    return Data(1000, variant, folder)


def inputs_of(line):
    if line.source != "events":
        return [line.source, *(["votes"] if line.source == "sample" else [])]
    return [
        "events",
        "units",
        *([] if line.name.startswith(("counts", "panel")) else ["site_sample"]),
    ]


def sweep(sizes, only, folder):
    """Print each line as it ends; return the timings and the errors."""
    timings, errors, seen = [], [], set()
    for wanted, variant in product(sizes, VARIANTS):
        data_of = cache(partial(Data, variant=variant, folder=folder))
        for line, mode in product(LINES, ("eager", "lazy")):
            label, rows = f"{line.name}, {mode}, {variant}", line.rows(wanted, variant)
            if variant not in ("base", *line.variants) or (label, rows) in seen:
                continue
            if not only.search(label):
                continue
            seen.add((label, rows))
            try:
                timings.append(time_line(line, data_of(rows), mode, label, folder))
                print(timings[-1], "(capped)" if rows < wanted else "", flush=True)
            except (Exception, pl.exceptions.PanicException) as error:  # noqa: BLE001
                errors.append(f"{label:<52}{rows:>12,}  {type(error).__name__}: {error}")
                print(errors[-1], flush=True)
    return timings, errors


def report(timings):
    by_label = {}
    for timing in timings:
        by_label.setdefault(timing.label, []).append(timing)

    def growth(label):
        return [
            (b.seconds / a.seconds) ** (1 / math.log10(b.rows / a.rows))
            for a, b in pairwise(by_label[label])
        ]

    print(f"\nEach line at its largest size, worst first\n{HEADER}  growth per 10x rows, by step")
    largest = [found[-1] for found in by_label.values()]
    for timing in sorted(largest, key=lambda t: -t.seconds / t.read):
        steps = growth(timing.label)
        flag = "  over 13" if max(steps, default=0) > 13 else ""
        print(f"{timing}{''.join(f'{step:>7.1f}' for step in steps)}{flag}")


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.sweep",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 100_000, 10_000_000])
    parser.add_argument(
        "--only", type=re.compile, default="", help="lines to run, such as 'draw.*lazy, base'"
    )
    options = parser.parse_args()
    if min(options.rows) < 1000:
        parser.error("--rows must be at least 1000")
    verbs = {name for name, value in vars(Annot).items() if isinstance(value, Verb)}
    untimed = verbs - {line.name.split()[0] for line in LINES}
    print(HEADER)
    with tempfile.TemporaryDirectory(prefix="annot-sweep-") as folder:
        timings, errors = sweep(sorted(options.rows), options.only, Path(folder))
    report(timings)
    errors += [f"{verb} has no line in this sweep" for verb in sorted(untimed)]
    if errors:
        print("\nErrors", *errors, sep="\n")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
