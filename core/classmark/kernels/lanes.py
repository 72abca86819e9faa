"""Vector arithmetic on rows of weights, which are padded to a multiple of LANES.

LLVM leaves loops as short as these mostly scalar, so the vector instructions are spelt out.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from classmark.kernels.compiler import step

LANES = 8


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def _at(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int = 0) -> Any:
    """The address of an element of an array seen as flat, or of `lanes` of them."""
    element = context.get_data_type(kind.dtype)
    address = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(
        address, (ir.VectorType(element, lanes) if lanes else element).as_pointer()
    )


def _size(context: Any, builder: Any, kind: Any, array: Any, axis: int) -> Any:
    return builder.extract_value(context.make_array(kind)(context, builder, array).shape, axis)


def _multiply_add(builder: Any, total: Any, values: Any, scale: Any) -> Any:
    if values.type != total.type:
        values = builder.sitofp(values, total.type)
    first = builder.insert_element(total.type(None), scale, ir.IntType(32)(0))
    everywhere = ir.VectorType(ir.IntType(32), total.type.count)(None)
    product = builder.fmul(
        values, builder.shuffle_vector(first, first, everywhere), flags=["contract"]
    )
    return builder.fadd(total, product, flags=["contract"])


def _add_to_rows(_: Any, matrix: Any, rows: Any, scales: Any, source: Any, lane: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        values = builder.load(_at(context, builder, source, given[3], given[4], LANES), align=1)
        width = _size(context, builder, matrix, given[0], 1)
        with cgutils.for_range(builder, _size(context, builder, rows, given[1], 0)) as loop:
            row = builder.load(_at(context, builder, rows, given[1], loop.index))
            scale = builder.load(_at(context, builder, scales, given[2], loop.index))
            start = builder.add(builder.mul(builder.sext(row, width.type), width), given[4])
            into = _at(context, builder, matrix, given[0], start, LANES)
            total = _multiply_add(builder, builder.load(into, align=1), values, scale)
            builder.store(total, into, align=1)

    return types.void(matrix, rows, scales, source, types.intp), build


# matrix[rows, lane:lane + LANES] += scales[:, None] * source[lane:lane + LANES]
add_to_rows: Any = intrinsic(_add_to_rows)


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        pointer, whole = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, whole, whole, whole])
        fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_at(context, builder, array, *given), pointer)
        builder.call(fetch, [address, whole(0), whole(3), whole(1)])  # A read, high locality, data.

    return types.void(array, types.intp), build


# Starts to load an element of an array seen as flat. Any offset is safe.
prefetch: Any = intrinsic(_prefetch)


def _row_adder(lanes: int) -> Any:
    def add(_: Any, sums: Any, lane: Any, matrix: Any, rows: Any, scales: Any, count: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
            into = _at(context, builder, sums, given[0], given[1], lanes)
            total = cgutils.alloca_once_value(builder, builder.load(into, align=1))
            width = _size(context, builder, matrix, given[2], 1)
            with cgutils.for_range(builder, given[5]) as loop:
                row = builder.load(_at(context, builder, rows, given[3], loop.index))
                scale = builder.load(_at(context, builder, scales, given[4], loop.index))
                start = builder.add(builder.mul(builder.sext(row, width.type), width), given[1])
                values = builder.load(
                    _at(context, builder, matrix, given[2], start, lanes), align=1
                )
                builder.store(_multiply_add(builder, builder.load(total), values, scale), total)
            builder.store(builder.load(total), into, align=1)

        return types.void(sums, types.intp, matrix, rows, scales, types.intp), build

    return intrinsic(add)


_add_one, _add_two, _add_three, _add_four = (_row_adder(count * LANES) for count in range(1, 5))


@step
def add_rows(sums: Any, matrix: Any, rows: Any, scales: Any) -> None:
    """sums += scales @ matrix[rows], with the running sums held in registers."""
    whole, rest = divmod(matrix.shape[1], 4 * LANES)
    for lane in range(0, whole * 4 * LANES, 4 * LANES):
        _add_four(sums, lane, matrix, rows, scales, len(rows))
    lane = whole * 4 * LANES
    if rest == LANES:
        _add_one(sums, lane, matrix, rows, scales, len(rows))
    elif rest == 2 * LANES:
        _add_two(sums, lane, matrix, rows, scales, len(rows))
    elif rest:
        _add_three(sums, lane, matrix, rows, scales, len(rows))
