"""`df.annot` and `lf.annot`: each verb, bound to the frame."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any

import polars as pl


class Verb:
    """Binds a function's first argument to the frame, keeping its signature and docstring."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __get__(self, namespace: Annot | None, owner: type) -> Callable[..., Any]:
        return self.function if namespace is None else MethodType(self.function, namespace._frame)


@pl.api.register_dataframe_namespace("annot")
@pl.api.register_lazyframe_namespace("annot")
class Annot:
    """Plan which rows to label, draw them, and estimate from the labels."""

    def __init__(self, frame: pl.DataFrame | pl.LazyFrame) -> None:
        self._frame = frame
