"""Hands a model's arrays to kernels as one object.

Numba unwraps each array argument on every call, which takes longer than scoring a short text.
"""

from typing import Any

from numba import types
from numba.experimental import structref

from classmark.kernels.compiler import kernel


@structref.register
class _BundleType(types.StructRef):  # type: ignore[misc]
    pass


class _Bundle(structref.StructRefProxy):  # type: ignore[misc]
    pass


structref.define_proxy(_Bundle, _BundleType, ["contents"])


@kernel
def bundle(contents: Any) -> Any:
    """Wraps `contents` in one object, from which a kernel reads it as `.contents`."""
    return _Bundle(contents)
