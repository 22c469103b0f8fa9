"""The API reference, and the two ways to call a verb."""

import inspect
import runpy
from pathlib import Path

import polars_annot as an

ROOT = Path(__file__).parents[2]


def test_reference_is_current():
    page = runpy.run_path(str(ROOT / "scripts" / "make_api.py"))["page"]()
    stored = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert stored.splitlines() == page.splitlines(), "run `python scripts/make_api.py`"


def test_namespace_has_exactly_the_exported_verbs():
    exported = {name: getattr(an, name) for name in an.__all__}
    bound = {name: getattr(an.Annot, name) for name in vars(an.Annot) if not name.startswith("_")}
    del bound["plot"]
    assert bound == {name: item for name, item in exported.items() if inspect.isfunction(item)}
