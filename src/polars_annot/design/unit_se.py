"""The fewest labels for a standard error on every unit's share."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from polars_annot.core.arguments import number
from polars_annot.core.arrays import Floats, np
from polars_annot.core.bridge import Frame
from polars_annot.core.columns import Table
from polars_annot.core.errors import DataError
from polars_annot.core.lookup import lookup
from polars_annot.core.record import PI, Record
from polars_annot.core.vectors import sort_key
from polars_annot.design.plan import add_design
from polars_annot.panel.panel import Panel, require_panel
from polars_annot.panel.passes import COUNT, ENTITY, UNIT
from polars_annot.panel.side import key_as, require_entities, require_key, require_one_row_each

# Shares are rounded to single precision, so that the last bits of their sums, which differ from
# run to run, cannot steer the search. The variances stay this far under the limit to allow for it.
_ROUNDING = 2e-7
# The search ends when the labels are provably within this fraction of the fewest.
_GAP = 1e-5
_FIRST_STEPS, _ROUNDS, _STEPS_A_ROUND = 30, 40, 50


def design_unit_se(frame: Frame, se: float, *, panel: Panel[Any], pi_min: float = 1e-4) -> Frame:
    """Minimise `sum(pi)` subject to `sum_j v_ij^2 (1 / pi_j - 1) <= se^2` for every unit i.

    With v the units' shares, the left side is the variance of a unit's estimated share if every
    label is 1, and a bound for any label between 0 and 1. It holds for independent draws, so
    `draw` defaults to Poisson sampling. The design always meets every limit. The shares are held
    in memory as a sparse matrix.

    Args:
        frame: One row for each entity of the panel, usually from `Panel.influence`.
        se: The largest standard error of any unit's share.
        panel: The panel whose units are meant.
        pi_min: The least probability of any row, which bounds the largest weight.

    Examples:
        >>> visits = pl.DataFrame({"user": [1, 1], "site": ["a", "b"]})
        >>> panel = visits.annot.panel(unit="user", entity="site")
        >>> panel.influence().annot.design_unit_se(0.5, panel=panel)["pi"].round(3).to_list()
        [0.667, 0.667]
    """
    table = Table(frame)
    se, pi_min = number("se", se), number("pi_min", pi_min, high=1, ends="(]")
    require_panel(panel)
    name = panel.names.entity
    require_key(table.schema, "frame", name, panel.entity_dtype)

    def rule(plan: pl.LazyFrame) -> pl.LazyFrame:
        rows = plan.select(name).collect()
        require_one_row_each(rows, "frame", name)
        shares = panel.shares(panel.regression())
        key = key_as(name, shares.schema[ENTITY]).alias(ENTITY)
        entities = _numbered(shares, ENTITY)
        require_entities(entities, rows.select(key), DataError, "no design on it can reach `se`")
        pi = _Problem.of(shares, entities, se, pi_min).solve() if shares.height else np.empty(0)
        found = entities.select(ENTITY, pl.Series(PI, pi, pl.Float64))
        plan = lookup(plan.drop(PI, strict=False).with_columns(key), found, [ENTITY])
        return plan.with_columns(pl.col(PI).fill_null(pi_min))

    return add_design(table, Record("unit_se", {"se": se, "pi_min": pi_min}), rule, [name])


def _numbered(shares: pl.DataFrame, key: str) -> pl.DataFrame:
    ids = shares.select(pl.col(key).unique()).sort(sort_key(key, shares.schema[key]))
    return ids.with_row_index(f"{key}_place")


@dataclass(frozen=True)
class _Problem:
    """Minimise `sum(pi)` subject to `squares @ (1 / pi - 1) <= limit`, through the dual.

    Given a price for each unit's variance, the best `pi` is the clipped root of
    `squares' @ prices`. The dual is concave in the prices, and bounds the labels from below.
    """

    squares: Any
    limit: float
    pi_min: float

    @classmethod
    def of(cls, shares: pl.DataFrame, entities: pl.DataFrame, se: float, pi_min: float) -> _Problem:
        from scipy.sparse import csr_array

        cells = shares.join(_numbered(shares, UNIT), on=UNIT).join(entities, on=ENTITY)
        values = cells[COUNT].cast(pl.Float32).cast(pl.Float64).to_numpy() ** 2
        places = tuple(cells[f"{key}_place"].to_numpy() for key in (UNIT, ENTITY))
        squares = csr_array((values, places))
        squares.sort_indices()
        beyond_any_variance = float(values.sum()) / pi_min
        return cls(squares, min(se * se * (1 - _ROUNDING), beyond_any_variance), pi_min)

    def solve(self) -> Floats:
        """The best feasible `pi` that the search finds."""
        prices = self._first_prices()
        best = self._repaired(self._pi(prices))
        for _ in range(_ROUNDS):
            if best.sum() - self._dual(prices)[0] <= _GAP * best.sum():
                break
            prices = self._climbed(prices)
            best = min(best, self._repaired(self._pi(prices)), key=np.sum)
        return best

    def _pi(self, prices: Floats) -> Floats:
        pi: Floats = np.clip(np.sqrt(self.squares.T @ prices), self.pi_min, 1.0)
        return pi

    def _variances(self, pi: Floats) -> Floats:
        variances: Floats = self.squares @ (1 / pi - 1)
        return variances

    def _dual(self, prices: Floats) -> tuple[float, Floats]:
        """The lower bound at these prices, and its gradient."""
        pi = self._pi(prices)
        excess = self._variances(pi) - self.limit
        return float(pi.sum() + (prices * excess).sum()), excess

    def _first_prices(self) -> Floats:
        """Each unit's price if it were alone, then scaled by how far it is from its limit."""
        own = self.squares.sum(axis=1)
        prices: Floats = (self.squares.sqrt().sum(axis=1) / (self.limit + own)) ** 2
        for _ in range(_FIRST_STEPS):
            prices *= ((self._variances(self._pi(prices)) + own) / (self.limit + own)) ** 2
        return prices

    def _climbed(self, prices: Floats) -> Floats:
        """Quasi-Newton steps, in units in which the dual is about equally curved in each price."""
        from scipy.optimize import Bounds, minimize

        curvature = self.squares.power(2) @ self._pi(prices) ** -3
        scale = 1 / np.sqrt(np.maximum(curvature, 1e-200))

        def loss(point: Floats) -> tuple[float, Floats]:
            value, gradient = self._dual(point * scale)
            return -value, -gradient * scale

        options = {"maxiter": _STEPS_A_ROUND, "ftol": 0.0, "gtol": 0.0}
        found = minimize(
            loss, prices / scale, jac=True, method="L-BFGS-B", bounds=Bounds(0.0), options=options
        )
        climbed: Floats = found.x * scale
        return climbed

    def _repaired(self, pi: Floats) -> Floats:
        """Shrink each entity's odds `1 / pi - 1` by what the worst of its units needs."""
        variances = self._variances(pi)
        over = np.flatnonzero(variances > self.limit)
        cells = self.squares[over].tocoo()
        shrink = np.ones_like(pi)
        np.minimum.at(shrink, cells.col, (self.limit / variances[over])[cells.row])
        # Rounded up: near 1, the last bit of `pi` is much of the odds.
        raised = np.nextafter(np.nextafter(1 / (1 + (1 / pi - 1) * shrink), 1.0), 1.0)
        repaired: Floats = np.where(shrink < 1, np.maximum(raised, pi), pi)
        return repaired
