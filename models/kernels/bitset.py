"""128-bit bitsets for kernels, which represent sets of indices into a short array.

A count of the posts that follow a candidate, are by its author and address the speaker is then
`len(since & by_author & to_speaker)`: a few instructions instead of a loop over the window.

Every array argument is a fixed-size 1-D array of at most 128 elements.
"""

import operator
from typing import Protocol

import numba
from llvmlite import ir
from numba.extending import lower_builtin, models, register_model, type_callable

from models.core.arrays import Floats, Ints
from models.kernels.codegen import (
    I1,
    I32,
    I64,
    RETURNS_INT64,
    CodegenContext,
    Integer,
    IrValue,
    Number,
    Operand,
    ReturnType,
    define_intrinsic,
    define_operator,
)
from models.kernels.decorators import subkernel

BIT_COUNT = 128
_I128 = ir.IntType(BIT_COUNT)


class Bitset128(Protocol):
    """A set of indices from 0 to 127. `&`, `|`, `-` and `len` behave as they do for `set`."""

    def __and__(self, other: Bitset128) -> Bitset128: ...
    def __or__(self, other: Bitset128) -> Bitset128: ...
    def __sub__(self, other: Bitset128) -> Bitset128: ...
    def __len__(self) -> int: ...


class _BitsetType(numba.types.Type):  # type: ignore[misc]
    """The numba type of `Bitset128`."""


@register_model(_BitsetType)
class _BitsetModel(models.PrimitiveModel):  # type: ignore[misc]
    """Represents a bitset as an LLVM i128."""

    def __init__(self, model_manager: object, numba_type: _BitsetType) -> None:
        super().__init__(model_manager, numba_type, _I128)


_BITSET_TYPE = _BitsetType("Bitset128")
_RETURNS_BITSET = ReturnType[Bitset128](lambda *_: _BITSET_TYPE)


@define_intrinsic(_RETURNS_BITSET)
def mask_equal(context: CodegenContext, array: Operand[Ints], value: Operand[Integer]) -> IrValue:
    """Return the indices at which the integer `array` equals `value`."""
    builder, size = context.builder, array.type.nitems
    values = context.broadcast_scalar(context.cast_scalar(value, array.type.dtype), size)
    matches = builder.icmp_signed("==", context.load_array(array), values)
    return context.pack_bits(matches, _I128)


@define_intrinsic(_RETURNS_BITSET)
def mask_greater(
    context: CodegenContext, array: Operand[Floats], threshold: Operand[Number]
) -> IrValue:
    """Return the indices at which the float32 `array` is greater than `threshold`."""
    builder, size = context.builder, array.type.nitems
    thresholds = context.broadcast_scalar(context.cast_scalar(threshold, numba.float32), size)
    matches = builder.fcmp_ordered(">", context.load_array(array), thresholds)
    return context.pack_bits(matches, _I128)


@define_intrinsic(_RETURNS_BITSET)
def mask_below(context: CodegenContext, end: Operand[Integer]) -> IrValue:
    """Return the indices in `range(end)`, where `end` is from 0 to 128."""
    builder = context.builder
    shift = builder.zext(context.cast_scalar(end, numba.int64), _I128)
    low_bits = builder.not_(builder.shl(_I128(-1), shift))
    return builder.select(builder.icmp_unsigned("<", shift, _I128(BIT_COUNT)), low_bits, _I128(-1))


@define_intrinsic(_RETURNS_BITSET)
def rotate_bits_right(
    context: CodegenContext, low: Operand[Integer], high: Operand[Integer], shift: Operand[Integer]
) -> IrValue:
    """Return the bitset whose uint64 halves are `low` and `high`, rotated right by `shift`."""
    builder = context.builder
    low_bits, high_bits, wide_shift = (
        builder.zext(operand.value, _I128) for operand in (low, high, shift)
    )
    bits = builder.or_(low_bits, builder.shl(high_bits, _I128(64)))
    return context.call_llvm_intrinsic("fshr.i128", _I128, bits, bits, wide_shift)


@define_intrinsic(_RETURNS_BITSET)
def shift_bits_left(context: CodegenContext, bitset: Operand[Bitset128]) -> IrValue:
    """Return `bitset` with each index increased by 1. Index 127 is discarded."""
    return context.builder.shl(bitset.value, _I128(1))


@define_intrinsic(_RETURNS_BITSET)
def clear_lowest_bit(context: CodegenContext, bitset: Operand[Bitset128]) -> IrValue:
    """Return `bitset` without its lowest index."""
    return context.builder.and_(bitset.value, context.builder.sub(bitset.value, _I128(1)))


@define_intrinsic(RETURNS_INT64)
def find_lowest_bit(context: CodegenContext, bitset: Operand[Bitset128]) -> IrValue:
    """Return the lowest index in `bitset`, or 128 if it is empty."""
    return context.builder.trunc(context.builder.cttz(bitset.value, I1(0)), I64)


@define_intrinsic(RETURNS_INT64)
def find_highest_bit(context: CodegenContext, bitset: Operand[Bitset128]) -> IrValue:
    """Return the highest index in `bitset`, or -1 if it is empty."""
    leading_zeros = context.builder.trunc(context.builder.ctlz(bitset.value, I1(0)), I64)
    return context.builder.sub(I64(BIT_COUNT - 1), leading_zeros)


@subkernel
def keep_lowest_bits(count: int, bitset: Bitset128) -> Bitset128:
    """Return the `count` lowest indices in `bitset`."""
    higher_bits = bitset
    for _ in range(count):
        higher_bits = clear_lowest_bit(higher_bits)
    return bitset - higher_bits


@define_intrinsic(RETURNS_INT64)
def find_max_index(context: CodegenContext, array: Operand[Floats]) -> IrValue:
    """Return the first index of the maximum of the float32 `array`, which has no negative value."""
    builder, size = context.builder, array.type.nitems
    # Non-negative floats have the same order as their bit patterns.
    bits = builder.bitcast(context.load_array(array), ir.VectorType(I32, size))
    max_bits = context.call_llvm_intrinsic(f"vector.reduce.smax.v{size}i32", I32, bits)
    is_max = builder.icmp_signed("==", bits, context.broadcast_scalar(max_bits, size))
    return context.resize_to_i64(builder.cttz(builder.bitcast(is_max, ir.IntType(size)), I1(1)))


def _emit_intersection(
    context: CodegenContext, left: Operand[Bitset128], right: Operand[Bitset128]
) -> IrValue:
    return context.builder.and_(left.value, right.value)


def _emit_union(
    context: CodegenContext, left: Operand[Bitset128], right: Operand[Bitset128]
) -> IrValue:
    return context.builder.or_(left.value, right.value)


def _emit_difference(
    context: CodegenContext, left: Operand[Bitset128], right: Operand[Bitset128]
) -> IrValue:
    return context.builder.and_(left.value, context.builder.not_(right.value))


define_operator([operator.and_], _BitsetType, _BitsetType, _emit_intersection)
define_operator([operator.or_, operator.ior], _BitsetType, _BitsetType, _emit_union)
define_operator([operator.sub], _BitsetType, _BitsetType, _emit_difference)
type_callable(len)(lambda _: lambda argument: numba.int64 if argument == _BITSET_TYPE else None)
lower_builtin(len, _BITSET_TYPE)(
    lambda _target, builder, _signature, values: builder.trunc(builder.ctpop(*values), I64)
)
