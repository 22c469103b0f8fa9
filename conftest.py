import polars as pl
import pytest
from hypothesis import settings

import polars_annot as an

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _names_for_doctests(doctest_namespace):
    doctest_namespace.update(pl=pl, an=an)
