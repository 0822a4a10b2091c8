"""Defines intrinsics: functions for kernels that emit LLVM IR which numba cannot express.

LLVM selects the target's instructions. Most array operands are fixed-size arrays: fields of
records, whose shapes are known at compile time. No intrinsic checks bounds.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, Protocol, cast, overload

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

from models.core.arrays import Ints

# Objects of llvmlite and of numba's compiler, which are opaque to mypy.
type IrValue = Any
type IrType = Any
type IrBuilder = Any
type NumbaType = Any
type NumbaSignature = Any
type TargetContext = Any

# Scalar arguments of intrinsics, and arrays of any dtype.
type Integer = int | np.integer[Any]
type Number = float | np.number[Any]
type AnyArray = np.ndarray[Any, Any]

I1, I8, I16, I32, I64 = map(ir.IntType, (1, 8, 16, 32, 64))
F32 = ir.FloatType()
FAST_MATH_FLAGS = "reassoc", "contract", "nsz"


@dataclass(frozen=True)
class Operand[Argument]:
    """An intrinsic's argument at compile time. Kernels must pass a value of type `Argument`."""

    type: NumbaType
    value: IrValue


@dataclass(frozen=True)
class ReturnType[Result]:
    """An intrinsic's return type. Kernels receive a value of type `Result`."""

    # Maps the arguments' numba types to the result's.
    resolve: Callable[..., NumbaType]


RETURNS_NONE = ReturnType[None](lambda *_: numba.void)
RETURNS_INT32 = ReturnType[int](lambda *_: numba.int32)
RETURNS_INT64 = ReturnType[int](lambda *_: numba.int64)
RETURNS_FLOAT32 = ReturnType[np.float32](lambda *_: numba.float32)


class CodegenContext:
    """An IR builder, with helpers that emit common instruction sequences."""

    def __init__(self, target: TargetContext, builder: IrBuilder) -> None:
        self.target, self.builder = target, builder

    def get_data_pointer(self, operand: Operand[object]) -> IrValue:
        """Return a pointer to the start of `operand`, which is an array or a record."""
        if isinstance(operand.type, numba.types.Record):
            return operand.value
        return self.unpack_array(operand).data

    def unpack_array(self, array: Operand[object]) -> IrValue:
        """Return numba's struct for `array`, whose fields include `data` and `nitems`."""
        return self.target.make_array(array.type)(self.target, self.builder, array.value)

    def load_array(self, array: Operand[AnyArray]) -> IrValue:
        """Load all of the fixed-size `array` as one vector."""
        return self.load_elements(self.get_data_pointer(array), I64(0), array.type.nitems)

    def cast_scalar(self, scalar: Operand[object], numba_type: NumbaType) -> IrValue:
        """Convert `scalar` to `numba_type`."""
        return self.target.cast(self.builder, scalar.value, scalar.type, numba_type)

    def load_elements(self, pointer: IrValue, offset: IrValue, lane_count: int) -> IrValue:
        """Load `pointer[offset : offset + lane_count]` as a vector. It need not be aligned."""
        pointer_type = ir.VectorType(pointer.type.pointee, lane_count).as_pointer()
        start = self.builder.bitcast(self.builder.gep(pointer, [offset]), pointer_type)
        return self.builder.load(start, align=1)

    def store_elements(self, vector: IrValue, pointer: IrValue, offset: IrValue) -> None:
        """Store `vector` starting at `pointer[offset]`. It need not be aligned."""
        start = self.builder.bitcast(self.builder.gep(pointer, [offset]), vector.type.as_pointer())
        self.builder.store(vector, start, align=1)

    def broadcast_scalar(self, scalar: IrValue, lane_count: int) -> IrValue:
        """Return a vector with `scalar` in each of `lane_count` lanes."""
        zeros = ir.VectorType(scalar.type, lane_count)(None)
        vector = self.builder.insert_element(zeros, scalar, I32(0))
        return self.builder.shuffle_vector(vector, vector, ir.VectorType(I32, lane_count)(None))

    def call_llvm_intrinsic(
        self, name: str, return_type: IrType, *arguments: IrValue, flags: Sequence[str] = ()
    ) -> IrValue:
        """Call `llvm.<name>` on `arguments`, with the fast-math `flags`."""
        function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
        module = self.builder.module
        function = cgutils.get_or_insert_function(module, function_type, f"llvm.{name}")
        return self.builder.call(function, arguments, fastmath=flags)

    def reduce_sum(self, vector: IrValue) -> IrValue:
        """Return the sum of the float32 lanes of `vector`, added in any order."""
        name = f"vector.reduce.fadd.v{vector.type.count}f32"
        return self.call_llvm_intrinsic(name, F32, F32(0), vector, flags=FAST_MATH_FLAGS)

    def hide_from_optimizer(self, value: IrValue) -> IrValue:
        """Return the i32 or i64 `value` in a register, with its origin unknown to LLVM."""
        identity = ir.InlineAsm(ir.FunctionType(value.type, [value.type]), "", "=r,0")
        return self.builder.call(identity, [value], attrs=("readnone", "nounwind"))

    def slice_vector(self, vector: IrValue, start: int, lane_count: int) -> IrValue:
        """Return `lane_count` lanes of `vector` from `start`, with zeros beyond its end."""
        lanes = [min(lane, vector.type.count) for lane in range(start, start + lane_count)]
        shuffle_mask = ir.VectorType(I32, lane_count)(lanes)
        return self.builder.shuffle_vector(vector, vector.type(None), shuffle_mask)

    def pack_bits(self, flags: IrValue, bits_type: IrType) -> IrValue:
        """Return an integer of `bits_type` with one bit for each lane of the i1 vector `flags`.

        The bits are hidden, or LLVM would move later operations on them back to i1 vectors, which
        AVX2 builds one byte at a time.
        """
        builder, bits = self.builder, bits_type(0)
        for start in range(0, flags.type.count, I64.width):
            lane_count = min(1 << (flags.type.count - start - 1).bit_length(), I64.width)
            word_flags = self.slice_vector(flags, start, lane_count)
            word = self.resize_to_i64(builder.bitcast(word_flags, ir.IntType(lane_count)))
            word = builder.zext(self.hide_from_optimizer(word), bits_type)
            bits = builder.or_(bits, builder.shl(word, bits_type(start)))
        return bits

    @contextmanager
    def loop_over_set_bits(self, bits: IrValue) -> Iterator[IrValue]:
        """Emit a loop over the set bits of the i64 `bits`, lowest first, and yield the index."""
        builder, remaining_pointer = self.builder, cgutils.alloca_once_value(self.builder, bits)
        body, end = builder.append_basic_block("bit"), builder.append_basic_block("bit.end")
        builder.cbranch(cgutils.is_not_null(builder, bits), body, end)
        builder.position_at_end(body)
        remaining = builder.load(remaining_pointer)
        yield builder.cttz(remaining, I1(1))
        # LLVM would unroll a loop whose length it can compute, and so add mispredicted branches.
        remaining = self.hide_from_optimizer(
            builder.and_(remaining, builder.sub(remaining, I64(1)))
        )
        builder.store(remaining, remaining_pointer)
        builder.cbranch(cgutils.is_not_null(builder, remaining), body, end)
        builder.position_at_end(end)

    def resize_to_i64(self, value: IrValue) -> IrValue:
        """Truncate or zero-extend the integer `value` to 64 bits."""
        resize = self.builder.trunc if value.type.width > I64.width else self.builder.zext
        return resize(value, I64)


class _IntrinsicDecorator[Result](Protocol):
    """Maps an emitter's `Operand[T]` parameters to the `T` parameters that mypy checks in kernels.

    A `TypeVarTuple` cannot be mapped over, so there is one overload per arity.
    """

    @overload
    def __call__(self, emit: Callable[[CodegenContext], IrValue], /) -> Callable[[], Result]: ...
    @overload
    def __call__[A](
        self, emit: Callable[[CodegenContext, Operand[A]], IrValue], /
    ) -> Callable[[A], Result]: ...
    @overload
    def __call__[A, B](
        self, emit: Callable[[CodegenContext, Operand[A], Operand[B]], IrValue], /
    ) -> Callable[[A, B], Result]: ...
    @overload
    def __call__[A, B, C](
        self, emit: Callable[[CodegenContext, Operand[A], Operand[B], Operand[C]], IrValue], /
    ) -> Callable[[A, B, C], Result]: ...
    @overload
    def __call__[A, B, C, D](
        self,
        emit: Callable[[CodegenContext, Operand[A], Operand[B], Operand[C], Operand[D]], IrValue],
        /,
    ) -> Callable[[A, B, C, D], Result]: ...
    @overload
    def __call__[A, B, C, D, E](
        self,
        emit: Callable[
            [CodegenContext, Operand[A], Operand[B], Operand[C], Operand[D], Operand[E]], IrValue
        ],
        /,
    ) -> Callable[[A, B, C, D, E], Result]: ...


def define_intrinsic[Result](return_type: ReturnType[Result]) -> _IntrinsicDecorator[Result]:
    """Return a decorator that turns an IR emitter into an intrinsic with `return_type`.

    The emitter receives a `CodegenContext`, then one `Operand` per argument. Kernels call the
    intrinsic with the positional arguments alone.
    """

    def decorate(emit: Callable[..., IrValue]) -> object:
        def lower_call(
            target: TargetContext,
            builder: IrBuilder,
            signature: NumbaSignature,
            values: Sequence[IrValue],
        ) -> IrValue:
            arguments = cgutils.unpack_tuple(builder, values[0])
            operands = map(Operand[object], signature.args[0], arguments, strict=True)
            return emit(CodegenContext(target, builder), *operands)

        @wraps(emit, assigned=("__name__", "__qualname__", "__doc__"))
        def type_call(_typing_context: object, *types: NumbaType) -> tuple[NumbaSignature, object]:
            result_type = return_type.resolve(*types)
            return result_type(numba.types.StarArgTuple.from_types(types)), lower_call

        del type_call.__wrapped__  # Otherwise numba would use the signature of `emit`.
        return intrinsic(type_call)

    return cast(_IntrinsicDecorator[Result], decorate)


def define_operator[Left, Right](
    operators: Sequence[Callable[..., object]],
    left_class: type,
    right_class: type,
    emit: Callable[[CodegenContext, Operand[Left], Operand[Right]], IrValue],
) -> None:
    """Implement the binary `operators` with `emit`, for numba types of the two given classes.

    The result has the type of the left operand.
    """

    def infer_result_type(left: NumbaType, right: NumbaType) -> NumbaType | None:
        return left if isinstance(left, left_class) and isinstance(right, right_class) else None

    def lower_call(
        target: TargetContext,
        builder: IrBuilder,
        signature: NumbaSignature,
        values: Sequence[IrValue],
    ) -> IrValue:
        (left_type, right_type), (left, right) = signature.args, values
        context = CodegenContext(target, builder)
        return emit(context, Operand(left_type, left), Operand(right_type, right))

    for binary_operator in operators:
        type_callable(binary_operator)(lambda _: infer_result_type)
        lower_builtin(binary_operator, left_class, right_class)(lower_call)


def define_constant_array(build_array: Callable[[], Ints]) -> Callable[[], Any]:
    """Return an intrinsic that evaluates to `build_array()`, as a read-only 1-D uint32 array.

    `build_array` runs only at compile time, so a table that is slow to build is loaded from the
    disk cache along with its kernel.
    """
    array_type = numba.types.Array(numba.uint32, 1, "C", readonly=True)

    def embed_array(context: CodegenContext) -> IrValue:
        array = build_array().astype("u4")
        return context.target.make_constant_array(context.builder, array_type, array)

    return define_intrinsic(ReturnType[Ints](lambda: array_type))(embed_array)
