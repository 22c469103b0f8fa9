"""The multipliers `h` of a set of totals `sum(h a)`, on the sample and on the frame."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import reduce
from polars_annot.core.errors import SampleError
from polars_annot.core.groups import grouped
from polars_annot.core.record import PI
from polars_annot.estimate.cells import Cells
from polars_annot.estimate.sample import GROUP, Sample, of_group

FrameSums = Callable[[Sequence[pl.Expr], bool], Floats]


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
        row = cells.row
        factors = list(terms.values()) if terms else [pl.lit(1.0)]
        multipliers = sample.evaluate(factors)[:, row] if terms else np.ones((1, len(row)))

        def frame_sums(values: Sequence[pl.Expr], absolute: bool) -> Floats:
            named = {f"__value_{place}": value for place, value in enumerate(values)}
            plan = sample.domain_rows([*values, *factors]).with_columns(**named)
            sizes = [factor.abs() for factor in factors] if absolute else factors
            products = [
                pl.col(name) * size if terms else pl.col(name) for name in named for size in sizes
            ]
            sums = [product.sum().alias(f"__sum_{place}") for place, product in enumerate(products)]
            found = reduce(plan, sample.request.by, *sums).drop(sample.request.by)
            return found.to_numpy().T.astype(float).reshape(len(values), len(factors), -1)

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
    sample, cells = domain.sample, domain.cells
    if sample.request.record.cluster:
        return _beyond_in_clusters(domain, terms)
    drawn = sample.rows[PI].to_numpy()[cells.row]
    heaviest = cells.groups.max(abs(domain.multipliers) * (1 / drawn - 1))
    reached = (not terms) & ((1 - sample.least) <= 1.1 * heaviest * sample.least)
    if reached.all():
        return 0.0
    pi, factors = pl.col(PI), terms.values() if terms else [pl.lit(1.0)]
    parts = {
        f"__sum_{place}": (factor.abs() * (1 - pi) - of_group(limit) * pi).clip(0.0)
        for place, (factor, limit) in enumerate(zip(factors, heaviest, strict=True))
    }
    rows = sample.domain_rows(list(parts.values())).with_columns(**parts)
    found = reduce(rows, sample.request.by, pl.col(*parts).sum()).drop(sample.request.by)
    return np.where(reached, 0.0, found.to_numpy().T)


def _beyond_in_clusters(domain: Domain, terms: Mapping[str, pl.Expr] | None) -> Floats:
    """The same for clusters, of which one may be much of the frame, and is then missed whole."""
    sample, cells = domain.sample, domain.cells
    odds = 1 / sample.rows[PI].to_numpy()[cells.row] - 1
    heaviest = cells.by.max(cells.collapse(abs(domain.multipliers) * odds))
    factors = list(terms.values()) if terms else [pl.lit(1.0)]
    sizes = {f"__sum_{place}": factor.abs() for place, factor in enumerate(factors)}
    rows = sample.domain_rows([*factors, pl.col(GROUP)]).with_columns(**sizes)
    keys = [*sample.request.record.unit, *([GROUP] if sample.request.by else [])]
    pi = pl.col(PI)
    clusters = grouped(rows, keys, pl.col(*sizes).sum(), pi.min())
    parts = (
        pl.when(pi < 1).then(pl.col(name) - of_group(limit) * pi / (1 - pi)).clip(0.0).sum()
        for name, limit in zip(sizes, heaviest, strict=True)
    )
    by = [GROUP] if sample.request.by else []
    return reduce(clusters, by, *parts).drop(by).to_numpy().T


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
