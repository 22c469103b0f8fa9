"""The variance from the frame's rows being themselves a sample of a process."""

from polars_annot.core.arrays import Floats, np
from polars_annot.estimate.grouping import Grouping, divide
from polars_annot.estimate.linear import Linear


def process_share(linear: Linear) -> float:
    """How much of that variance the target has: all, none, or what a first phase left out."""
    sample = linear.cells.units.sample
    population = sample.request.population and linear.outside is None
    return 1.0 if population else 1 - sample.scored


def process_variance(linear: Linear) -> tuple[Floats, Floats, Floats]:
    """That variance, its third moment, and the number of independent pieces that show it.

    A piece is a cluster of the process. The square of its estimated total, less the design
    variance of that estimate, is unbiased for the square of its true total.
    """
    cells, sample = linear.cells, linear.cells.units.sample
    values = _centred(linear)
    own, n_pieces = cells.collapse(values), cells.by.counts.astype(float)
    variance = cells.by.sum(own**2 * (1 - cells.chance)) * _bessel(n_pieces)
    third = cells.by.sum(own**3 * (1 - cells.chance) * (2 + cells.chance) / 2)
    if sample.request.cluster:
        process = Grouping.of(sample.rows, sample.request.cluster)
        pieces, _, group = Grouping.of_pairs(
            Grouping(process.codes[cells.row], process.size), cells.groups
        )
        by, totals = Grouping(group, cells.groups.size), pieces.sum(values)
        noise = cells.by.sum(own**2 * cells.chance) * _bessel(n_pieces)
        n_pieces = by.sum((pieces.counts > 0).astype(float))
        variance = np.maximum(by.sum(totals**2) * _bessel(n_pieces) - noise, 0.0)
        third = by.sum(totals**3) - cells.by.sum(own**3 * cells.chance * (1 + cells.chance) / 2)
    return variance, third, n_pieces


def process_covariance(linear: Linear) -> Floats:
    """The same for each pair of outputs, by pair and group."""
    cells = linear.cells
    own = cells.collapse(_centred(linear)) * np.sqrt(1 - cells.chance)
    counts = cells.by.counts.astype(np.float64)
    return cells.by.grams(own.T).reshape(cells.by.size, -1).T * _bessel(counts)


def uniform_equivalent(linear: Linear, variance: Floats) -> Floats:
    """The labels that a simple random sample of the group, without a proxy, needs for this."""
    cells = linear.cells
    weight = cells.take(cells.units.sample.weight)
    n_rows, n_labels = cells.groups.sum(weight), cells.groups.counts.astype(float)
    of_frame = cells.groups.sum(divide(_centred(linear) ** 2, weight)) * _bessel(n_labels)
    return np.where(of_frame > 0, n_rows / (1 + divide(variance, of_frame)), n_labels)


def _centred(linear: Linear) -> Floats:
    cells = linear.cells
    weight = cells.take(cells.units.sample.weight)
    means = divide(cells.groups.sum(linear.process), cells.groups.sum(weight))
    return weight * cells.groups.spread(-means) + linear.process


def _bessel(count: Floats) -> Floats:
    return divide(count, np.maximum(count - 1, 0), 1.0)
