"""Small frames take another engine, and give the same results."""

import polars as pl
import pytest
from draw.designs import DESIGNS, population
from polars.testing import assert_frame_equal

from polars_annot.core import engine


@pytest.mark.parametrize("name", DESIGNS)
@pytest.mark.parametrize("lazy", [False, True])
def test_both_engines_draw_the_same_sample(monkeypatch, name, lazy):
    samples = []
    for rows in (0, 10**6):
        monkeypatch.setattr(engine, "SMALL_ROWS", rows)
        frame = population().lazy() if lazy else population()
        sample = DESIGNS[name](frame).annot.draw("id", seed=1)
        assert type(sample) is type(frame)
        samples.append(sample.lazy().collect())
    assert_frame_equal(*samples, rel_tol=1e-12)


def test_only_a_small_frame_in_memory_is_small(monkeypatch):
    monkeypatch.setattr(engine, "SMALL_ROWS", 3)
    small, large = (pl.DataFrame({"x": range(n)}) for n in (2, 3))
    assert engine.is_small(engine.plan_of(small).filter(pl.col("x") > 0).with_columns(y=1))
    assert not engine.is_small(engine.plan_of(large))
    assert not engine.is_small(engine.plan_of(small.lazy()))
