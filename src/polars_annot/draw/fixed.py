"""Fixed-size draws with exact probabilities, in memory that grows with the sample."""

import math

import polars as pl

from polars_annot.core.arrays import np
from polars_annot.core.engine import plan_of
from polars_annot.core.lookup import lookup
from polars_annot.core.random import KEY, u64, uniform, with_key
from polars_annot.core.record import PI
from polars_annot.draw.units import COUNT, SIZE, Units

_START = "__start"
_TAKE = "__take"
_BUCKET = "__bucket"
_STRATUM = "__stratum"


def draw_fixed(units: Units, seed: int) -> pl.Series:
    """The keys of `sum(pi)` units from each stratum; a fraction is rounded at random."""
    totals = with_key(plan_of(units.totals), units.strata, seed, "start", _START)
    table = totals.with_columns(uniform(pl.col(_START))).with_row_index(_STRATUM).collect()
    if units.equal_within_strata:
        return _smallest_keys(units, table)
    return _systematic(units, table)


def _smallest_keys(units: Units, table: pl.DataFrame) -> pl.Series:
    """A simple random sample in each stratum. Only keys that may be among the least are kept."""
    table = table.with_columns((pl.col(SIZE) - pl.col(_START)).ceil().alias(_TAKE))
    take, wanted = pl.col(_TAKE), int(table[_TAKE].sum())
    margin = 6.0
    while True:
        share = (take + margin * take.sqrt() + 2 * margin) / pl.col(COUNT)
        limits = table.select(*units.strata, _STRATUM, _TAKE, share.alias("__share"))
        widest = min(int(limits["__share"].top_k(1).item() * 2**64), 2**64 - 1)
        near = units.plan.filter(pl.col(KEY) <= u64(widest)).select(KEY, *units.strata)
        near = lookup(near, limits, units.strata).filter(uniform(pl.col(KEY)) < pl.col("__share"))
        found = near.select(KEY, _STRATUM, _TAKE).collect()
        keys = found.filter(pl.col(KEY).rank("ordinal").over(_STRATUM) <= take)[KEY]
        if len(keys) == wanted or (limits["__share"] >= 1).all():
            return keys
        margin *= 4


def _systematic(units: Units, table: pl.DataFrame) -> pl.Series:
    """Systematic sampling in the random order of the keys (Madow 1949; Goodman and Kish 1950).

    The units lie end to end on a line, each as long as its `pi`, and evenly spaced points pick
    them. Nothing large is sorted: one pass measures buckets of neighbouring keys, and a second
    fetches the buckets that a point falls in.
    """
    pi = pl.col(PI)
    rows, size = float(table[COUNT].sum()), float(table[SIZE].sum())
    bits = max(1, min(20, round(math.log2(max(math.sqrt(rows * size) / table.height, 1)))))
    plan = lookup(units.plan, table.select(*units.strata, _STRATUM), units.strata)
    bucket = pl.col(_STRATUM).cast(pl.UInt64) * u64(2**bits) + pl.col(KEY) // u64(2 ** (64 - bits))
    plan = plan.select(KEY, PI, bucket.alias(_BUCKET))
    measured = plan.group_by(_BUCKET).agg((pi * (pi < 1)).sum()).filter(pi > 0).collect()
    measured = measured.sort(_BUCKET)
    buckets, lengths = measured[_BUCKET].to_numpy(), measured[PI].to_numpy()

    strata, first = np.unique(buckets >> np.uint64(bits), return_index=True)
    last = np.append(first[1:], len(buckets)) - 1
    ends = np.cumsum(lengths)
    spans = np.add.reduceat(lengths, first) if len(first) else lengths
    planned, starts = table[SIZE].to_numpy()[strata], table[_START].to_numpy()[strata]
    # Where the stratum's size is whole, rounding error must not add or lose a point.
    sizes = np.where(planned == np.rint(planned), np.rint(spans), spans)
    counts = np.ceil(sizes - starts).astype(np.intp)
    own = np.repeat(np.arange(len(strata)), counts)
    turn = np.arange(len(own)) - (np.cumsum(counts) - counts)[own]
    points = (ends - lengths)[first][own] + (starts[own] + turn) * spans[own] / sizes[own]
    hit = np.clip(np.searchsorted(ends, points, side="right"), first[own], last[own])

    wanted = pl.col(_BUCKET).is_in(pl.Series(np.unique(buckets[hit])).implode())
    fetched = plan.filter((pi >= 1) | (wanted & (pi > 0))).collect()
    near = fetched.filter(pi < 1).sort(_BUCKET, KEY)
    line = np.concatenate([[0.0], np.cumsum(near[PI].to_numpy())])
    begin = np.searchsorted(near[_BUCKET].to_numpy(), buckets[hit], side="left")
    end = np.searchsorted(near[_BUCKET].to_numpy(), buckets[hit], side="right")
    along = line[begin] + points - (ends - lengths)[hit]
    picked = np.clip(np.searchsorted(line, along, side="right") - 1, begin, end - 1)
    return pl.concat([fetched.filter(pi >= 1)[KEY], near[KEY].gather(picked)])
