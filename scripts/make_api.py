"""Write docs/api.md from the package's signatures and docstrings."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars_annot as an
from polars_annot.plot.charts import Plot

TARGET = Path(__file__).parents[1] / "docs" / "api.md"
WIDTH = 100
INTRODUCTION = """\
# API reference

<!-- Written by scripts/make_api.py. Edit the docstrings, then run it. -->

Call a verb as `frame.annot.verb(...)` or as `an.verb(frame, ...)`, which type checkers understand.
The examples assume `import polars as pl` and `import polars_annot as an`.

`Frame` is a DataFrame or a LazyFrame, and a verb returns the kind that it was given. `Column` is a
name or an expression, and `Columns` is one or a list of those."""
# A name's section follows from the folder that defines it.
SECTIONS = {
    "panel": "Panels",
    "design": "Designs",
    "draw": "Draws",
    "labels": "Labels",
    "estimate": "Estimates",
    "bootstrap": "Resampling",
    "prevalence": "Prevalence",
    "plot": "Charts",
    "core": "Errors",
}
# `Panel`'s other members serve the estimators.
MEMBERS: dict[type, list[str]] = {an.Panel: ["terms", "influence", "summary", "spectrum"]}


def page() -> str:
    """The whole reference."""
    public = {name: getattr(an, name) for name in an.__all__ if name != "Annot"}
    sections: dict[str, dict[str, Any]] = {title: {} for title in SECTIONS.values()}
    for name in sorted(public, key=lambda name: (inspect.isclass(public[name]), name)):
        sections[section_of(public[name])][name] = public[name]
    sections["Charts"]["annot.plot"] = Plot

    contents = ["| section | names |", "| --- | --- |"]
    body = []
    for title, items in sections.items():
        entries = [entry for name, item in items.items() for entry in entries_of(name, item)]
        links = (f"[`{name}`](#{anchor(heading(name, item))})" for name, item in items.items())
        contents.append(f"| {title} | {', '.join(links)} |")
        body += [f"## {title}", *entries]
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *body]) + "\n"


def section_of(item: Any) -> str:
    error = inspect.isclass(item) and issubclass(item, Exception)
    return SECTIONS["core" if error else item.__module__.split(".")[1]]


def heading(name: str, item: Any) -> str:
    return f"class `{name}`" if inspect.isclass(item) and item is not Plot else f"`{name}`"


def anchor(text: str) -> str:
    return re.sub(r"[^\w ]", "", text.lower()).replace(" ", "-")


def entries_of(name: str, item: Any) -> Iterator[str]:
    """The paragraphs for a function, or for a class and its members."""
    yield f"### {heading(name, item)}"
    if not inspect.isclass(item):
        yield signature(name, item)
    elif item not in (*MEMBERS, Plot, an.Posterior):
        yield declaration(item)
    yield from paragraphs(item)
    for member in MEMBERS.get(item, vars(item)) if inspect.isclass(item) else ():
        value = vars(item)[member]
        if not member.startswith("_") and (inspect.isfunction(value) or type(value) is property):
            yield f"#### `{name}.{member}`"
            if inspect.isfunction(value):
                yield signature(member, value)
            yield from paragraphs(value)


def definition(item: Any) -> Any:
    """From the source, where the annotations have their short names."""
    return ast.parse(textwrap.dedent(inspect.getsource(item))).body[0]


def signature(name: str, function: Any) -> str:
    node = definition(function)
    arguments = node.args
    unset = [None] * (len(arguments.args) - len(arguments.defaults))
    leading = zip(arguments.args, unset + arguments.defaults, strict=True)
    parts = [parameter(*pair) for pair in leading if pair[0].arg != "self"]
    if arguments.vararg or arguments.kwonlyargs:
        parts.append("*" + (ast.unparse(arguments.vararg) if arguments.vararg else ""))
    parts += map(parameter, arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    if arguments.kwarg:
        parts.append(f"**{ast.unparse(arguments.kwarg)}")
    result = f" -> {ast.unparse(node.returns)}"
    line = f"{name}({', '.join(parts)}){result}"
    if len(line) > WIDTH:
        line = "\n".join([f"{name}(", *(f"    {part}," for part in parts), f"){result}"])
    return fenced(line)


def parameter(argument: ast.arg, default: ast.expr | None) -> str:
    return ast.unparse(argument) + ("" if default is None else f" = {ast.unparse(default)}")


def declaration(item: type) -> str:
    """A class's bases and fields."""
    node = definition(item)
    bases = ", ".join(map(ast.unparse, node.bases))
    fields = [f"    {ast.unparse(line)}" for line in node.body if isinstance(line, ast.AnnAssign)]
    first = f"class {node.name}" + (f"({bases})" if bases else "") + (":" if fields else "")
    return fenced("\n".join([first, *fields]))


def paragraphs(item: Any) -> Iterator[str]:
    """A Google-style docstring as Markdown."""
    text, *sections = re.split(r"^(\w+):\n(?=    )", inspect.getdoc(item) or "", flags=re.MULTILINE)
    yield text.strip()
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Examples":
            yield fenced(body, "pycon")
        elif title in ("Args", "Attributes", "Raises"):
            items = (" ".join(item.split()).split(": ", 1) for item in re.split(r"\n(?=\S)", body))
            lead = "Raises " if title == "Raises" else ""
            yield "\n".join(
                f"- {lead}`{names.replace(', ', '`, `')}`: {meaning}" for names, meaning in items
            )
        else:
            yield f"**{title}:** {body}"


def fenced(code: str, language: str = "py") -> str:
    return f"```{language}\n{code}\n```"


if __name__ == "__main__":
    TARGET.write_text(page(), encoding="utf-8")
