"""From a wide or long frame to checked, sparse rows."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from polars_annot.core.arrays import Array, Floats, Ints
from polars_annot.core.columns import real
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check, require_rows, show
from polars_annot.core.ids import require_distinct, require_present
from polars_annot.core.lookup import lookup
from polars_annot.core.random import KEY, with_key
from polars_annot.core.record import PI, SELECTED
from polars_annot.kernels.gibbs_rows import Sparse, compress
from polars_annot.prevalence.source import Source

_ROW, _CODE = "__row", "__code"
# With more, the posterior is narrow enough to show that likelihoods are kept in single precision.
_MOST_ROWS = 1e12


@dataclass(frozen=True)
class Rows:
    """The rows, in the order of their ids if they have any.

    Attributes:
        ids: The id columns, or `row`, the row number.
        verdict: The bin with each row's largest value as given.
        label: Each row's known bin, or -1.
        pi: In a drawn sample, each row's chance of a label.
        stored: The rows whose labels are drawn.
    """

    ids: pl.DataFrame
    likelihood: Sparse
    verdict: Ints
    weight: Floats
    label: Ints
    pi: Floats | None
    stored: Ints


def find_bins(frame: pl.DataFrame, source: Source) -> pl.Series:
    """The bins: the columns of wide input, an Enum's categories, or else the sorted values."""
    require_rows(frame.height)
    if source.bin is None:
        assert source.names is not None
        return source.names
    require_present(frame.lazy(), "bin", [source.bin])
    dtype = frame.schema[source.bin]
    if isinstance(dtype, pl.Enum):
        return dtype.categories.cast(dtype).alias("bin")
    return frame[source.bin].unique().sort().alias("bin")


def read_rows(
    frame: pl.DataFrame, source: Source, bins: pl.Series, factor: list[float], log: bool
) -> Rows:
    """Check the rows, and scale the likelihood of each bin by its `factor`."""
    if source.id:
        keys = source.id if source.bin is None else [*source.id, source.bin]
        keyed = with_key(frame.lazy(), keys, 0, "row")
        require_distinct(keyed, "id" if source.bin is None else "id, bin", keys, KEY, frame.height)
        frame = frame.with_row_index(_ROW).sort(keys)
    whole, start, column, value = (
        _wide(frame, source) if source.bin is None else _long(frame, source, bins)
    )
    n_rows = len(start) - 1
    ids = whole.select(source.id or pl.int_range(n_rows, dtype=pl.UInt32).alias("row"))
    label = _labels(whole, source, bins)
    likelihood, verdict = compress(start, column, value, log, np.array(factor), label)
    if (verdict < 0).any():
        wanted = "below +inf, not all -inf" if log else "finite, not negative, not all zero"
        raise DataError(
            f"`likelihood` is unusable for {' / '.join(ids.columns)} "
            f"{show(ids.filter(verdict < 0))}. A row's values must be {wanted}, and not NaN or "
            f"null. Fix or remove those rows{'' if log else ', or pass kind=' + repr('log')}"
            f"{'' if log else ' if they are logs'}."
        )
    weight = np.ones(n_rows) if source.weight is None else _weights(whole, source.weight)
    pi = whole[PI].cast(pl.Float64).to_numpy() if source.drawn else None
    return Rows(ids, likelihood, verdict, weight, label, pi, _stored(whole, source, weight))


type Entries = tuple[pl.DataFrame, Ints, Array[np.int32], Floats]


def _wide(frame: pl.DataFrame, source: Source) -> Entries:
    n_bins = len(source.values)
    value = frame.select(map(real, source.values)).to_numpy(order="c", writable=True)
    column = np.tile(np.arange(n_bins, dtype=np.int32), frame.height)
    return frame, np.arange(frame.height + 1) * n_bins, column, value.reshape(-1)


def _long(frame: pl.DataFrame, source: Source, bins: pl.Series) -> Entries:
    assert source.bin is not None

    def changes(names: list[str]) -> pl.Expr:
        return pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in names)

    opens = frame.select(changes(source.id)).to_series()
    for name in source.per_row:
        varied = frame.filter(changes([name]) & ~opens).select(source.id).unique()
        if varied.height:
            raise DataError(
                f"Column {name!r} describes an id as a whole, but it varies within "
                f"{show(varied.sort(source.id))}. Repeat one value on all of an id's rows."
            )
    codes = bins.alias(source.bin).to_frame().with_row_index(_CODE)
    coded = lookup(frame.lazy().select(source.bin), codes, [source.bin]).collect()
    start = np.append(np.flatnonzero(opens.to_numpy()), frame.height)
    value = frame[source.values[0]].cast(pl.Float64).to_numpy(writable=True)
    return frame.filter(opens), start, coded[_CODE].to_numpy().astype(np.int32), value


def _weights(whole: pl.DataFrame, name: str) -> Floats:
    check(whole.lazy(), [Within("weight", name)])
    weight = whole[name].cast(pl.Float64).to_numpy(writable=True)
    broken = weight[weight % 1 != 0]
    if len(broken):
        raise DataError(
            f"`weight` (column {name!r}) counts identical rows and must be whole, but "
            f"{len(broken):,} value(s) are not, such as {broken[0]:g}. Round them."
        )
    if not 0 < weight.sum() <= _MOST_ROWS:
        raise DataError(
            f"`weight` (column {name!r}) adds up to {weight.sum():g}. It must count at least 1 "
            f"row and at most {_MOST_ROWS:g}."
        )
    return weight


def _labels(whole: pl.DataFrame, source: Source, bins: pl.Series) -> Ints:
    """Match labels to bins by name, or for wide input, numbers to the columns' positions."""
    if source.label is None:
        return np.full(whole.height, -1)
    label = pl.col(source.label)
    if whole.schema[source.label].is_float():
        label = label.fill_nan(None)
    given = whole.select(pl.when(SELECTED).then(label) if source.drawn else label).to_series()
    if given.null_count() == len(given):
        return np.full(whole.height, -1)
    places = pl.int_range(len(bins), eager=True)
    numeric = given.dtype.is_numeric() or given.dtype == pl.Boolean
    dtype = pl.Float64 if numeric else pl.String
    names = bins if bins.dtype.is_numeric() or bins.dtype == pl.Boolean else bins.cast(pl.String)
    names = names.cast(dtype, strict=False)
    if source.bin is None and (names.has_nulls() or names.n_unique() < len(names)):
        names = places.cast(dtype)
    usable = names.is_not_null()
    codes = given.cast(dtype).replace_strict(
        names.filter(usable), places.filter(usable), default=-1, return_dtype=pl.Int64
    )
    unknown = given.filter((codes < 0) & given.is_not_null()).unique().sort()
    if len(unknown):
        position = "" if source.bin else f" or a column's position, 0 to {len(bins) - 1}"
        raise DataError(
            f"`label` (column {source.label!r}) holds {show(unknown.to_frame())}. A label must be "
            f"a bin ({show(bins.to_frame())}){position}. Use null where the truth is unknown."
        )
    return codes.to_numpy(writable=True)


def _stored(whole: pl.DataFrame, source: Source, weight: Floats) -> Ints:
    if isinstance(source.stored, bool):
        stored = np.arange(whole.height if source.stored else 0)
    elif isinstance(source.stored, str):
        stored = np.flatnonzero(whole[source.stored].fill_null(False).to_numpy())
    else:
        if source.bin is not None or not all(0 <= row < whole.height for row in source.stored):
            raise ArgumentError(
                f"`store_labels` takes row numbers of wide input, from 0 to {whole.height - 1:,}. "
                "To choose by id, pass an expression such as pl.col('id').is_in([...])."
            )
        position = whole[_ROW].to_numpy() if source.id else np.arange(whole.height)
        stored = np.flatnonzero(np.isin(position, source.stored))
    if (weight[stored] != 1).any():
        raise DataError(
            "`store_labels` includes rows whose `weight` is not 1, which have no single label. "
            "Choose the others with an expression, or use `assignments()`."
        )
    return stored
