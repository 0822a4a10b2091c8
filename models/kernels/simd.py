"""Short float32 vectors for kernels, held in SIMD registers.

For so few elements, numba's own loops either keep partial sums in memory or are not vectorized.
"""

import operator
from typing import Protocol, cast, overload

import numba
from llvmlite import ir
from numba.extending import models, register_model

from models.core.arrays import Floats, Ints
from models.kernels.codegen import (
    F32,
    FAST_MATH_FLAGS,
    I32,
    I64,
    RETURNS_FLOAT32,
    RETURNS_NONE,
    CodegenContext,
    Integer,
    IrValue,
    Number,
    Operand,
    ReturnType,
    define_intrinsic,
    define_operator,
)
from models.kernels.intrinsics import LANES


class Vector(Protocol):
    """A float32 SIMD vector. A scalar operand must be on the right, and is broadcast."""

    def __add__(self, other: Vector | Number) -> Vector: ...
    def __mul__(self, other: Vector | Number) -> Vector: ...


class VectorType(numba.types.Type):  # type: ignore[misc]
    """The numba type of a `Vector` with `lane_count` lanes."""

    def __init__(self, lane_count: int) -> None:
        super().__init__(f"Vector{lane_count}")
        self.lane_count = lane_count


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    """Represents a `Vector` as an LLVM vector of floats."""

    def __init__(self, model_manager: object, numba_type: VectorType) -> None:
        super().__init__(model_manager, numba_type, ir.VectorType(F32, numba_type.lane_count))


_RETURNS_SAME_VECTOR = ReturnType[Vector](lambda vector_type, _: vector_type)
_RETURNS_ROW_VECTOR = ReturnType[Vector](lambda array_type, *_: VectorType(array_type.shape[-1]))


def _broadcast_right(
    context: CodegenContext, left: Operand[Vector], right: Operand[Vector | Number]
) -> IrValue:
    """Return `right` as a vector with as many lanes as `left`."""
    if isinstance(right.type, VectorType):
        return right.value
    return context.broadcast_scalar(context.cast_scalar(right, numba.float32), left.type.lane_count)


def _emit_add(
    context: CodegenContext, left: Operand[Vector], right: Operand[Vector | Number]
) -> IrValue:
    addend = _broadcast_right(context, left, right)
    return context.builder.fadd(left.value, addend, flags=FAST_MATH_FLAGS)


def _emit_multiply(
    context: CodegenContext, left: Operand[Vector], right: Operand[Vector | Number]
) -> IrValue:
    factor = _broadcast_right(context, left, right)
    return context.builder.fmul(left.value, factor, flags=FAST_MATH_FLAGS)


for _right_class in (VectorType, numba.types.Number):
    define_operator([operator.add, operator.iadd], VectorType, _right_class, _emit_add)
    define_operator([operator.mul], VectorType, _right_class, _emit_multiply)


def _compute_row_offset(
    context: CodegenContext, array: Operand[Floats | Ints], indices: tuple[Operand[object], ...]
) -> IrValue:
    """Return the element offset of row `indices[0]` of a 2-D `array`, or 0 for a 1-D one."""
    row = context.cast_scalar(indices[0], numba.int64) if array.type.ndim > 1 else I64(0)
    return context.builder.mul(row, I64(array.type.shape[-1]))


def _load_as_float32(
    context: CodegenContext, array: Operand[Floats | Ints], offset: IrValue, lane_count: int
) -> IrValue:
    """Load `lane_count` elements of `array` from `offset`, converting integers to float32."""
    vector = context.load_elements(context.get_data_pointer(array), offset, lane_count)
    if vector.type.element == F32:
        return vector
    convert = context.builder.sitofp if array.type.dtype.signed else context.builder.uitofp
    return convert(vector, ir.VectorType(F32, lane_count))


def _emit_load(
    context: CodegenContext, array: Operand[Floats | Ints], *indices: Operand[object]
) -> IrValue:
    offset = _compute_row_offset(context, array, indices)
    return _load_as_float32(context, array, offset, array.type.shape[-1])


def _emit_store(
    context: CodegenContext, array: Operand[Floats | Ints], *operands: Operand[object]
) -> None:
    pointer, vector = context.get_data_pointer(array), operands[-1].value
    if pointer.type.pointee != F32:
        lane_count = vector.type.count
        rounded = context.call_llvm_intrinsic(f"rint.v{lane_count}f32", vector.type, vector)
        integers = context.builder.fptosi(rounded, ir.VectorType(I32, lane_count))
        vector = context.builder.trunc(integers, ir.VectorType(pointer.type.pointee, lane_count))
    context.store_elements(vector, pointer, _compute_row_offset(context, array, operands[:-1]))


class _LoadVector(Protocol):
    def __call__(self, array: Floats | Ints, row: Integer = ..., /) -> Vector:
        """Load the fixed-size 1-D `array`, or `array[row]` of a 2-D one, converted to float32."""


class _StoreVector(Protocol):
    @overload
    def __call__(self, array: Floats | Ints, vector: Vector, /) -> None:
        """Overwrite the fixed-size 1-D `array` with `vector`, rounded if `array` holds integers."""

    @overload
    def __call__(self, array: Floats | Ints, row: Integer, vector: Vector, /) -> None:
        """Overwrite the fixed-size 2-D `array` with `vector`, starting at `array[row]`."""


# `define_intrinsic` cannot infer a signature with an optional argument.
load_vector = cast(_LoadVector, define_intrinsic(_RETURNS_ROW_VECTOR)(_emit_load))
store_vector = cast(_StoreVector, define_intrinsic(RETURNS_NONE)(_emit_store))


@define_intrinsic(ReturnType[Vector](lambda *_: VectorType(LANES)))
def load_lanes(
    context: CodegenContext, array: Operand[Floats | Ints], start: Operand[Integer]
) -> IrValue:
    """Load `array.ravel()[start : start + LANES]` as float32. `array` may have any shape."""
    return _load_as_float32(context, array, context.cast_scalar(start, numba.int64), LANES)


@define_intrinsic(RETURNS_NONE)
def store_lanes(
    context: CodegenContext,
    array: Operand[Floats],
    start: Operand[Integer],
    vector: Operand[Vector],
) -> None:
    """Overwrite the float32 `array` with `vector`, starting at the flat index `start`."""
    pointer = context.get_data_pointer(array)
    context.store_elements(vector.value, pointer, context.cast_scalar(start, numba.int64))


@define_intrinsic(_RETURNS_SAME_VECTOR)
def maximum(
    context: CodegenContext, left: Operand[Vector], right: Operand[Vector | Number]
) -> IrValue:
    """Return the element-wise maximum of `left` and `right`, like `np.maximum`."""
    builder, right_vector = context.builder, _broadcast_right(context, left, right)
    is_left_greater = builder.fcmp_ordered(">", left.value, right_vector)
    return builder.select(is_left_greater, left.value, right_vector)


@define_intrinsic(_RETURNS_SAME_VECTOR)
def zero_lane(context: CodegenContext, vector: Operand[Vector], lane: Operand[Integer]) -> IrValue:
    """Return `vector` with a zero at index `lane`, or unchanged if `lane` is out of range."""
    lane_count = vector.type.lane_count
    indices = ir.VectorType(I32, lane_count)(list(range(lane_count)))
    lanes = context.broadcast_scalar(context.cast_scalar(lane, numba.int32), lane_count)
    is_lane = context.builder.icmp_signed("==", indices, lanes)
    return context.builder.select(is_lane, vector.value.type(None), vector.value)


@define_intrinsic(RETURNS_FLOAT32)
def sum_lanes(context: CodegenContext, vector: Operand[Vector]) -> IrValue:
    """Return the sum of the lanes of `vector`."""
    return context.reduce_sum(vector.value)


@define_intrinsic(RETURNS_FLOAT32)
def dot(context: CodegenContext, left: Operand[Vector], right: Operand[Vector]) -> IrValue:
    """Return the dot product of `left` and `right`, like `np.dot`."""
    return context.reduce_sum(context.builder.fmul(left.value, right.value, flags=FAST_MATH_FLAGS))
