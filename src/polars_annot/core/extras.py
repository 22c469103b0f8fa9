"""Libraries that come with an optional extra."""

from importlib.util import find_spec

from polars_annot.core.errors import AnnotError


class MissingExtraError(AnnotError, ImportError):
    """A verb needs a library that is not installed."""


def require_extra(extra: str, module: str, purpose: str) -> None:
    """Refuse to go on without `module`, and name the extra that installs it."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f"{purpose} needs {module}. Install it with `pip install 'polars-annot[{extra}]'`."
        )
