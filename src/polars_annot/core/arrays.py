"""NumPy, loaded at first use so that importing the package stays quick, and its array types."""

import importlib
from typing import TYPE_CHECKING, Any

__all__ = ["Array", "Flags", "Floats", "Ints", "Keys", "np"]

type Array[Value: np.generic] = np.ndarray[tuple[Any, ...], np.dtype[Value]]
type Floats = Array[np.float64]
type Ints = Array[np.intp]
type Flags = Array[np.bool_]
type Keys = Array[np.uint64]

if TYPE_CHECKING:
    import numpy as np
else:

    class _LateNumPy:
        def __getattr__(self, name: str) -> Any:
            value = getattr(importlib.import_module("numpy"), name)
            setattr(self, name, value)
            return value

    np = _LateNumPy()
