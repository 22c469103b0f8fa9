"""A panel: units, the entities that they use, and the regression that labels will feed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from polars_annot.core.arguments import number, one_of
from polars_annot.core.arrays import np
from polars_annot.core.bridge import AnyFrame, Frame, Source, defer
from polars_annot.core.columns import Column, Table
from polars_annot.core.engine import plan_of
from polars_annot.core.errors import ArgumentError, DataError
from polars_annot.core.guards import Within, check, show
from polars_annot.core.vectors import INFLUENCE, sort_key
from polars_annot.panel.contrast import Contrast, contrasts_of
from polars_annot.panel.counts import TOTAL, Names, refuse_null
from polars_annot.panel.influence import LOSSES, SCORE, influence_table, project
from polars_annot.panel.passes import COUNT, ENTITY, UNIT, Runner, Sums, run_locally
from polars_annot.panel.regression import Regression
from polars_annot.panel.side import common_dtype

_CHECKSUM = "__checksum"


@dataclass(frozen=True, eq=False, repr=False)
class Panel[Frame: (pl.DataFrame, pl.LazyFrame)]:
    """Made by `panel`. Its tables are lazy if the counts were, and eager otherwise."""

    frame: Frame
    names: Names
    units: pl.DataFrame | None
    entities: pl.LazyFrame | None
    ridge: float | str | None
    expressions: dict[str, pl.Expr]
    runner: Runner = run_locally
    _by_checksum: dict[int, Regression] = field(default_factory=dict, init=False)

    def __repr__(self) -> str:
        return f"Panel(unit={self.names.unit!r}, entity={self.names.entity!r}, terms={self.terms})"

    @property
    def terms(self) -> list[str]:
        """The names of the coefficients."""
        return list(self.expressions)

    def influence(
        self,
        *,
        loss: Literal["coefficient", "prediction", "regressor"] = "coefficient",
        contrast: Contrast | None = None,
        label_norms: Column | float = 1.0,
    ) -> Frame:
        """One row an entity, sorted: its id, `influence`, `score` and the columns of `entities`.

        `influence` is a struct with a field for each term. `score` is what the entity adds to
        the risk, and feeds `design_optimal` and its kin.

        Args:
            loss: "coefficient" scores `h'h`; "prediction" `h' X'X h`, for the fitted values;
                "regressor" the part of the shares that the features leave, for
                `estimate_share_effect`.
            contrast: Score only these: a term, a `{term: weight}` or a list of those.
            label_norms: The squared size of the label, which multiplies the score: a number or
                a column of `entities`.

        Examples:
            >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
            >>> sites = visits.annot.panel(unit="user", entity="site").influence()
            >>> sites["influence"].struct.field("intercept").round(9).to_list()
            [0.75, 0.25]
        """
        one_of("loss", loss, LOSSES)
        if contrast is not None and loss != "coefficient":
            raise ArgumentError(f"`contrast` is itself a loss. Leave out loss={loss!r}.")
        contrasts = None if contrast is None else contrasts_of(contrast, self.terms)
        vector = pl.Struct(dict.fromkeys(self.terms, pl.Float64))
        schema = {self.names.entity: self.entity_dtype, INFLUENCE: vector, SCORE: pl.Float64()}
        if self.entities is not None:
            schema |= self.entities.drop(self.names.entity).collect_schema()
        if isinstance(label_norms, str | pl.Expr):
            Table(pl.LazyFrame(schema=schema)).name("label_norms", label_norms, numeric=True)
            norms = pl.col(label_norms) if isinstance(label_norms, str) else label_norms
        else:
            norms = pl.lit(number("label_norms", label_norms))

        def compute() -> AnyFrame:
            plan = influence_table(self, self.regression(), loss, contrasts)
            sizes = plan.with_columns(norms.cast(pl.Float64).alias("__norms"))
            check(
                sizes.select(label_norms=pl.col("__norms")), [Within("label_norms", "label_norms")]
            )
            return sizes.with_columns(pl.col(SCORE) * pl.col("__norms")).select(list(schema))

        return self._result("influence", compute, schema)

    def summary(self) -> Frame:
        """One row of sizes.

        Returns:
            `n_units` in the regression, `n_units_dropped` for a zero total, `n_entities`,
            `n_pairs` with a positive count, `density`, `n_terms`, the `condition_number` of
            `X'X`, and the `ridge` that was added to it.

        Examples:
            >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
            >>> visits.annot.panel(unit="user", entity="site").summary()["density"].item()
            0.75
        """
        sizes = ["n_units", "n_units_dropped", "n_entities", "n_pairs", "n_terms"]
        schema: dict[str, pl.DataType] = dict.fromkeys(sizes, pl.Int64())
        schema |= dict.fromkeys(["density", "condition_number", "ridge"], pl.Float64())

        def compute() -> AnyFrame:
            regression = self.regression()
            n_units, n_pairs = regression.units.height, self.shares(regression).height
            n_entities = influence_table(self, regression, "coefficient", None).collect().height
            row: list[float] = [
                n_units,
                regression.inactive.height,
                n_entities,
                n_pairs,
                len(self.terms),
                n_pairs / n_units / n_entities,
                regression.condition_number,
                regression.ridge,
            ]
            return pl.DataFrame([row], schema, orient="row")

        return self._result("summary", compute, schema)

    def spectrum(self) -> Frame:
        """How many directions the influence spans: `component` and `singular_value`.

        These are the singular values of the unit-length influence vectors, over the largest.
        If the second is near zero, every loss and contrast gives the same design.

        Examples:
            >>> visits = pl.DataFrame({"user": [1, 1, 2], "site": ["a", "b", "a"]})
            >>> visits.annot.panel(unit="user", entity="site").spectrum().rows()
            [(1, 1.0)]
        """
        schema = {"component": pl.Int64(), "singular_value": pl.Float64()}

        def compute() -> AnyFrame:
            regression = self.regression()
            vectors = project(self, regression, regression.operator).drop(ENTITY).to_numpy()
            lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
            values = np.linalg.svd(vectors / np.maximum(lengths, 1e-300), compute_uv=False)
            if not values[0]:
                raise DataError("No entity has any influence. Check `count` and `total`.")
            return pl.DataFrame([np.arange(1, len(values) + 1), values / values[0]], schema)

        return self._result("spectrum", compute, schema)

    @property
    def entity_dtype(self) -> pl.DataType:
        """The dtype of the influence table's ids: one that holds those of `entities` too."""
        name = self.names.entity
        own = self.frame.collect_schema()[name]
        other = own if self.entities is None else self.entities.collect_schema()[name]
        return common_dtype(own, other)

    @property
    def events(self) -> pl.LazyFrame:
        """The counts, as `UNIT`, `ENTITY` and `COUNT`. `UNIT` can hold every id of `units`."""
        events, name = self.names.events(plan_of(self.frame)), self.names.unit
        own = self.frame.collect_schema()[name]
        dtype = own if self.units is None else common_dtype(own, self.units.schema[name])
        return events if dtype == own else events.cast({UNIT: dtype})

    def sums(self, sums: Sums) -> pl.DataFrame:
        """Make one pass over the counts."""
        return self.runner(self.events, sums)

    def regression(self) -> Regression:
        """Total the units in one pass, and factorise the features of the active ones."""
        # Files may change between two `collect`s. A checksum of them is quicker than the totals.
        eager = isinstance(self.frame, pl.DataFrame)
        bits = pl.col(UNIT).hash(1) ^ pl.col(COUNT).hash(2)
        checksum = [] if eager else [bits.hash(3).alias(_CHECKSUM)]
        if self._by_checksum:
            now = 0 if eager else _checksum(self.sums(Sums([], checksum)))
            if (regression := self._by_checksum.get(now)) is not None:
                return regression
            self._by_checksum.clear()
        totals = self.names.unit_totals(self.events, self.runner, *checksum)
        regression = self._regression(totals.select(UNIT, TOTAL))
        self._by_checksum[0 if eager else _checksum(totals)] = regression
        return regression

    def _regression(self, totals: pl.DataFrame) -> Regression:
        positive = pl.col(TOTAL) > 0
        if self.units is None:
            rows, unknown = totals.with_columns(pl.col(UNIT).alias(self.names.unit)), totals.clear()
        else:
            key = pl.col(self.names.unit).cast(totals[UNIT].dtype).alias(UNIT)
            rows = self.units.with_columns(key)
            unknown = totals.join(rows.select(UNIT), on=UNIT, how="anti")
            if (lost := unknown.filter(positive)).height:
                raise DataError(
                    f"{lost.height:,} unit(s) of the panel have no row in `units`: "
                    f"{show(lost.select(UNIT).sort(UNIT))}. Add them, or filter them out of "
                    "the counts."
                )
            if TOTAL not in rows.columns:
                rows = rows.join(totals, on=UNIT, how="left", maintain_order="left")
        active, order = rows.filter(positive), sort_key(UNIT, rows.schema[UNIT])
        if not active.select(order).to_series().is_sorted():
            active = active.sort(order)
        inactive = pl.concat([rows.remove(positive).select(UNIT), unknown.select(UNIT)])
        return Regression.of(active, self.expressions, self.ridge, inactive)

    def shares(self, regression: Regression) -> pl.DataFrame:
        """V: `UNIT`, `ENTITY` and, as `COUNT`, the share, for each pair where it is positive."""
        totals = regression.units.select(UNIT, TOTAL)
        keys = [pl.col(UNIT), pl.col(ENTITY)]
        pairs = self.sums(Sums(keys, [pl.col(COUNT) / pl.col(TOTAL)], [totals]))
        refuse_null(pairs[ENTITY], "entity", self.names.entity)
        return pairs.filter(pl.col(COUNT) > 0)

    def _result(
        self, verb: str, compute: Callable[[], AnyFrame], schema: Mapping[str, pl.DataType]
    ) -> Frame:
        if isinstance(self.frame, pl.DataFrame):
            return plan_of(compute()).collect()
        return defer(verb, lambda _: Source(plan_of(compute())), schema)


def _checksum(sums: pl.DataFrame) -> int:
    return int(sums[_CHECKSUM].sum())


def require_panel(value: object) -> None:
    """Refuse a `panel` argument that is not a Panel."""
    if not isinstance(value, Panel):
        raise ArgumentError(
            f"`panel` must be what `frame.annot.panel(...)` returns, got {type(value).__name__}."
        )
