"""The README and the manual: their examples run and their links lead somewhere.

A page's `python` blocks run in order, in one namespace and an empty folder. A block fenced `py`
is not run.
"""

import re
import sys
from pathlib import Path
from types import ModuleType
from urllib.parse import unquote, urlsplit

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
USES_RAY = re.compile(r"\bimport ray\b|\bray=True\b")


def name(page):
    return page.relative_to(ROOT).as_posix()


def examples(page):
    """Each block, after blank lines that make a traceback point to its place in the page."""
    text = page.read_text(encoding="utf-8")
    blocks = (block for block in FENCE.finditer(text) if block[1] == "python")
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in blocks]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The fragments that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, fragment = unquote(link).partition("#")
    target = page.parent / path if path else page
    if not target.exists():
        return False
    return not fragment or target.suffix != ".md" or fragment in anchors(target)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_examples_run(page, tmp_path, monkeypatch):
    blocks = examples(page)
    if any(USES_RAY.search(block) for block in blocks):
        pytest.importorskip("ray")
    monkeypatch.chdir(tmp_path)
    module = ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    for block in blocks:
        exec(compile(block, str(page), "exec", dont_inherit=True), vars(module))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    relative = [link for link in links if not urlsplit(link).scheme]
    assert [link for link in relative if not resolves(page, link)] == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_python_block_is_found(page):
    opened = re.findall(r"^\s*```python\b", page.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(examples(page)) == len(opened), (
        "start a fence in the first column, alone on its line"
    )
