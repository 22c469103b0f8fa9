"""What is particular to the exports of Label Studio and Mechanical Turk."""

from typing import Any

import polars as pl

from polars_annot.core.errors import DataError
from polars_annot.labels.parts import Part, places_of

ANNOTATOR_COLUMNS = ("annotator", "WorkerId")
# Label Studio flattens a single choice to its text, but leaves a rating or a number wrapped.
_WRAPPED = r'^\[\s*\{\s*"(?:rating|number)":\s*([^,{}\s]+)\s*\}\s*\]$'


def annotation_rows(item: dict[str, Any]) -> list[dict[str, Any]]:
    """A task of Label Studio's full JSON export as a row an annotation; any other row as it is."""
    if not (isinstance(item.get("data"), dict) and isinstance(item.get("annotations"), list)):
        return [item]
    rows = []
    for annotation in item["annotations"]:
        if annotation.get("was_cancelled"):
            continue
        person = annotation.get("completed_by")
        row = {**item["data"], "annotator": person["id"] if isinstance(person, dict) else person}
        for result in annotation.get("result", []):
            if "from_name" in result:
                values = result["value"]
                value = values.get(result["type"], values.get("text", values))
                single = isinstance(value, list) and len(value) == 1
                row[result["from_name"]] = value[0] if single else value
        rows.append(row)
    return rows


def unwrap(text: pl.Expr) -> pl.Expr:
    """A cell without Label Studio's wrapping."""
    return text.str.replace(_WRAPPED, "$1")


def rejected(part: Part) -> pl.Series | None:
    """Which of MTurk's assignments were rejected, on the site or in the file's Reject column."""
    status = part.get("AssignmentStatus")
    if status is None:
        return None
    flags = status.cast(pl.String).str.strip_chars().str.to_lowercase().eq_missing("rejected")
    reason = part.get("Reject")
    if reason is None:
        return flags
    return flags | (reason.cast(pl.String).str.strip_chars().fill_null("") != "")


def require_true_columns(part: Part, keys: list[str], labels: list[str]) -> None:
    """Refuse a column that has the right name and, in these exports, another meaning."""
    if "id" in map(str.lower, keys) and part.has("annotation_id", "lead_time"):
        raise DataError(
            f"{part.name} is a Label Studio export, where 'id' is the tool's own task number and "
            "not your id. Join on `annot_key` or another column, or use the full JSON export."
        )
    for label in labels:
        found = part.header[places_of(part.header, label)[0]]
        if found.lower().startswith("input.") and not label.lower().startswith("input"):
            answers = [name for name in part.header if name.lower().startswith("answer.")]
            raise DataError(
                f"{part.name}: {found!r} is what the workers were given, not what they answered. "
                f"Pass one of {answers} as the label."
            )
