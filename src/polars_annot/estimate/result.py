"""The one shape of result, and the running of an estimator."""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame, run
from polars_annot.core.columns import Table
from polars_annot.core.errors import ArgumentError
from polars_annot.core.vectors import TEXT
from polars_annot.estimate.interval import Margins, margins
from polars_annot.estimate.linear import Linear
from polars_annot.estimate.process import uniform_equivalent
from polars_annot.estimate.request import Request
from polars_annot.estimate.sample import Sample

type Figures = dict[str, Floats]
type Limits = tuple[Floats | float, Floats | float]
UNLIMITED = (float("-inf"), float("inf"))


def estimate(
    table: Table[Frame],
    request: Request,
    compute: Callable[[Sample], pl.DataFrame],
    *,
    reads: Sequence[str] = (),
    keys: Mapping[str, pl.DataType] | None = None,
    more: Sequence[str] = (),
    columns: Mapping[str, pl.DataType] | None = None,
) -> Frame:
    """Run `compute` on the sample, now or at `collect`.

    Args:
        reads: Columns that it needs besides those of the request.
        keys: The columns that name a group, if they are not those of `by`.
        more: Further figures in the result.
        columns: What follows `label` and `class`, if it is not the usual.
    """
    keys = {name: table.schema[name] for name in request.by} if keys is None else keys
    own: dict[str, pl.DataType] = {"label": pl.String()}
    if isinstance(table.schema[request.labels[0]], TEXT):
        own["class"] = pl.String()
    if columns is None:
        own["term"] = pl.String()
        own |= dict.fromkeys(["estimate", "se", "ci_low", "ci_high"], pl.Float64())
        own |= {"n_labeled": pl.Int64(), "n_effective": pl.Float64()}
        bound = ["bias_bound"] if request.record.trim is not None else []
        own |= dict.fromkeys(list(more) + bound, pl.Float64())
    own |= columns or {}
    if clash := [name for name in keys if name in own]:
        raise ArgumentError(
            f"The result has its own column {clash[0]!r}, so a group cannot have that name. "
            f"Rename it, as in `by=pl.col({clash[0]!r}).alias('group')`."
        )
    schema = {**keys, **own}

    def step(plan: pl.LazyFrame) -> pl.DataFrame:
        return compute(Sample.read(plan, request, reads)).select(list(schema)).cast(pl.Schema(own))

    return run(table.frame, request.verb, step, reads=[*request.reads, *reads], gives=schema)


def figures(
    linear: Linear,
    limits: Limits = UNLIMITED,
    found: Margins | None = None,
    *,
    clip: bool = False,
    unbounded: bool = False,
) -> Figures:
    """The result's numbers, by output and group. All are NaN for a group without labels.

    Args:
        limits: What the target cannot pass.
        found: The margins, if they are not those of `linear`.
        clip: Keep the estimate within `limits` too.
        unbounded: Where labels leave the estimate undefined, give the interval of all values.
    """
    cells, sample = linear.cells, linear.cells.units.sample
    found = found or margins(linear)
    shown = cells.groups.counts > 0
    value = np.where(shown, linear.estimate, np.nan)
    centre, undefined = np.clip(value, *limits), np.isnan(value)
    low = np.where(undefined & shown & unbounded, -np.inf, centre - found.below)
    high = np.where(undefined & shown & unbounded, np.inf, centre + found.above)
    worth = uniform_equivalent(linear, np.maximum(found.design, found.unseen))
    return {
        "estimate": centre if clip else value,
        "se": np.where(undefined, np.nan, np.sqrt(found.variance)),
        "ci_low": np.clip(low, *limits),
        "ci_high": np.clip(high, *limits),
        "n_labeled": cells.groups.sum(cells.take(sample.known)) + np.zeros_like(value),
        "n_effective": np.where(undefined | np.isnan(found.design), np.nan, worth),
        "bias_bound": linear.bias,
    }


def tabulate(groups: pl.DataFrame, outputs: pl.DataFrame, numbers: Figures) -> pl.DataFrame:
    """One row for each group and output, from arrays by output and group."""
    n_outputs, n_groups = next(iter(numbers.values())).shape
    index = np.arange(n_outputs * n_groups)
    keys = groups[index // n_outputs].get_columns() if groups.width else []
    values = [pl.Series(name, part.T.ravel(), nan_to_null=True) for name, part in numbers.items()]
    return pl.DataFrame([*keys, *outputs[index % n_outputs].get_columns(), *values])


def with_terms(names: pl.DataFrame, terms: Sequence[str]) -> pl.DataFrame:
    """Each row of `names` with each term."""
    index = np.arange(names.height * len(terms))
    return names[index // len(terms)].with_columns(pl.Series("term", list(terms) * names.height))


def stack(parts: Sequence[Figures]) -> Figures:
    """The outputs of several sets of figures, one set after another."""
    return {name: np.vstack([part[name] for part in parts]) for name in parts[0]}
