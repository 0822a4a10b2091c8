"""The product of a short sparse vector and a small matrix in 16-bit fixed point, for kernels.

x86 multiplies two pairs of int16 and adds both products in each 32-bit lane, so a matrix is stored
with pairs of rows interleaved. The integer sums are exact, and the same on every CPU.
"""

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from models.core.arrays import Floats, Ints
from models.kernels.codegen import (
    F32,
    FAST_MATH_FLAGS,
    I16,
    I32,
    I64,
    CodegenContext,
    IrValue,
    Operand,
    ReturnType,
    define_intrinsic,
)
from models.kernels.simd import Vector, VectorType

# Inputs saturate at ±64 and weights at ±16. A result must be within ±2048.
_INPUT_SCALE, _WEIGHT_SCALE = 512, 2048
_INT16_MIN, _INT16_MAX = -(1 << 15), (1 << 15) - 1
# The number of inputs that are quantized at a time.
_BLOCK_SIZE = 16
# By CPU feature, widest first: the int32 lanes of a register, and the multiply-add intrinsic.
_X86_MULTIPLY_ADDS = {
    "+avx512bw": (16, "x86.avx512.pmaddw.d.512"),
    "+avx2": (8, "x86.avx2.pmadd.wd"),
}
_PORTABLE_MULTIPLY_ADD = 4, None


def quantize_matrix(matrix: Floats) -> Ints:
    """Return the float[..., n, m] `matrix`, where `n` is even, as int16[..., n / 2, m, 2]."""
    integers = np.rint(matrix * _WEIGHT_SCALE).clip(_INT16_MIN, _INT16_MAX).astype(np.int16)
    return np.stack([integers[..., 0::2, :], integers[..., 1::2, :]], axis=-1)


@define_intrinsic(ReturnType[Vector](lambda _, weights_type: VectorType(weights_type.shape[1])))
def multiply_vector(
    context: CodegenContext, inputs: Operand[object], weights: Operand[Ints]
) -> IrValue:
    """Return `inputs @ matrix`, a vector of `m` lanes. Pairs of zero inputs take no time.

    `inputs` is an array or record that starts with `n` float32 values. `weights` is the fixed-size
    int16[n / 2, m, 2] from `quantize_matrix(matrix)`. `m` is 16, 32 or 64, and `n` at most 128.
    """
    builder, (pair_count, column_count, _) = context.builder, weights.type.shape
    lane_count, intrinsic_name = _select_multiply_add(context)
    input_pairs, nonzero_pairs = _quantize_inputs(context, inputs, 2 * pair_count)
    zeros = ir.VectorType(I32, lane_count)(None)
    sums = [cgutils.alloca_once_value(builder, zeros) for _ in range(column_count // lane_count)]
    with context.loop_over_set_bits(nonzero_pairs) as pair:
        pair_lanes = context.broadcast_scalar(
            builder.load(builder.gep(input_pairs, [pair])), lane_count
        )
        factors = builder.bitcast(pair_lanes, ir.VectorType(I16, 2 * lane_count))
        row_offset = builder.mul(pair, I64(2 * column_count))
        row = builder.gep(context.get_data_pointer(weights), [row_offset])
        for index, sum_pointer in enumerate(sums):
            row_part = context.load_elements(row, I64(2 * lane_count * index), 2 * lane_count)
            products = _multiply_pairs(context, factors, row_part, intrinsic_name)
            builder.store(builder.add(builder.load(sum_pointer), products), sum_pointer)
    totals = _concatenate_vectors(context, [builder.load(pointer) for pointer in sums])
    scales = context.broadcast_scalar(F32(1 / (_INPUT_SCALE * _WEIGHT_SCALE)), column_count)
    return builder.fmul(builder.sitofp(totals, scales.type), scales, flags=FAST_MATH_FLAGS)


def _select_multiply_add(context: CodegenContext) -> tuple[int, str | None]:
    """Return the target's int32 lane count, and its multiply-add intrinsic if it has one."""
    cpu_features = context.target.codegen().magic_tuple()[2].split(",")
    supported = (entry for name, entry in _X86_MULTIPLY_ADDS.items() if name in cpu_features)
    return next(supported, _PORTABLE_MULTIPLY_ADD)


def _quantize_inputs(
    context: CodegenContext, inputs: Operand[object], input_count: int
) -> tuple[IrValue, IrValue]:
    """Return a pointer to `inputs` as i32 pairs of int16, and an i64 mask of the nonzero pairs."""
    builder, block_count = context.builder, -(-input_count // _BLOCK_SIZE)
    input_pointer = builder.bitcast(context.get_data_pointer(inputs), F32.as_pointer())
    pair_type = ir.VectorType(I32, _BLOCK_SIZE // 2)
    pair_pointer = cgutils.alloca_once(builder, I32, size=block_count * pair_type.count)
    scales = context.broadcast_scalar(F32(_INPUT_SCALE), _BLOCK_SIZE)
    nonzero_pairs = I64(0)
    for start in range(0, input_count, _BLOCK_SIZE):
        block = context.load_elements(
            input_pointer, I64(start), min(_BLOCK_SIZE, input_count - start)
        )
        scaled = builder.fmul(context.slice_vector(block, 0, _BLOCK_SIZE), scales)
        pairs = builder.bitcast(_round_to_int16(context, scaled), pair_type)
        context.store_elements(pairs, pair_pointer, I64(start // 2))
        bits = context.pack_bits(builder.icmp_signed("!=", pairs, pair_type(None)), I64)
        nonzero_pairs = builder.or_(nonzero_pairs, builder.shl(bits, I64(start // 2)))
    return pair_pointer, nonzero_pairs


def _round_to_int16(context: CodegenContext, vector: IrValue) -> IrValue:
    """Return the nearest int16 to each float32 lane of `vector`, which is in the int32 range."""
    lane_count = vector.type.count
    rounded = context.call_llvm_intrinsic(f"rint.v{lane_count}f32", vector.type, vector)
    integers = context.builder.fptosi(rounded, ir.VectorType(I32, lane_count))
    for name, limit in (("smax", _INT16_MIN), ("smin", _INT16_MAX)):
        limits = context.broadcast_scalar(I32(limit), lane_count)
        integers = context.call_llvm_intrinsic(
            f"{name}.v{lane_count}i32", integers.type, integers, limits
        )
    return context.builder.trunc(integers, ir.VectorType(I16, lane_count))


def _multiply_pairs(
    context: CodegenContext, left: IrValue, right: IrValue, intrinsic_name: str | None
) -> IrValue:
    """Return the int32 `left[0::2] * right[0::2] + left[1::2] * right[1::2]` of int16 vectors."""
    builder, lane_count = context.builder, left.type.count
    result_type, wide_type = ir.VectorType(I32, lane_count // 2), ir.VectorType(I32, lane_count)
    if intrinsic_name:
        return context.call_llvm_intrinsic(intrinsic_name, result_type, left, right)
    products = builder.mul(builder.sext(left, wide_type), builder.sext(right, wide_type))
    even, odd = (
        builder.shuffle_vector(products, products, result_type(list(range(first, lane_count, 2))))
        for first in (0, 1)
    )
    return builder.add(even, odd)


def _concatenate_vectors(context: CodegenContext, vectors: list[IrValue]) -> IrValue:
    """Return one vector with the lanes of `vectors`, whose count is a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    middle = len(vectors) // 2
    low, high = (
        _concatenate_vectors(context, half) for half in (vectors[:middle], vectors[middle:])
    )
    lanes = list(range(2 * low.type.count))
    return context.builder.shuffle_vector(low, high, ir.VectorType(I32, len(lanes))(lanes))
