"""The multipliers `h` of a set of totals `sum(h a)`, on the sample and on the frame."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.errors import SampleError
from polars_annot.core.groups import grouped
from polars_annot.core.record import PI
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.sample import GROUP, Sample, of_group

type FrameSums = Callable[[Sequence[pl.Expr], bool], Floats]


@dataclass(frozen=True)
class Domain:
    """One total for each term and group.

    Attributes:
        multipliers: One row a term and one column an entry.
        frame_sums: For some expressions, the frame's sums of `h` times each, or of `|h|` times
            each: by expression, term and group. None where only the sample shows `h`.
        mass: The frame's sums of `|h|`, if known.
        beyond: The part of `mass` on rows that would weigh more than any that was drawn.
    """

    cells: Cells
    multipliers: Floats
    frame_sums: FrameSums | None
    mass: Floats | None
    beyond: Floats | float = 0.0

    @classmethod
    def of(
        cls, sample: Sample, terms: Mapping[str, pl.Expr] | None = None, *, on_frame: bool = True
    ) -> Domain:
        """The totals over the sample's groups. Without `terms`, `h` is 1."""
        domain = cls.plain(sample, terms, on_frame=on_frame)
        return domain if domain.mass is None else replace(domain, beyond=_beyond(domain, terms))

    @classmethod
    def plain(
        cls, sample: Sample, terms: Mapping[str, pl.Expr] | None, *, on_frame: bool
    ) -> Domain:
        """The same without the pass for `beyond`, which only an interval needs."""
        cells = Cells.of(sample)
        factors = list(terms.values()) if terms else [pl.lit(1.0)]
        ones = np.broadcast_to(1.0, (1, len(cells.row)))
        multipliers = cells.take(sample.evaluate(factors)) if terms else ones

        def frame_sums(values: Sequence[pl.Expr], absolute: bool) -> Floats:
            named = {f"__value_{place}": value for place, value in enumerate(values)}
            rows = sample.domain_rows([*values, *factors]).with_columns(**named)
            sizes = [factor.abs() for factor in factors] if absolute else factors
            products = [
                pl.col(name) * size if terms else pl.col(name) for name in named for size in sizes
            ]
            return sample.totals(products, rows).reshape(len(values), len(factors), -1)

        if not (on_frame and sample.sizes is not None):
            require_reachable(sample, sample.reachable, None)
            return cls(cells, multipliers, None, None)
        if not terms:
            require_reachable(sample, sample.reachable, None)
            return cls(cells, multipliers, frame_sums, sample.sizes[None])
        return cls.checked(cells, multipliers, frame_sums, list(terms))

    @classmethod
    def checked(
        cls, cells: Cells, multipliers: Floats, frame_sums: FrameSums, terms: list[str] | None
    ) -> Domain:
        """Refuse totals that lean on rows with `pi = 0`."""
        mass, lost = frame_sums([pl.lit(1.0), (pl.col(PI) == 0).cast(pl.Float64)], True)
        biased = (lost > 1e-9 * mass).any(axis=1)
        names = terms and [term for term, flag in zip(terms, biased, strict=True) if flag]
        require_reachable(cells.units.sample, not biased.any(), names)
        return cls(cells, multipliers, frame_sums, mass)

    @property
    def sample(self) -> Sample:
        """The sample."""
        return self.cells.units.sample

    @property
    def unseen(self) -> Floats:
        """Positive where some row that was not selected counts, by term and group."""
        cells, sample = self.cells, self.sample
        if self.mass is not None:
            rest = self.mass - cells.groups.sum(abs(self.multipliers))
            return np.where(rest > 1e-9 * self.mass, rest, 0.0)
        left = (
            cells.by.sum(cells.chance)
            if sample.sizes is None
            else sample.sizes - cells.groups.counts
        )
        return np.tile(left, (len(self.multipliers), 1))

    def mixed(self, matrices: Floats) -> Domain:
        """The totals whose `h` is each group's matrix times this one's."""
        groups, own = self.cells.groups, self.frame_sums
        multipliers = sum(
            groups.spread(column) * h
            for column, h in zip(matrices.T, self.multipliers, strict=True)
        )

        def frame_sums(values: Sequence[pl.Expr], absolute: bool) -> Floats:
            assert own is not None
            mixed: Floats = np.einsum(
                "gst,vtg->vsg", abs(matrices) if absolute else matrices, own(values, absolute)
            )
            return mixed

        return Domain(self.cells, np.asarray(multipliers), own and frame_sums, None)


def _beyond(domain: Domain, terms: Mapping[str, pl.Expr] | None) -> Floats | float:
    """A unit is a row or a cluster, of which one may be much of the frame and be missed whole."""
    sample, cells, request = domain.sample, domain.cells, domain.sample.request
    odds = 1 / cells.take(sample.rows[PI].to_numpy()) - 1
    heaviest = cells.by.max(cells.collapse(abs(domain.multipliers) * odds))
    equal = not (terms or request.record.cluster)
    reached = equal & ((1 - sample.least) <= 1.1 * heaviest * sample.least)
    if reached.all():
        return 0.0
    pi, sizes = pl.col(PI), [term.abs() for term in terms.values()] if terms else [pl.lit(1.0)]
    units = sample.domain_rows([*sizes, *map(of_group, heaviest[:1])])
    if request.record.cluster:
        named = {f"__size_{place}": size for place, size in enumerate(sizes)}
        by = [GROUP, *request.by] if request.by and sample.n_groups > 1 else request.by
        keys = list(dict.fromkeys([*request.record.unit, *by]))
        units = grouped(units.with_columns(**named), keys, pl.col(*named).sum(), pi.min())
        sizes = [pl.col(name) for name in named]
    excess = [
        (size * (1 - pi) - of_group(limit) * pi).clip(0.0)
        for size, limit in zip(sizes, heaviest, strict=True)
    ]
    if request.record.cluster:
        excess = [pl.when(pi < 1).then(part / (1 - pi)) for part in excess]
    return np.where(reached, 0.0, sample.totals(excess, units))


def require_reachable(sample: Sample, reachable: bool, terms: list[str] | None) -> None:
    """Refuse a target that depends on rows which had no chance of a label."""
    if not reachable:
        subject = f"the terms {terms} depend" if terms else "it depends"
        raise SampleError(
            f"`{sample.request.verb}` would be biased: {subject} "
            "on rows with `pi = 0`, which had no chance of a label. Estimate only the `contrast` "
            "that the design was made for, or only the other rows with `where=pl.col('pi') > 0`; "
            "or draw from a design in which those rows have a positive score."
        )
