"""The allocation solver: `clip(multiplier * ratio, low, high)` with a given total cost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from polars_annot.core.arrays import Floats, np
from polars_annot.core.columns import clamp, reduce
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import DataError
from polars_annot.core.guards import Within, require_rows
from polars_annot.core.lookup import lookup

BUDGET = "__budget"
MULTIPLIER = "__multiplier"
_TOLERANCE = 1e-12
_MOST_PASSES = 200
_LIMITS = ("__slope", "__least", "__most", "__first_cap", "__last_cap", "__last_floor")


@dataclass(frozen=True)
class Allocation:
    """Find the multiplier at which `sum(cost * clip(multiplier * ratio, low, high))` is a budget.

    The sum is piecewise linear in the multiplier, so Newton's method ends on the exact solution
    once it has found the right piece; bisection keeps it inside a bracket until then. Each step
    is one streaming pass, and nothing is sorted. Where no bound binds, one pass is enough.

    Attributes:
        ratio: Not negative. A row with ratio zero stays at `low`.
        by: With groups, each has its own multiplier and budget.
    """

    ratio: pl.Expr
    cost: pl.Expr | None = None
    low: pl.Expr | float = 0.0
    high: pl.Expr | float = 1.0
    by: Sequence[str] = ()

    def apply(
        self,
        plan: pl.LazyFrame,
        budget: float | pl.DataFrame,
        name: str,
        guards: Sequence[Within] = (),
    ) -> pl.LazyFrame:
        """Add the solution to `plan` as column `name`."""
        multipliers = self.solve(plan, budget, guards)
        value = self.value(pl.col(MULTIPLIER)).alias(name)
        return lookup(plan, multipliers, self.by).with_columns(value).drop(MULTIPLIER)

    def value(self, multiplier: pl.Expr | float) -> pl.Expr:
        """The allocation at a multiplier. What rounding left just under `high` is at it."""
        scaled = pl.max_horizontal(self.ratio * multiplier, self.low)
        return pl.when(scaled >= self.high * (1 - _TOLERANCE)).then(self.high).otherwise(scaled)

    def solve(
        self, plan: pl.LazyFrame, budget: float | pl.DataFrame, guards: Sequence[Within] = ()
    ) -> pl.DataFrame:
        """Return the `by` columns and `MULTIPLIER`. A table of budgets has `by` and `BUDGET`."""
        limits = reduce(plan, self.by, *self._limits(), *(guard.count() for guard in guards))
        require_rows(int(limits["__rows"].sum()))
        for guard in guards:
            guard.enforce(limits, plan)
        if isinstance(budget, pl.DataFrame):
            target = lookup(plan_of(limits), budget, self.by).collect()[BUDGET].to_numpy()
        else:
            target = np.full(1, float(budget))
        slope, least, most, first_cap, last_cap, last_floor = (
            limits[n].to_numpy() for n in _LIMITS
        )
        _require_feasible(target, least, most)

        with np.errstate(divide="ignore", invalid="ignore"):
            guess = np.where(slope > 0, target / slope, 0.0)
            lower = np.maximum(np.nan_to_num((target - least) / slope), 1e-300)
        upper = np.where(np.isfinite(last_cap), last_cap, guess)
        full, empty = target >= most * (1 - _TOLERANCE), target <= least * (1 + _TOLERANCE)
        done = full | empty | ((guess <= first_cap) & (guess >= last_floor))
        guess = np.select([full, empty], [upper, 0.0], np.minimum(guess, upper))
        lower, upper = lower * (1 - 1e-9), upper * (1 + 1e-9)

        for _ in range(_MOST_PASSES):
            multipliers = pl.DataFrame(
                [*(limits[name] for name in self.by), pl.Series(MULTIPLIER, guess)]
            )
            if done.all():
                return multipliers
            piece = reduce(lookup(plan, multipliers, self.by), self.by, *self._piece())
            spent, slope = piece["__spent"].to_numpy(), piece["__slope"].to_numpy()
            lower = np.where(spent < target, guess, lower)
            upper = np.where(spent > target, guess, upper)
            done |= (abs(spent - target) <= _TOLERANCE * target) | (upper <= lower * (1 + 1e-15))
            with np.errstate(divide="ignore", invalid="ignore"):
                newton = guess + (target - spent) / slope
            # Strictly inside, or two pieces could send the step back and forth.
            inside = (newton > lower * (1 + 1e-13)) & (newton < upper * (1 - 1e-13))
            step = np.where(inside, newton, np.sqrt(lower) * np.sqrt(upper))
            guess = np.where(done, guess, step)
        raise DataError(
            "No probabilities meet the budget within floating-point range. "
            "Rescale the scores, sizes or costs so that they span fewer orders of magnitude."
        )

    def _total(self, value: pl.Expr) -> pl.Expr:
        return (value if self.cost is None else value * self.cost).sum()

    def _limits(self) -> list[pl.Expr]:
        ratio, moves = self.ratio, self.ratio > 0
        return [
            pl.len().alias("__rows"),
            self._total(ratio).alias("__slope"),
            self._total(ratio * 0.0 + self.low).alias("__least"),
            self._total(pl.when(moves).then(self.high).otherwise(self.low)).alias("__most"),
            (self.high / ratio).min().fill_null(0.0).alias("__first_cap"),
            pl.when(moves).then(self.high / ratio).max().fill_null(0.0).alias("__last_cap"),
            (self.low / ratio).max().fill_nan(0.0).fill_null(0.0).alias("__last_floor"),
        ]

    def _piece(self) -> list[pl.Expr]:
        scaled = self.ratio * pl.col(MULTIPLIER)
        free = (scaled >= self.low) & (scaled < self.high)
        return [
            self._total(clamp(scaled, self.low, self.high)).alias("__spent"),
            self._total(self.ratio * free).alias("__slope"),
        ]


def _require_feasible(targets: Floats, least: Floats, most: Floats) -> None:
    for wrong in (targets > most * (1 + 1e-9)).nonzero()[0][:1]:
        raise DataError(
            f"The budget is {targets[wrong]:,.10g}, but labelling every row that counts takes only "
            f"{most[wrong]:,.10g}. Lower the budget to that, which is a census."
        )
    for wrong in (targets < least * (1 - 1e-9)).nonzero()[0][:1]:
        raise DataError(
            f"The budget is {targets[wrong]:,.10g}, but the floor on `pi` alone takes "
            f"{least[wrong]:,.10g}. Raise the budget to {math.ceil(least[wrong]):,} or lower "
            "`pi_min`."
        )
