"""Intrinsics for bit counting, integer arrays and memory access."""

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils

from models.core.arrays import Floats, Ints
from models.kernels.codegen import (
    F32,
    I8,
    I32,
    I64,
    RETURNS_FLOAT32,
    RETURNS_INT32,
    RETURNS_INT64,
    RETURNS_NONE,
    AnyArray,
    CodegenContext,
    Integer,
    IrValue,
    Number,
    Operand,
    define_intrinsic,
)

# The number of float32 values in the widest SIMD register, and in a cache line.
LANES = 16


@define_intrinsic(RETURNS_NONE)
def zero_record(context: CodegenContext, record: Operand[object]) -> None:
    """Overwrite every field of `record` with zeros."""
    cgutils.memset(context.builder, context.get_data_pointer(record), I64(record.type.size), 0)


@define_intrinsic(RETURNS_NONE)
def prefetch_element(
    context: CodegenContext, array: Operand[object], index: Operand[Integer]
) -> None:
    """Prefetch `array.ravel()[index]` into the CPU cache. `array` may have any shape and dtype."""
    builder = context.builder
    element = builder.gep(
        context.get_data_pointer(array), [context.cast_scalar(index, numba.int64)]
    )
    pointer = builder.bitcast(element, I8.as_pointer())
    # The flags select a read, the highest locality and the data cache.
    context.call_llvm_intrinsic("prefetch.p0", ir.VoidType(), pointer, I32(0), I32(3), I32(1))


@define_intrinsic(RETURNS_NONE)
def push_front(context: CodegenContext, array: Operand[AnyArray], value: Operand[Number]) -> None:
    """Insert `value` at index 0 of the fixed-size 1-D `array`, discarding its last element."""
    size, elements = array.type.nitems, context.load_array(array)
    values = context.broadcast_scalar(context.cast_scalar(value, array.type.dtype), size)
    shuffle_mask = ir.VectorType(I32, size)([size, *range(size - 1)])
    shifted = context.builder.shuffle_vector(elements, values, shuffle_mask)
    context.store_elements(shifted, context.get_data_pointer(array), I64(0))


@define_intrinsic(RETURNS_FLOAT32)
def to_float(context: CodegenContext, condition: Operand[bool | np.bool_]) -> IrValue:
    """Return the boolean `condition` as float32, without the branch that LLVM emits on x86."""
    builder = context.builder
    mask = context.hide_from_optimizer(builder.sext(condition.value, I32))
    return builder.bitcast(builder.and_(mask, builder.bitcast(F32(1), I32)), F32)


@define_intrinsic(RETURNS_NONE)
def add_where_equal(
    context: CodegenContext,
    sums: Operand[Floats],
    keys: Operand[Ints],
    key: Operand[Integer],
    addend: Operand[Number],
) -> None:
    """Compute `sums[keys == key] += addend`.

    `sums` is float32[n] and `keys` is int32[n], both fixed-size, where `n` is a multiple of 8.
    """
    builder, lane_count = context.builder, 8
    sum_pointer, key_pointer = context.get_data_pointer(sums), context.get_data_pointer(keys)
    key_lanes = context.broadcast_scalar(context.cast_scalar(key, numba.int32), lane_count)
    addends = context.broadcast_scalar(context.cast_scalar(addend, numba.float32), lane_count)
    for start in map(I64, range(0, sums.type.nitems, lane_count)):
        is_equal = builder.icmp_signed(
            "==", context.load_elements(key_pointer, start, lane_count), key_lanes
        )
        updated = builder.fadd(
            context.load_elements(sum_pointer, start, lane_count),
            builder.select(is_equal, addends, addends.type(None)),
        )
        context.store_elements(updated, sum_pointer, start)


@define_intrinsic(RETURNS_INT64)
def count_bits(context: CodegenContext, value: Operand[Integer]) -> IrValue:
    """Return the number of set bits in the 64-bit integer `value`."""
    return context.builder.ctpop(value.value)


@define_intrinsic(RETURNS_INT32)
def dot_int8(context: CodegenContext, left: Operand[Ints], right: Operand[Ints]) -> IrValue:
    """Return the int32 dot product of `left` and `right`, both fixed-size int8[n]."""
    builder, wide_type = context.builder, ir.VectorType(I32, left.type.nitems)
    widened = (builder.sext(context.load_array(array), wide_type) for array in (left, right))
    products = builder.mul(*widened)
    return context.call_llvm_intrinsic(f"vector.reduce.add.v{wide_type.count}i32", I32, products)


@define_intrinsic(RETURNS_INT64)
def count_equal(context: CodegenContext, left: Operand[Ints], right: Operand[Ints]) -> IrValue:
    """Return `(left == right).sum()`, for fixed-size integer arrays of one shape and dtype."""
    builder = context.builder
    is_equal = builder.icmp_signed("==", context.load_array(left), context.load_array(right))
    bits = builder.bitcast(is_equal, ir.IntType(left.type.nitems))
    return context.resize_to_i64(builder.ctpop(bits))


@define_intrinsic(RETURNS_INT64)
def search_prefix_sums(
    context: CodegenContext, values: Operand[Floats], limit: Operand[Number]
) -> IrValue:
    """Return `(values.cumsum() <= limit).sum()`.

    `values` is float32[n], where `n` is a multiple of `LANES` and may vary at run time.
    """
    builder, pointer = context.builder, context.get_data_pointer(values)
    length = context.unpack_array(values).nitems
    zeros = ir.VectorType(F32, LANES)(None)
    count = cgutils.alloca_once_value(builder, I64(0))
    remaining = cgutils.alloca_once_value(builder, context.cast_scalar(limit, numba.float32))
    with cgutils.for_range_slice(builder, I64(0), length, I64(LANES)) as (start, _):
        sums = context.load_elements(pointer, start, LANES)
        for shift in (1 << power for power in range(LANES.bit_length() - 1)):
            shuffle_mask = ir.VectorType(I32, LANES)(
                [LANES + lane - shift for lane in range(LANES)]
            )
            sums = builder.fadd(sums, builder.shuffle_vector(zeros, sums, shuffle_mask))
        limits = context.broadcast_scalar(builder.load(remaining), LANES)
        is_within_limit = builder.fcmp_ordered("<=", sums, limits)
        block_count = builder.ctpop(builder.bitcast(is_within_limit, ir.IntType(LANES)))
        builder.store(builder.add(builder.load(count), context.resize_to_i64(block_count)), count)
        block_sum = builder.extract_element(sums, I32(LANES - 1))
        builder.store(builder.fsub(builder.load(remaining), block_sum), remaining)
    return builder.load(count)
