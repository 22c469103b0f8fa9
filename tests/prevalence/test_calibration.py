"""A small part of the validation study."""

import runpy
from pathlib import Path

import pytest

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/validation/prevalence.py"))


@pytest.mark.parametrize("model", STUDY["MODELS"], ids=lambda model: model.__name__)
def test_ranks_are_uniform(model):
    p_value, _ = STUDY["calibrate"](model, 120)
    assert p_value > 0.001


def test_a_wrong_model_is_caught():
    def selection_left_out(rng):
        truth, frame, options = STUDY["selection"](rng)
        return truth, frame, options | {"selection": None}

    STUDY["MODELS"].append(selection_left_out)
    try:
        assert STUDY["calibrate"](selection_left_out, 120)[0] < 0.001
    finally:
        STUDY["MODELS"].pop()
