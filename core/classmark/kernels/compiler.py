"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_FILES = sorted(path for path in Path(__file__).parent.iterdir() if path.is_file())
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in _FILES))
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp"}}


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It runs without the GIL."""
    # Numba notices changes to a function's own file only, not to the steps that it calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable: compile at each start.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """Compiles a part of a kernel. It cannot allocate, and so counts no references."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def allocating_step(function: Function) -> Function:
    return cast(Function, register_jitable(**_OPTIONS)(function))


def bind(function: Function, *example: Any) -> Function:
    """A kernel compiled for arguments like these, called without Numba's check of their types.

    That check takes longer than scoring a short text. The caller vouches for the types.
    """
    dispatcher: Any = function
    return cast(Function, dispatcher.compile(tuple(map(numba.typeof, example))))
