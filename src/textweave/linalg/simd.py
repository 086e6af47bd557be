"""Intrinsics on vectors of 16 floats. Numba does not keep a plain loop's sums in registers.

Positions count floats from the start of a C-ordered float32 array.
"""

from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.cgutils import get_or_insert_function
from numba.core.typing import Signature
from numba.extending import intrinsic, models, register_model

type _Values = Sequence[ir.Value]
type _Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]

LANE_COUNT = 16  # float32 values in one cache line
_CACHE_LINE_BYTES = 64
_INT32 = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)
_INT32_VECTOR = ir.VectorType(_INT32, LANE_COUNT)


class _VectorType(types.Type):
    pass


_vector_type = _VectorType("textweave.lanes")
register_model(_VectorType)(
    lambda manager, value_type: models.PrimitiveModel(manager, value_type, _FLOAT_VECTOR)
)


def allocate_aligned(row_count: int, width: int = LANE_COUNT) -> np.ndarray:
    """Zeros that start on a cache line, as every row does if the width is a multiple of 16."""
    buffer = np.zeros(row_count * width + LANE_COUNT, np.float32)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[start : start + row_count * width].reshape(row_count, width)


def _emit_address(
    context: BaseContext, builder: ir.IRBuilder, array: types.Type, values: _Values
) -> ir.Value:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOAT_VECTOR.as_pointer())


def _emit_broadcast(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, LANE_COUNT)(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, _INT32_VECTOR(None))


@intrinsic
def zeros(_: object) -> _Intrinsic:
    return _vector_type(), lambda *_: _FLOAT_VECTOR(None)


@intrinsic
def load(_: object, array: types.Type, position: types.Type) -> _Intrinsic:
    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> ir.Value:
        return builder.load(_emit_address(context, builder, array, values), align=4)

    return _vector_type(array, types.intp), generate_code


@intrinsic
def load_first(_: object, array: types.Type, position: types.Type, count: types.Type) -> _Intrinsic:
    """Reads only `count` floats; the other lanes are zero."""

    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> ir.Value:
        mask = builder.icmp_signed(
            "<", _INT32_VECTOR(list(range(LANE_COUNT))), _emit_broadcast(builder, values[2])
        )
        arguments = [
            _emit_address(context, builder, array, values),
            _INT32(4),
            mask,
            _FLOAT_VECTOR(None),
        ]
        function_type = ir.FunctionType(_FLOAT_VECTOR, [argument.type for argument in arguments])
        name = f"llvm.masked.load.v{LANE_COUNT}f32.p0"
        return builder.call(get_or_insert_function(builder.module, function_type, name), arguments)

    return _vector_type(array, types.intp, types.int32), generate_code


@intrinsic
def store(_: object, array: types.Type, position: types.Type, lanes: types.Type) -> _Intrinsic:
    def generate_code(
        context: BaseContext, builder: ir.IRBuilder, _: object, values: _Values
    ) -> None:
        builder.store(values[2], _emit_address(context, builder, array, values), align=4)

    return types.void(array, types.intp, _vector_type), generate_code


@intrinsic
def multiply(_: object, left: types.Type, right: types.Type) -> _Intrinsic:
    return _vector_type(_vector_type, _vector_type), lambda _, builder, __, values: builder.fmul(
        *values
    )


@intrinsic
def minimum(_: object, left: types.Type, right: types.Type) -> _Intrinsic:
    def generate_code(_: object, builder: ir.IRBuilder, __: object, values: _Values) -> ir.Value:
        return builder.select(builder.fcmp_ordered("<", *values), *values)

    return _vector_type(_vector_type, _vector_type), generate_code


@intrinsic
def multiply_add(_: object, base: types.Type, factor: types.Type, lanes: types.Type) -> _Intrinsic:
    """base + factor * lanes, for a scalar factor."""

    def generate_code(_: object, builder: ir.IRBuilder, __: object, values: _Values) -> ir.Value:
        product = builder.fmul(_emit_broadcast(builder, values[1]), values[2], flags=["contract"])
        return builder.fadd(values[0], product, flags=["contract"])

    return _vector_type(_vector_type, types.float32, _vector_type), generate_code
