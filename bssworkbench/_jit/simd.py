"""A SIMD vector type for kernels: sixteen numbers that plain scalar code treats as one.

Frequency-domain methods do the same small-matrix algebra in every bin. With one bin in each element, all
of it is vectorised, matrix factorisations included. LLVM maps a vector onto whatever registers the
processor has. Vectors mix with ordinary real numbers in +, -, * and /.

In numpy, an array of real vectors is float32 (..., VECTOR_SIZE), and of complex ones (..., 2, VECTOR_SIZE).
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_jitable,
    register_model,
    type_callable,
)

VECTOR_SIZE = 16

VectorArray = Any  # an array whose elements are vectors, which only kernels can hold

# Marks a function that takes or returns vectors. It is compiled into the kernels that call it.
subroutine = register_jitable(error_model="numpy")

_FLOATS = ir.VectorType(ir.FloatType(), VECTOR_SIZE)
_INTEGERS = ir.VectorType(ir.IntType(32), VECTOR_SIZE)
_SCALARS = (types.Float, types.Integer)


class _Vector(types.Type):
    """Held as an array of one LLVM vector (real) or two (real and imaginary parts)."""

    def __init__(self, n_parts: int) -> None:
        self.n_parts = n_parts
        super().__init__(f"Vector{n_parts}")

    def unify(self, context: Any, other: Any) -> Any:
        return self if self.can_convert_from(context, other) else None

    def can_convert_from(self, context: Any, other: Any) -> Any:
        from numba.core.typeconv import Conversion

        return Conversion.safe if isinstance(other, _SCALARS) or other == _REAL else None


_REAL, _COMPLEX = _Vector(1), _Vector(2)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.ArrayType(_FLOATS, kind.n_parts))


def _constant(value: float, kind: Any = _FLOATS) -> Any:
    return ir.Constant(kind, [value] * VECTOR_SIZE)


def _parts(context: Any, builder: Any, kind: Any, value: Any) -> list[Any]:
    if isinstance(kind, _Vector):
        return cgutils.unpack_tuple(builder, value, kind.n_parts)
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_constant(0.0), scalar, ir.IntType(32)(0))
    return [builder.shuffle_vector(first, first, _constant(0, _INTEGERS))]


def _padded(parts: list[Any], n_parts: int) -> list[Any]:
    return [*parts, _constant(0.0)][:n_parts]


def _cast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return cgutils.pack_array(builder, _padded(_parts(context, builder, source, value), target.n_parts))


for _source in (*_SCALARS, _Vector):
    lower_cast(_source, _Vector)(_cast)


def _define(function: Any, result_of: Callable[..., Any], emit: Callable[..., Any], *kinds: Any) -> None:
    """Give `function` a meaning in kernels: `emit(builder, parts, ...)` yields the parts of its result."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_parts(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        result = emit(builder, *operands)
        return cgutils.pack_array(builder, result) if isinstance(result, list) else result

    type_callable(function)(lambda context: result_of)
    for signature in kinds:
        lower_builtin(function, *signature)(lower)


def _wider(a: Any, b: Any) -> Any:
    if all(isinstance(kind, (_Vector, *_SCALARS)) for kind in (a, b)):
        return next((kind for kind in (_COMPLEX, _REAL) if kind in (a, b)), None)
    return None


def _binary(emit: Callable[..., Any], *functions: Any) -> None:
    mixed = [pair for scalar in _SCALARS for pair in ((_Vector, scalar), (scalar, _Vector))]
    for function in functions:
        _define(function, _wider, emit, (_Vector, _Vector), *mixed)


def _part_by_part(instruction: str) -> Callable[..., Any]:
    def emit(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
        n = max(len(a), len(b))
        return list(map(getattr(builder, instruction), _padded(a, n), _padded(b, n)))

    return emit


def _multiply(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    products = [builder.fmul(p, q) for p in a for q in b]
    if len(products) < 4:
        return products
    return [builder.fsub(products[0], products[3]), builder.fadd(products[1], products[2])]


def _divide(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    (divisor,) = b  # real only
    return [builder.fdiv(part, divisor) for part in a]


def _maximum(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    return [builder.select(builder.fcmp_ordered("<", *a, *b), *b, *a)]


def _where_positive(builder: Any, test: list[Any], a: list[Any], b: list[Any]) -> list[Any]:
    positive = builder.fcmp_ordered(">", *test, _constant(0.0))
    return [builder.select(positive, *pair) for pair in zip(a, b, strict=True)]


def _in_kernels(name: str) -> Callable[..., Any]:
    def function(*operands: Any) -> Any:
        raise TypeError(f"{name} works on vectors, which exist only in kernels")

    function.__name__ = function.__qualname__ = name
    return function


def _unary(name: str, accepts: _Vector, returns: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    function = _in_kernels(name)
    _define(function, lambda a: returns if a == accepts else None, emit, (_Vector,))
    return function


def _call(builder: Any, name: str, returns: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(returns, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{VECTOR_SIZE}f32")
    return builder.call(function, operands, fastmath=("reassoc",))


def _log(builder: Any, a: list[Any]) -> list[Any]:
    """With a = m 2^e and m near 1, log a = e log 2 + 2 atanh((m - 1) / (m + 1))."""
    bits, mantissa_bits = builder.bitcast(*a, _INTEGERS), _constant(23, _INTEGERS)
    e = builder.ashr(builder.sub(bits, _constant(0x3F3504F3, _INTEGERS)), mantissa_bits)  # 1 / sqrt(2)
    m = builder.bitcast(builder.sub(bits, builder.shl(e, mantissa_bits)), _FLOATS)
    z = builder.fdiv(builder.fsub(m, _constant(1.0)), builder.fadd(m, _constant(1.0)))
    series = _constant(2 / 7)
    for term in (2 / 5, 2 / 3, 2.0):
        series = builder.fadd(builder.fmul(series, builder.fmul(z, z)), _constant(term))
    octaves = builder.fmul(builder.sitofp(e, _FLOATS), _constant(0.6931471805599453))
    return [builder.fadd(octaves, builder.fmul(series, z))]


maximum, where_positive = _in_kernels("maximum"), _in_kernels("where_positive")
_define(where_positive, lambda test, a, b: a if a == b else None, _where_positive, (_Vector,) * 3)
_binary(_maximum, maximum)
_binary(_part_by_part("fadd"), operator.add, operator.iadd)
_binary(_part_by_part("fsub"), operator.sub, operator.isub)
_binary(_multiply, operator.mul, operator.imul)
_binary(_divide, operator.truediv, operator.itruediv)

conj = _unary("conj", _COMPLEX, _COMPLEX, lambda b, z: [z[0], b.fneg(z[1])])
real = _unary("real", _COMPLEX, _REAL, lambda b, z: z[:1])
abs2 = _unary("abs2", _COMPLEX, _REAL, lambda b, z: [b.fadd(b.fmul(z[0], z[0]), b.fmul(z[1], z[1]))])
sqrt = _unary("sqrt", _REAL, _REAL, lambda b, a: [_call(b, "sqrt", _FLOATS, *a)])
log = _unary("log", _REAL, _REAL, _log)
total = _unary(  # the sum of the sixteen numbers
    "total",
    _REAL,
    types.float32,
    lambda b, a: _call(b, "vector.reduce.fadd", ir.FloatType(), ir.FloatType()(0.0), *a),
)


def _array(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any], owner: Any) -> Any:
    array = context.make_array(kind)(context, builder)
    strides = [context.get_constant(types.intp, 4 * VECTOR_SIZE * kind.dtype.n_parts)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=owner
    )
    return array._getvalue()


def _viewer(vector: _Vector) -> Any:
    def view(typing: Any, array: Any) -> Any:
        if array.dtype != types.float32 or array.layout != "C":
            return None
        kind = types.Array(vector, array.ndim - vector.n_parts, "C", aligned=False)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            source = context.make_array(array)(context, builder, values[0])
            shape = cgutils.unpack_tuple(builder, source.shape)[: kind.ndim]
            context.nrt.incref(builder, array, values[0])
            return _array(context, builder, kind, source.data, shape, source.meminfo)

        return kind(array), emit

    return intrinsic(view)


def _allocator(vector: _Vector, zeroed: bool) -> Any:
    def allocate(typing: Any, shape: Any) -> Any:
        kind = types.Array(vector, len(shape), "C", aligned=False)

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            lengths = cgutils.unpack_tuple(builder, values[0])
            size = context.get_constant(types.intp, 4 * VECTOR_SIZE * vector.n_parts)
            for length in lengths:
                size = builder.mul(size, length)
            owner = context.nrt.meminfo_alloc_aligned(builder, size, 4 * VECTOR_SIZE)
            data = context.nrt.meminfo_data(builder, owner)
            if zeroed:
                cgutils.memset(builder, data, size, 0)
            return _array(context, builder, kind, data, lengths, owner)

        return kind(types.UniTuple(types.intp, len(shape))), emit

    return intrinsic(allocate)


as_real, as_complex = _viewer(_REAL), _viewer(_COMPLEX)  # a numpy array, seen as an array of vectors
# A new array of vectors, given its shape.
real_zeros, real_empty = _allocator(_REAL, zeroed=True), _allocator(_REAL, zeroed=False)
complex_empty = _allocator(_COMPLEX, zeroed=False)


@intrinsic
def borrowed(typing: Any, values: Any) -> Any:
    """A tuple whose arrays no longer count references, which is slow. The caller must keep them alive."""

    def borrow(context: Any, builder: Any, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.BaseTuple):
            items = zip(kind.types, cgutils.unpack_tuple(builder, value), strict=True)
            return context.make_tuple(builder, kind, [borrow(context, builder, *item) for item in items])
        if isinstance(kind, types.Array):
            array = context.make_array(kind)(context, builder, value)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        return value

    return values(values), lambda context, builder, _, operands: borrow(context, builder, values, *operands)


@subroutine
def totals(vectors: VectorArray) -> np.ndarray:
    """The plain array that holds the `total` of each element."""
    result = np.empty(vectors.size, np.float32)
    flat = vectors.reshape(vectors.size)
    for i in range(len(flat)):
        result[i] = total(flat[i])
    return result.reshape(vectors.shape)


@subroutine
def swap_where_positive(test: Any, a: VectorArray, b: VectorArray) -> None:
    """Exchange two rows in the bins where `test` is positive."""
    for i in range(len(a)):
        a[i], b[i] = where_positive(test, b[i], a[i]), where_positive(test, a[i], b[i])


@subroutine
def mean(row: VectorArray) -> Any:
    result = 0.0
    for t in range(len(row)):
        result += row[t]
    return result / len(row)
