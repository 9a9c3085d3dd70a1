"""A user's function: its parameters, how it is called, and the checks on what it returns."""

import dis
import inspect
import math
import numbers
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, Literal

import numpy as np
from pydantic import create_model
from pydantic.fields import FieldInfo

from bssworkbench.algorithms.own.mistakes import CodeError, located, reported
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting

_STEP_SIZES = ("step_size", "mu", "eta", "learning_rate", "lr")
# The keys beside the parameters in an experiment's [algorithm], and the arguments of `separate`.
_RESERVED = "name version algorithm sample_rate n_sources microphone dereverberate preprocessing"
_SLIDER_SPAN = 100  # a slider goes this factor below and above the default
_LARGE = 1e3  # weights beyond this, for input at unit RMS, are on their way to overflowing


class UserFunction:
    """A function whose first arguments are the `inputs`, and whose others are parameters or `extras`.

    `base` has the parameters of the loop around it. `given` has the keywords of its decorator.
    """

    def __init__(
        self,
        function: Any,
        inputs: tuple[str, ...],
        extras: tuple[str, ...],
        base: type[Settings],
        given: Mapping[str, Any],
        live: bool = True,
    ) -> None:
        function = getattr(function, "py_func", function)  # it may have been given to numba already
        if not isinstance(function, FunctionType):
            raise InputError(
                f"the decorator belongs above a function, written with def, not {function!r:.40}"
            )
        self.function, self.inputs = function, inputs
        self.filename = inspect.unwrap(function).__code__.co_filename
        arguments = [*inspect.signature(function).parameters.values()]
        self._takes_any = any(each.kind is each.VAR_KEYWORD for each in arguments)
        arguments = [each for each in arguments if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        self._arguments = arguments[len(inputs) :]
        if len(arguments) < len(inputs) or {each.name for each in arguments[: len(inputs)]} & set(given):
            raise self.mistake(f"its first arguments should be {', '.join(inputs)}, before any parameters")
        names = [each.name for each in self._arguments]
        if inputs == ("w", "x") and [each.name for each in arguments[:2]] == ["x", "w"]:
            raise self.mistake("its first arguments should be w, x, in that order")
        self.extras = tuple(name for name in names if name in extras and name not in given)
        own = [each for each in self._arguments if each.name not in self.extras]
        defaults = {each.name: each.default for each in own if _is_setting(each.default)} | dict(given)
        for each in own:
            if each.default is each.empty and each.name not in {*defaults, *base.model_fields}:
                raise self.mistake(
                    f"'{each.name}' has no value; give it one in the decorator, such as {each.name}=0.01"
                )
        for name in defaults:
            if not (name in names or name in base.model_fields or self._takes_any):
                raise self.mistake(f"the decorator gives '{name}', but the function has no such argument")
        self._keywords = [name for name in given if name not in (*names, *base.model_fields)]
        try:
            self.parameters = _settings(base, defaults, live)
        except InputError as error:
            raise self.mistake(str(error)) from None
        # Real numbers are passed in an array, so that a slider needs no compiling.
        self._reals = [each.name for each in self.parameters.declarations() if each.kind is float]

    def mistake(self, cause: str, at_return: bool = False) -> CodeError:
        """An error at the function's first line, or at its last return."""
        code = inspect.unwrap(self.function).__code__
        lines = [step.positions.lineno for step in dis.get_instructions(code) if "RETURN" in step.opname]  # type: ignore[union-attr]
        line = max(filter(None, lines), default=None) if at_return else code.co_firstlineno
        return CodeError(cause, self.filename, line)

    def reals(self, parameters: Settings) -> np.ndarray:
        """The array `p` for the function that `bound` gives."""
        return np.array([getattr(parameters, name) for name in self._reals], float)

    def place_of(self, name: str) -> int:
        """Of a real parameter, in `p`."""
        return self._reals.index(name)

    def call_source(self, parameters: Settings) -> str:
        """The call, as Python. Real parameters come from `p`, and the others are written out."""

        def value(name: str) -> str:
            if name in self.extras:
                return name
            chosen = getattr(parameters, name)
            return f"p[{self.place_of(name)}]" if isinstance(chosen, float) else repr(chosen)

        passed = [each.name for each in self._arguments if each.name in (*self.extras, *dict(parameters))]
        keywords = [f"{name}={value(name)}" for name in passed + self._keywords]
        return f"function({', '.join([*self.inputs, *keywords])})"

    def bound(self, parameters: Settings, arguments: str) -> Callable[..., Any]:
        """A function of the `arguments`, such as "w, x, p", that calls the user's. numba can compile it."""
        names = {"__name__": __name__, "function": self.function}
        exec(f"def call({arguments}): return {self.call_source(parameters)}", names)
        return names["call"]  # type: ignore[return-value]

    def numbers(self, result: Any, what: str, kinds: str = "biuf") -> np.ndarray:
        """What the function returned, as an array."""
        if result is None:
            raise self.mistake(f"the function returns nothing; it should end with return and {what}", True)
        if isinstance(result, tuple):
            raise self.mistake(f"the function returns {len(result)} things; return only {what}", True)
        with reported(self.filename):
            array = np.asarray(result)
        if array.dtype.kind not in kinds:
            found = "complex numbers" if array.dtype.kind == "c" else f"a {type(result).__name__}"
            raise self.mistake(f"the function returns {found}; it should return {what}", True)
        return array

    def next_weights(self, call: Callable[..., Any], w: np.ndarray, *rest: Any) -> np.ndarray:
        """One checked call of a rule, in Python. It gives NaN if the rule has diverged."""
        with reported(self.filename), np.errstate(all="ignore"):
            try:
                result = call(w.copy(), *rest)
            except (np.linalg.LinAlgError, OverflowError):
                if np.abs(w).max() < _LARGE:
                    raise
                return np.full_like(w, np.nan)
        new = self.numbers(result, "the next w", "biufc" if w.dtype.kind == "c" else "biuf")
        if new.shape != w.shape:
            hint = "; return the next w, not the outputs, and write y yᵀ as np.outer(y, y)" * (new.ndim < 2)
            raise self.mistake(
                f"the function returns shape {new.shape}, but w has shape {w.shape}{hint}", True
            )
        if not np.isfinite(new).all() and np.abs(w).max() < _LARGE:
            self._find_nan(call, w.copy(), *rest)
        return new

    def _find_nan(self, call: Callable[..., Any], *arguments: Any) -> None:
        """Raise an error at the line that made a NaN or an infinity, unless that was by overflowing."""
        try:
            with np.errstate(all="raise", under="ignore"):
                call(*arguments)
        except FloatingPointError as error:
            if "overflow" in str(error):
                return
            advice = "look for a division by 0, or the root or logarithm of a negative number"
            cause = f"this gives NaN or infinity ({error}); {advice}"
            raise located(error, self.filename, cause) from None
        raise self.mistake("the function returns NaN or infinity", True)


def _is_setting(default: Any) -> bool:
    return isinstance(default, numbers.Real | FieldInfo)


def _settings(base: type[Settings], defaults: Mapping[str, Any], live: bool) -> type[Settings]:
    """The loop's parameters after the function's own. A default for one of the loop's replaces its own."""
    fields: dict[str, Any] = {}
    step = next((name for name in _STEP_SIZES if name in defaults and name not in base.model_fields), None)
    for name, value in defaults.items():
        if name in _RESERVED.split() or name.startswith(("_", "model_")) or hasattr(Settings, name):
            raise InputError(f"a parameter cannot be called '{name}', which has another use; rename it")
        if name not in base.model_fields:
            fields[name] = _field(name, value, name == step, live)
    checked = base.parse({name: value for name, value in defaults.items() if name in base.model_fields})
    for name, field in base.model_fields.items():
        fields[name] = (field.annotation, _with_default(field, getattr(checked, name)))
    declared = create_model("Parameters", __base__=Settings, **fields)
    declared.parse({name: field.default for name, field in declared.model_fields.items()})
    return declared


def _with_default(field: FieldInfo, default: Any) -> Any:
    extra: Any = field.json_schema_extra
    return setting(default, field.description or "", label=field.title, **extra)


def _field(name: str, value: Any, is_step: bool, live: bool) -> tuple[Any, Any]:
    """The type and declaration of a parameter, from what the user gave as its default."""
    help = "A parameter of your own function."
    if isinstance(value, FieldInfo) and _is_setting(value.default):
        return type(value.default), value
    if isinstance(value, bool):
        return bool, setting(value, help, live=live)
    values = list(value) if isinstance(value, list | tuple) else [value]
    if values and all(isinstance(each, str) for each in values):
        return Literal[tuple(values)], setting(values[0], help, live=live)
    if len(values) not in (1, 3) or not all(isinstance(v, numbers.Real) and math.isfinite(v) for v in values):
        raise InputError(
            f"{name}: should be a number, (default, low, high), a bool or a list of words, not {value!r:.40}"
        )
    kind = int if all(isinstance(each, numbers.Integral) for each in values) and not is_step else float
    default, *bounds = map(kind, values)
    low, high = bounds or _slider_range(default, is_step)
    if not low < high:
        raise InputError(f"{name}: should be (default, low, high), with low below high, not {value!r}")
    field = setting(
        default,
        help,
        low=low,
        high=high,
        label="Step size μ" if name == "step_size" else name,
        log=low > 0 and high >= 50 * low,
        linear=low <= 0 or high < 50 * low,
        live=live and name != "seed",
        role="step_size" if is_step else None,
    )
    if not bounds:
        field.metadata.clear()  # the range is only a guess, for the slider: any number may be typed
    return kind, field


def _slider_range(default: float, is_step: bool) -> tuple[float, float]:
    if isinstance(default, int):
        return min(0, 4 * default), max(10, 4 * default)
    if default <= 0:
        return (4 * default, -4 * default) if default else (0, 1)
    if 0.5 <= default < 1 and not is_step:  # such as a forgetting factor
        return 0, 1
    return float(f"{default / _SLIDER_SPAN:.3g}"), float(f"{default * _SLIDER_SPAN:.3g}")
