"""The labels that are allowed, and how a sheet carries them to `attach`."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence

from polars_annot.core.errors import ArgumentError, DataError

CHOICES = "annot_choices"
type Choice = str | bool | int | float
type Choices = Sequence[Choice] | Mapping[str, Sequence[Choice]]
type Allowed = dict[str, list[Choice]]


def label_names(label: str | Sequence[str], argument: str = "label") -> list[str]:
    """An argument that names one column or several, as a list."""
    names = [label] if isinstance(label, str) else label
    if not (isinstance(names, Sequence) and names and all(isinstance(n, str) and n for n in names)):
        raise ArgumentError(f"`{argument}` takes a column name or a list of names, got {label!r}.")
    return list(dict.fromkeys(names))


def by_label(choices: Choices | None, labels: list[str]) -> Allowed:
    """The `choices` argument as a checked list for each label that it covers."""
    if choices is None:
        return {}
    given = choices if isinstance(choices, Mapping) else dict.fromkeys(labels, choices)
    if unknown := [name for name in given if name not in labels]:
        raise ArgumentError(f"`choices` names {unknown}, which are not among the labels {labels}.")
    return {name: _checked(values) for name, values in given.items()}


def to_text(allowed: Allowed) -> str:
    """What a sheet stores."""
    return json.dumps(allowed, ensure_ascii=False)


def from_texts(texts: Iterable[str]) -> Allowed:
    """What several sheets allow between them."""
    allowed: Allowed = {}
    for text in texts:
        try:
            for name, values in dict(json.loads(text)).items():
                allowed[name] = list(dict.fromkeys([*allowed.get(name, []), *values]))
        except (ValueError, TypeError) as error:
            raise DataError(
                f"The sheet's {CHOICES!r} was edited and now reads {text!r:.80}. Delete it, or "
                "pass `choices`."
            ) from error
    return allowed


def _checked(values: Sequence[Choice]) -> list[Choice]:
    items = list(values) if isinstance(values, Sequence) and not isinstance(values, str) else []
    texts = all(isinstance(item, str) and item.strip() for item in items)
    flags = all(isinstance(item, bool) for item in items)
    numbers = all(type(item) in (int, float) and math.isfinite(float(item)) for item in items)
    if not (items and (texts or flags or numbers)):
        raise ArgumentError(
            f"`choices` must be a list of texts, of numbers or of Booleans, got {values!r}."
        )
    if len({" ".join(str(item).lower().split()) for item in items}) < len(items):
        raise ArgumentError(f"`choices` must differ by more than case and spaces, got {items}.")
    return items
