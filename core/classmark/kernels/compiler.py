"""How kernels are compiled and cached."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_FILES = sorted(path for end in ("py", "npz") for path in Path(__file__).parent.rglob(f"*.{end}"))
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in _FILES))
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It runs without the GIL."""
    # Numba's cache only tracks a function's own file, so put a hash of all kernels in its name.
    function.__qualname__ += f"_{_SOURCES:08x}"
    try:
        return cast(Function, numba.njit(nogil=True, cache=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable: compile at each start.
        return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def awaits_caching(function: Any) -> bool:
    """Whether a kernel has yet to be compiled into a cache that other processes can read."""
    folder = function.stats.cache_path
    return bool(folder) and not any(Path(folder).glob(f"*.{function.__qualname__}-*.nbi"))


def step(function: Function) -> Function:
    """Compiles a helper to inline in kernels. It must not allocate: reference counting is off."""
    return cast(Function, register_jitable(_nrt=False, forceinline=True, **_OPTIONS)(function))


def rare_step(function: Function) -> Function:
    """As `step`, but not inlined by force, so that it takes no registers from the usual path."""
    return cast(Function, register_jitable(_nrt=False, **_OPTIONS)(function))


def allocating_step(function: Function) -> Function:
    return cast(Function, register_jitable(**_OPTIONS)(function))


class UncheckedCall:
    """Calls a kernel without Numba's type check, which takes longer than scoring a short text.

    The first call fixes the types. The caller must pass the same types every time.
    """

    def __init__(self, function: Any) -> None:
        self._function = function
        self.call: Callable[..., Any] = self._compile

    def _compile(self, *arguments: Any) -> Any:
        self.call = self._function.compile(tuple(map(numba.typeof, arguments)))
        return self.call(*arguments)
