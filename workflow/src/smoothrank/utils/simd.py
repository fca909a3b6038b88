"""Numba intrinsics for SIMD vectors of one cache line, for kernels that loop over short rows.

An auto-vectorized loop over 16 numbers spends longer in its prologue and epilogue than in its
body. On a processor with narrower registers, LLVM splits these vectors to fit.

The intrinsics can be called only from compiled code, without their `_typing_context` argument.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_jitable, register_model

from smoothrank.utils.arrays import Array, compile_with_numba

CACHE_LINE_BYTES = 64
# Untyped, because type checkers cannot know that callers omit `_typing_context`.
_untyped_intrinsic: Callable[..., Any] = intrinsic


class _VectorType(types.Type):
    """Numba type of a float32 or float64 vector that fills one cache line."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        element_type = ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
        self.llvm_type = ir.VectorType(element_type, 8 * CACHE_LINE_BYTES // dtype.bitwidth)
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    """Data model that represents a `_VectorType` as its LLVM vector."""

    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


def _build_vector_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of the vector at array[i, j], where `arguments` starts with array, i, j."""
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    i, j = (context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (1, 2))
    pointer_type = _VectorType(array_type.dtype).llvm_type.as_pointer()
    if array_type.ndim == 2:
        item_pointer = cgutils.get_item_pointer(context, builder, array_type, array, [i, j])
        return builder.bitcast(item_pointer, pointer_type)
    rows_per_panel = builder.extract_value(array.shape, 1)
    vector_index = builder.add(builder.mul(i, rows_per_panel), j)
    return builder.gep(builder.bitcast(array.data, pointer_type), [vector_index])


def _build_broadcast(builder: Any, llvm_type: Any, scalar: Any) -> Any:
    """Emit a vector of `llvm_type` with `scalar` in every lane."""
    vector = builder.insert_element(llvm_type(None), scalar, ir.IntType(32)(0))
    zero_mask = ir.VectorType(ir.IntType(32), llvm_type.count)(None)
    return builder.shuffle_vector(vector, vector, zero_mask)


@_untyped_intrinsic
def load_vector(_typing_context: Any, array: Any, i: Any, j: Any) -> Any:
    """Load the vector that starts at array[i, j], without bounds checks.

    `array` is a C-contiguous matrix, or a three-dimensional array from `allocate_panels`.
    """

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _build_vector_pointer(context, builder, signature, arguments)
        return builder.load(pointer, align=4, typ=signature.return_type.llvm_type)

    return _VectorType(array.dtype)(array, i, j), codegen


@_untyped_intrinsic
def store_vector(_typing_context: Any, array: Any, i: Any, j: Any, vector: Any) -> Any:
    """Store `vector` at the address that `load_vector(array, i, j)` reads."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _build_vector_pointer(context, builder, signature, arguments)
        builder.store(arguments[3], pointer, align=4)

    return types.void(array, i, j, vector), codegen


@_untyped_intrinsic
def fill_vector(_typing_context: Any, scalar: Any) -> Any:
    """Broadcast `scalar` to every lane of a vector."""
    vector_type = _VectorType(scalar)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _build_broadcast(builder, vector_type.llvm_type, arguments[0])

    return vector_type(scalar), codegen


@_untyped_intrinsic
def multiply_add(_typing_context: Any, multiplier: Any, multiplicand: Any, addend: Any) -> Any:
    """Compute `multiplier * multiplicand + addend` by lane, fused if the processor supports it."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[0], arguments[1], flags=["contract"])
        return builder.fadd(product, arguments[2], flags=["contract"])

    return addend(multiplier, multiplicand, addend), codegen


@_untyped_intrinsic
def multiply_vectors(_typing_context: Any, multiplier: Any, multiplicand: Any) -> Any:
    """Compute `multiplier * multiplicand` by lane."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fmul(*arguments, flags=["contract"])

    return multiplier(multiplier, multiplicand), codegen


@_untyped_intrinsic
def combine_vectors(
    _typing_context: Any, array: Any, i: Any, j: Any, stride: Any, weights: Any, row: Any
) -> Any:
    """Compute v₀ + Σ weights[row, d] · v_d over d ≥ 1.

    The vector v_d starts at array[i, j + d · stride]. Both arrays are C-contiguous matrices of one
    dtype, and all indices are non-negative.
    """
    vector_type = _VectorType(array.dtype)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_type = vector_type.llvm_type
        step, index = (
            context.cast(builder, arguments[k], signature.args[k], types.intp) for k in (3, 5)
        )
        matrix = context.make_array(weights)(context, builder, arguments[4])
        first = _build_vector_pointer(context, builder, signature, arguments)
        first_item = builder.bitcast(first, llvm_type.element.as_pointer())
        total = cgutils.alloca_once_value(builder, builder.load(first, align=4, typ=llvm_type))
        with cgutils.for_range(
            builder, builder.extract_value(matrix.shape, 1), step.type(1)
        ) as loop:
            item = builder.gep(first_item, [builder.mul(loop.index, step)])
            vector = builder.load(builder.bitcast(item, first.type), align=4, typ=llvm_type)
            weight = cgutils.get_item_pointer(
                context, builder, weights, matrix, [index, loop.index]
            )
            factor = _build_broadcast(builder, llvm_type, builder.load(weight))
            product = builder.fmul(factor, vector, flags=["contract"])
            builder.store(builder.fadd(product, builder.load(total), flags=["contract"]), total)
        return builder.load(total)

    return vector_type(array, i, j, stride, weights, row), codegen


def _build_row_pointers(
    context: Any, builder: Any, signature: Any, arguments: Any, n_columns: int
) -> list[Any]:
    """Emit the addresses of matrix[i, :n_columns], where `arguments` starts with matrix, i."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    i = context.cast(builder, arguments[1], signature.args[1], types.intp)
    first = cgutils.get_item_pointer(context, builder, signature.args[0], matrix, [i, i.type(0)])
    return [builder.gep(first, [i.type(column)]) for column in range(n_columns)]


@_untyped_intrinsic(prefer_literal=True)
def load_row(_typing_context: Any, matrix: Any, i: Any, n_columns: Any) -> Any:
    """Load matrix[i, :n_columns] as a tuple. It compiles much faster than indexing each item.

    The items of a row of `matrix` are adjacent, `i` is non-negative, and `n_columns` is a constant.
    """
    if not isinstance(n_columns, types.IntegerLiteral):
        return None
    row_type = types.UniTuple(matrix.dtype, n_columns.literal_value)

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointers = _build_row_pointers(context, builder, signature, arguments, len(row_type))
        return context.make_tuple(builder, row_type, list(map(builder.load, pointers)))

    return row_type(matrix, i, n_columns), codegen


@_untyped_intrinsic
def store_row(_typing_context: Any, matrix: Any, i: Any, row: Any) -> Any:
    """Store the tuple `row` where `load_row` reads it, converted to the dtype of `matrix`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointers = _build_row_pointers(context, builder, signature, arguments, len(row))
        items = cgutils.unpack_tuple(builder, arguments[2])
        for pointer, item, item_type in zip(pointers, items, row, strict=True):
            builder.store(context.cast(builder, item, item_type, matrix.dtype), pointer)

    return types.void(matrix, i, row), codegen


@_untyped_intrinsic
def clear_array(_typing_context: Any, array: Any) -> Any:
    """Set a contiguous array to 0. A slice assignment takes far longer to compile."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        view = context.make_array(array)(context, builder, arguments[0])
        cgutils.memset(builder, view.data, builder.mul(view.nitems, view.itemsize), 0)

    return types.void(array), codegen


@_untyped_intrinsic
def sum_lanes(_typing_context: Any, vector: Any) -> Any:
    """Sum the lanes of `vector` by pairwise reduction."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = arguments[0]
        n_lanes = vector.llvm_type.count
        while n_lanes := n_lanes // 2:
            mask_type = ir.VectorType(ir.IntType(32), n_lanes)
            low_mask = mask_type(list(range(n_lanes)))
            high_mask = mask_type(list(range(n_lanes, 2 * n_lanes)))
            low_half = builder.shuffle_vector(lanes, lanes, low_mask)
            high_half = builder.shuffle_vector(lanes, lanes, high_mask)
            lanes = builder.fadd(low_half, high_half)
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return vector.dtype(vector), codegen


@register_jitable
def allocate_aligned_zeros(n_rows: int, like: Array) -> Array:
    """Return a zero matrix of `n_rows` rows, each aligned to a cache line.

    It has the dtype of the matrix `like`, and its column count rounded up to whole vectors. Both
    Python and `compile_with_numba` kernels may call this.
    """
    n_lanes = CACHE_LINE_BYTES // like.itemsize
    width = (like.shape[1] + n_lanes - 1) // n_lanes * n_lanes
    buffer = np.zeros(n_rows * width + n_lanes, like.dtype)
    offset = -np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES // like.itemsize
    return buffer[offset : offset + n_rows * width].reshape(n_rows, width)


def copy_aligned(matrix: Array) -> Array:
    """Return an aligned copy of `matrix`, with its rows zero-padded to whole vectors."""
    aligned = allocate_aligned_zeros(len(matrix), matrix)
    aligned[:, : matrix.shape[1]] = matrix
    return aligned


@compile_with_numba
def allocate_panels(n_panels: int, n_rows: int, like: Array) -> Array:
    """Return aligned zeros of shape (n_panels, n_rows, n_lanes), with the dtype of `like`."""
    vectors = allocate_aligned_zeros(n_panels * n_rows, np.empty((0, 1), like.dtype))
    return vectors.reshape(n_panels, n_rows, vectors.shape[1])
