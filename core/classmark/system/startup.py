"""Speeds up the start of a process that only scores."""

import sys
from importlib import import_module
from typing import Any


def start_numba_without_blas() -> None:
    """Starts Numba without its slow probe for SciPy's BLAS, which no scoring kernel uses."""
    probe = "scipy.linalg.cython_blas"
    if probe not in sys.modules:
        modules: dict[str, Any] = sys.modules
        modules[probe] = None
        try:
            import_module("numba.np.arraymath")
        finally:
            del modules[probe]
