"""Vector arithmetic on rows of weights, eight numbers at a time.

LLVM leaves loops as short as these mostly scalar, so the vector instructions are spelt out. Rows
are padded to a multiple of LANES.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from classmark.kernels.compiler import step

LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer()), vector


def _add_lanes(_: Any, target: Any, at: Any, source: Any, start: Any, scale: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        into, _ = _address(context, builder, target, *arguments[0:2])
        origin, vector = _address(context, builder, source, *arguments[2:4])
        values = builder.load(origin, align=1, typ=vector)
        if source.dtype == types.int8:
            values = builder.sitofp(values, _FLOATS)
        first = builder.insert_element(_FLOATS(None), arguments[4], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        product = builder.fmul(values, scales, flags=["contract"])
        total = builder.fadd(builder.load(into, align=1, typ=_FLOATS), product, flags=["contract"])
        builder.store(total, into, align=1)

    return types.void(target, types.intp, source, types.intp, types.float32), build


add_lanes: Any = intrinsic(_add_lanes)


@step
def add_scaled(target: Any, at: int, source: Any, start: int, scale: Any, width: int) -> None:
    """target[at:at + width] += scale * source[start:start + width], both seen as flat arrays."""
    for lane in range(0, width, LANES):
        add_lanes(target, at + lane, source, start + lane, scale)
