"""Compiling a function that a user wrote as plain numpy, or saying why it has to stay in Python."""

import builtins
import dis
import math
import re
import warnings
from collections.abc import Callable, Iterator
from numbers import Number
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaWarning
from numba.extending import is_jitted

from bssworkbench._jit import tracing
from bssworkbench._jit.cache import INLINED, cached_njit, is_library, is_own_function

# Advice such as that `@` is faster on contiguous arrays is about our layout, which users cannot change.
warnings.filterwarnings("ignore", category=NumbaWarning, message=r"(?s).*faster on contiguous arrays")
_CONSTANTS = (ModuleType, Number, str, np.ndarray, np.generic, np.ufunc, type(None))
_BARE_MODULE = {
    "__name__": __name__,
    "__builtins__": builtins,
}  # a name that the disk cache can always import


class NotCompiled(Exception):
    """The message is the reason, and completes the sentence "It runs in Python, because ..."."""


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def has_loop(function: Any) -> bool:
    """Whether a function, or one of the user's that it calls, has a for or while loop."""
    reached: dict[Any, Any] = {}
    _rebound(function, lambda value: value, reached)
    return any("JUMP_BACKWARD" in step.opname for each in reached for step in _instructions(each.__code__))


def _rebound(value: Any, convert: Callable[[Any], Any], copies: dict[Any, Any]) -> Any:
    """`convert(value)`. A user's function is first copied, with all that it names converted likewise."""
    value = value.py_func if is_jitted(value) else value
    if not is_own_function(value):
        return convert(value)
    if value not in copies:
        names: dict[str, Any] = dict(_BARE_MODULE)
        cells = tuple(CellType() for _ in value.__closure__ or ())
        copy = FunctionType(value.__code__, names, value.__name__, value.__defaults__, cells)
        copy.__kwdefaults__ = value.__kwdefaults__
        copies[value] = convert(copy)
        used = {step.argval for step in _instructions(value.__code__) if step.opname == "LOAD_GLOBAL"}
        for name in used & value.__globals__.keys():
            names[name] = _rebound(value.__globals__[name], convert, copies)
        for cell, original in zip(cells, value.__closure__ or (), strict=True):
            cell.cell_contents = _rebound(original.cell_contents, convert, copies)
    return copies[value]


def _require_no_memory(value: Any) -> Any:
    """Compiled code takes globals as constants, so it cannot remember anything, or see an object change."""
    if is_own_function(value):
        for step in _instructions(value.__code__):
            closed_over = step.opname == "STORE_DEREF" and step.argval in value.__code__.co_freevars
            if closed_over or step.opname == "STORE_GLOBAL":
                raise NotCompiled(f"it assigns to '{step.argval}', which is outside the function")
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval == "random":
                raise NotCompiled("it draws random numbers")
    elif isinstance(value, tuple):
        for each in value:
            _require_no_memory(each)
    elif not isinstance(value, _CONSTANTS) and not (
        callable(value) and is_library(getattr(value, "__module__", None) or "")
    ):
        raise NotCompiled(f"it uses a {type(value).__name__} from outside the function")
    return value


def _choose(condition: float, if_true: float, if_false: float) -> float:
    return if_true if condition else if_false


def unrolled(function: Any, shapes: dict[str, tuple[int, ...]], tanh: Any) -> Any:
    """An inline kernel, for arrays of these shapes alone, that overwrites the first with the result.

    None if the function cannot be traced. `tanh` is the kernel that stands for numpy's.
    """
    _rebound(function, _require_no_memory, {})
    traced = _rebound(function, tracing.stand_in, {})
    try:
        source = tracing.unrolled(traced, shapes)
        if source != tracing.unrolled(traced, shapes):
            raise NotCompiled("it does not give the same result twice")
    except NotCompiled:
        raise
    except Exception:  # any at all, since the code was written for numbers
        return None
    names = {**_BARE_MODULE, "np": np, "inf": math.inf, "nan": math.nan, "tanh": tanh}
    names["choose"] = cached_njit(_choose, **INLINED)
    exec(source, names)
    return cached_njit(names["update"], **INLINED, fastmath={"contract", "arcp", "nsz"}, error_model="numpy")


def jitted(function: Any, *example: Any) -> Any:
    """The function as numba compiles it, with indices checked, for arguments like the example's."""

    def convert(value: Any) -> Any:
        if is_own_function(value):
            return cached_njit(value, nogil=True, boundscheck=True, error_model="numpy")
        return value

    _rebound(function, _require_no_memory, {})
    compiled = _rebound(function, convert, {})
    try:
        compiled.compile(tuple(map(numba.typeof, example)))
    except Exception as error:  # numba raises many kinds
        raise NotCompiled(f"numba cannot compile {_culprit(str(error))}") from None
    return compiled


def _culprit(complaint: str) -> str:
    """The line that numba's long message points at. Its first arrow is in the innermost function."""
    lines = re.findall(r'File "(.*)", line (\d+):', complaint)
    own = [line for file, line in lines if "site-packages" not in file and not file.startswith("<")]
    return f"line {own[0]}" if own else "it"
