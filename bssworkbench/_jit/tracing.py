"""Turning numpy code on small arrays into plain arithmetic on single numbers, which numba compiles well.

On a 2 × 2 matrix, numba spends a microsecond on allocating temporaries and calling BLAS, for ten nanoseconds
of arithmetic. So the function is called once with arrays of symbols in place of numbers. Each operation on a
symbol writes a line, such as `v7 = v3 * v5`, and the lines are the new function. Where the code branches on
a symbol, it is called again for each way.

Most rules multiply W by a matrix c I + Σ a bᵀ. That takes n² operations, not n³, as c W + Σ a (bᵀ W).
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

MOST_LINES = 2_500  # compiling takes about a millisecond a line
_MOST_BRANCHES = 12  # one after another

# By the name of a ufunc. Truth values are the numbers 0 and 1.
_EXPRESSIONS = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "power": "{} ** {}",
    "negative": "-{}",
    "positive": "{}",
    "conjugate": "{}",
    "square": "{0} * {0}",
    "reciprocal": "1.0 / {}",
    "absolute": "abs({})",
    "sign": "1.0 * ({0} > 0) - 1.0 * ({0} < 0)",
    "tanh": "tanh({})",
    "greater": "1.0 * ({} > {})",
    "greater_equal": "1.0 * ({} >= {})",
    "less": "1.0 * ({} < {})",
    "less_equal": "1.0 * ({} <= {})",
    "equal": "1.0 * ({} == {})",
    "not_equal": "1.0 * ({} != {})",
    "bitwise_and": "{} * {}",
    "bitwise_or": "max({}, {})",
    "invert": "1.0 - {}",
    "where": "choose({}, {}, {})",
}
_FUNCTIONS = "sqrt cbrt exp expm1 log log1p log2 log10 sin cos tan sinh cosh arctan arcsinh fabs floor ceil"
_EXPRESSIONS |= {name: f"np.{name}({{}})" for name in _FUNCTIONS.split()}
_EXPRESSIONS |= {name: f"np.{name}({{}}, {{}})" for name in ("maximum", "minimum", "hypot", "copysign")}


class Untraceable(Exception):
    """The code needs a real number where it has a symbol, or would come to too many lines."""


class _Branch(BaseException):
    """Stops a call at a condition that has no answer yet."""


class _Trace:
    """The lines of one call, in which the first conditions have the given `answers`."""

    def __init__(self, answers: Sequence[bool], most_lines: int) -> None:
        self.lines: list[str] = []
        self._symbols: dict[str, _Symbol] = {}  # by expression, so that none is computed twice
        self._answers, self._most_lines = list(answers), most_lines
        self._answered: dict[str, bool] = {}

    def symbol(self, expression: str) -> "_Symbol":
        if expression not in self._symbols:
            if len(self.lines) >= self._most_lines:
                raise Untraceable
            self._symbols[expression] = _Symbol(self, f"v{len(self.lines)}")
            self.lines.append(f"v{len(self.lines)} = {expression}")
        return self._symbols[expression]

    def array(self, name: str, shape: tuple[int, ...]) -> "_Array":
        symbols = [self.symbol(f"{name}{list(index)}") for index in np.ndindex(shape)]
        return _traced(np.array(symbols, object).reshape(shape))

    def answer(self, condition: str) -> bool:
        if condition not in self._answered:
            if not self._answers:
                raise _Branch(condition)
            self._answered[condition] = self._answers.pop(0)
        return self._answered[condition]


class _Symbolic:
    """Passes numpy's operations on to the single symbols."""

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any
    ) -> Any:
        arrays = [np.asarray(each, object) for each in inputs]
        left = _low_rank(inputs[0]) if ufunc is np.matmul and arrays[1].ndim == 2 else None
        if left and len(left.pairs) < len(arrays[0]) - 1:
            right = _traced(arrays[1])
            result = sum((np.outer(a, b @ right) for a, b in left.pairs), left.diagonal * right)
        elif ufunc.signature:  # a matrix product, which numpy builds from * and +
            result = ufunc(*arrays, **options)
        elif ufunc.__name__ == "clip":
            result = np.minimum(np.maximum(inputs[0], inputs[1]), inputs[2])
        else:
            each = np.frompyfunc(partial(_operate, ufunc), ufunc.nin, 1, identity=None)
            result = getattr(each, method)(*arrays, **options)
        if out and not isinstance(out[0], _Symbol):
            out[0][...] = result
            return out[0]
        return _with_form(_traced(result), _combined(ufunc, inputs) if method == "__call__" else None)

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            choose = np.frompyfunc(partial(_operate, np.where), 3, 1)
            return _traced(choose(*(np.asarray(each, object) for each in arguments)))
        if function is np.linalg.inv:
            return _inverse(*arguments)
        result = _traced(function._implementation(*arguments, **options))
        if function is np.outer and len(arguments) == 2 and result.shape == result.T.shape:
            a, b = (_traced(np.array(each, object).ravel()) for each in arguments)
            return _with_form(result, _LowRank(0.0, [(a, b)]))
        return result

    def __repr__(self) -> str:
        raise Untraceable  # a call of print must happen at every sample

    __str__ = __repr__


class _Symbol(_Symbolic, NDArrayOperatorsMixin):
    """A number that is not known until the compiled function runs."""

    def __init__(self, trace: _Trace, name: str) -> None:
        self.trace, self.name = trace, name

    def __bool__(self) -> bool:
        return self.trace.answer(self.name)

    def conjugate(self) -> "_Symbol":
        return self


class _Array(_Symbolic, np.ndarray):
    """An array of symbols and numbers."""

    form: "tuple[_LowRank, list[Any]] | None" = None  # with the entries that it had then

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Any:
        if np.dtype(dtype).kind != "f":
            raise Untraceable
        return self.copy()


class _LowRank(NamedTuple):
    """The square matrix `diagonal` I + Σ a bᵀ, over the `pairs` (a, b)."""

    diagonal: Any
    pairs: list[tuple[Any, Any]]

    def times(self, factor: Any) -> "_LowRank":
        return _LowRank(factor * self.diagonal, [(factor * a, b) for a, b in self.pairs])

    def plus(self, other: "_LowRank") -> "_LowRank":
        by_b: dict[tuple[str, ...], tuple[Any, Any]] = {}
        for a, b in self.pairs + other.pairs:
            key = tuple(map(_text, b))
            by_b[key] = (by_b[key][0] + a if key in by_b else a, b)
        return _LowRank(self.diagonal + other.diagonal, list(by_b.values()))


def _with_form(array: Any, form: _LowRank | None) -> Any:
    if form:
        array.form = form, list(array.flat)
    return array


def _low_rank(array: Any) -> _LowRank | None:
    """The form of a multiple of I, or of a matrix that was made with one and has not been written to."""
    if not (isinstance(array, _Array) and array.shape == (len(array), len(array))):
        return None
    if array.form and all(map(operator.is_, array.flat, array.form[1])):
        return array.form[0]
    if any(isinstance(each, _Symbol) for each in array.flat):
        return None
    numbers = np.asarray(array, float)
    return _LowRank(array[0, 0], []) if np.array_equal(numbers, numbers[0, 0] * np.eye(len(array))) else None


def _combined(ufunc: np.ufunc, inputs: tuple[Any, ...]) -> _LowRank | None:
    """The form of a sum, difference or multiple."""
    first, last = _low_rank(inputs[0]), _low_rank(inputs[-1])
    if first and last and ufunc in (np.add, np.subtract) and inputs[0].shape == inputs[1].shape:
        return first.plus(last if ufunc is np.add else last.times(-1.0))
    if first and ufunc is np.negative:
        return first.times(-1.0)
    if first and ufunc in (np.multiply, np.divide) and isinstance(inputs[1], _Symbol | int | float):
        return first.times(inputs[1] if ufunc is np.multiply else 1 / inputs[1])
    if last and ufunc is np.multiply and isinstance(inputs[0], _Symbol | int | float):
        return last.times(inputs[0])
    return None


def _traced(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "fO":
        return np.asarray(value, object).view(_Array) if value.ndim else value.item()
    return value


def _text(value: Any) -> str:
    return value.name if isinstance(value, _Symbol) else f"({float(value)!r})"


def _operate(operation: Any, *operands: Any) -> Any:
    symbols = [each for each in operands if isinstance(each, _Symbol)]
    if not symbols:
        return float(operation(*operands))
    texts = list(map(_text, operands))
    if len(operands) == 2:  # most entries of identity and diagonal matrices need no arithmetic
        if (operation is np.add and "(0.0)" in texts) or (operation is np.multiply and "(1.0)" in texts):
            return symbols[0]
        if operation is np.subtract and texts[1] == "(0.0)":
            return symbols[0]
        if operation is np.power and texts[1] in ("(2.0)", "(3.0)", "(4.0)"):
            return math.prod([operands[0]] * int(operands[1]))
    return symbols[0].trace.symbol(_EXPRESSIONS[operation.__name__].format(*texts))


def _inverse(matrix: np.ndarray) -> np.ndarray:
    """Gauss-Jordan elimination, in which `where` swaps the rows."""
    n = len(matrix)
    rows = list(_traced(np.hstack([np.asarray(matrix), np.eye(n)])))
    for k in range(n):
        for i in range(k + 1, n):
            larger = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = np.where(larger, rows[i], rows[k]), np.where(larger, rows[k], rows[i])
        pivot = rows[k] * (1 / rows[k][k])
        rows = [pivot if i == k else row - row[k] * pivot for i, row in enumerate(rows)]
    return _traced(np.array(rows, object))[:, n:]


class _Numpy:
    """numpy, but the arrays that it makes can hold symbols."""

    def __getattr__(self, name: str) -> Any:
        found = getattr(np, name)
        if name in ("zeros", "ones", "empty", "full", "eye", "identity", "array", "asarray"):
            make = np.zeros if name == "empty" else found
            return lambda *arguments, **options: _traced(make(*arguments, **options))
        return found


def stand_in(value: Any) -> Any:
    """What a function that is being traced should see in place of one of its globals."""
    if value is math:
        module = ModuleType("math")
        names = [*_FUNCTIONS.split(), "tanh", "hypot", "copysign"]
        vars(module).update(vars(math), **{name: getattr(np, name) for name in names})
        return module
    return _Numpy() if value is np else value


def unrolled(function: Callable[..., Any], shapes: dict[str, tuple[int, ...]]) -> str:
    """The source of `update`, which overwrites its first argument with the result of `function`.

    `shapes` has the arguments' names and shapes. The source needs `np`, `inf`, `tanh` and `choose`.
    """
    first, budget = next(iter(shapes)), MOST_LINES

    def lines_after(answers: tuple[bool, ...], n_written: int) -> list[str]:
        nonlocal budget
        trace = _Trace(answers, n_written + budget)
        try:
            result, condition = function(*(trace.array(name, shape) for name, shape in shapes.items())), ""
        except _Branch as branch:
            (condition,) = branch.args
        lines = trace.lines[n_written:]
        budget -= len(lines) + 2
        if not condition:
            if np.shape(result) != shapes[first]:
                raise Untraceable
            return lines + [f"{first}{list(i)} = {_text(result[i])}" for i in np.ndindex(shapes[first])]
        if len(answers) == _MOST_BRANCHES or budget < 0:
            raise Untraceable
        for heading, answer in ((f"if {condition}:", True), ("else:", False)):
            lines += [heading, *(f"    {line}" for line in lines_after((*answers, answer), len(trace.lines)))]
        return lines

    return "\n    ".join([f"def update({', '.join(shapes)}):", *lines_after((), 0)])
