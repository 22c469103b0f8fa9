"""NumPy, loaded at first use so that importing the package stays quick, and its array types."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any, TypeVar

__all__ = ["Flags", "Floats", "Ints", "Keys", "Value", "np"]

Value = TypeVar("Value", bound="np.generic")

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.floating[Any]]
    Ints = NDArray[np.intp]
    Flags = NDArray[np.bool_]
    Keys = NDArray[np.uint64]
else:

    class _LateNumPy:
        def __getattr__(self, name: str) -> Any:
            value = getattr(importlib.import_module("numpy"), name)
            setattr(self, name, value)
            return value

    np = _LateNumPy()
    Floats = Ints = Flags = Keys = Any
