"""For a process that only scores."""

import sys
from importlib import import_module
from typing import Any


def start_numba_without_blas() -> None:
    """Numba imports SciPy's linear algebra just to see if it is there. No kernel here uses it."""
    probe = "scipy.linalg.cython_blas"
    if probe not in sys.modules:
        modules: dict[str, Any] = sys.modules
        modules[probe] = None
        try:
            import_module("numba.np.arraymath")
        finally:
            del modules[probe]
