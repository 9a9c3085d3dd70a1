"""The decorators that make an algorithm of a plain function."""

import inspect
import re
from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any, Literal, TypeVar, get_args

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.own import batch as batch_rules
from bssworkbench.algorithms.own import online
from bssworkbench.algorithms.own.function import UserFunction
from bssworkbench.algorithms.own.outside import OutsideMethod
from bssworkbench.algorithms.registry import register, require_free_name
from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.settings import Settings

F = TypeVar("F", bound=Callable[..., Any])
Mixture = Literal["instantaneous", "delayed", "convolutive"]
_NATURAL_GRADIENT = r"$W \leftarrow W + \mu [I - g(y) y^T] W$"


def rule(
    name: str, /, *, batch: bool = False, per_frequency: bool = False, score: bool = False, **parameters: Any
) -> Callable[[F], F]:
    """Make an algorithm of a function ``(w, x, ...)`` that returns the next demixing matrix.

    It is called for each sample x, of shape (channels,), with the input at unit RMS. It is compiled if it
    can be, and otherwise runs in Python. Its docstring is shown as the update rule; ``$...$`` is TeX.

    Parameters
    ----------
    name : str
        The algorithm's name. Using one of your own again, as by re-running a cell, replaces it.
    batch : bool
        Call it once an iteration, with x as the whole (samples, channels) mixture.
    per_frequency : bool
        Call it once an iteration for each frequency, with a complex w, and x as (frames, channels). With
        `batch`, call it for all frequencies at once, which are then the first axis of both.
    score : bool
        The function is ``(y, ...)``, and gives the natural gradient's score for one number y.
    **parameters
        The function's other arguments. Each is a default, ``(default, low, high)``, or a list of words.
        With ``taps=L``, w is (outputs, channels, L) filters, and x[j, k] is channel j of k samples ago; an
        argument ``y`` gets the outputs likewise. ``passes``, ``iterations``, ``start`` and ``fft_size``
        set the defaults of the loop around the function.

    Returns
    -------
    callable
        A decorator, which registers the function and returns it unchanged.

    Examples
    --------
    >>> import numpy as np
    >>> import bssworkbench
    >>> @rule("gradient", batch=True, step_size=0.3)
    ... def gradient(w, x, step_size):
    ...     y = x @ w.T
    ...     return w + step_size * (np.eye(len(w)) - np.tanh(y).T @ y / len(y)) @ w
    >>> s = np.random.default_rng(0).laplace(size=(8_000, 2))
    >>> result = bssworkbench.separate(s @ [[1, 0.5], [0.6, 1]], 8_000, "gradient")
    >>> np.abs(np.corrcoef(s.T, result.sources.T)[:2, 2:]).max(axis=1).round(2)
    array([1., 1.])
    """
    _require_name(name, "rule")
    has_taps = "taps" in parameters
    if score + (batch or per_frequency) > 1 or (has_taps and (score or per_frequency)):
        raise InputError("score goes with none of batch, per_frequency and taps, nor taps with per_frequency")

    def decorate(function: F) -> F:
        build: Callable[..., Any]
        if score:
            user = UserFunction(function, ("y",), (), online.ScoreParameters, parameters)
            build = partial(online.ScoreRule, user)
        elif per_frequency:
            user = UserFunction(function, ("w", "x"), (), batch_rules.FrequencyParameters, parameters)
            build = partial(batch_rules.FrequencyRule, user, batch)
        else:
            loop: Any = batch_rules if batch else online
            base = loop.FirParameters if has_taps else loop.Parameters
            user = UserFunction(function, ("w", "x"), () if batch else ("y",), base, parameters)
            build = partial(batch_rules.BatchRule if batch else online.SampleRule, user)
        if "taps" in user.parameters.model_fields and not has_taps:
            raise user.mistake("give taps in the decorator, such as taps=32")
        about = {"mixture": "convolutive" if has_taps or per_frequency else "instantaneous"}
        _register(name, user, build, _NATURAL_GRADIENT * score, online=not (batch or per_frequency), **about)
        return function

    return decorate


def separator(name: str, /, *, mixture: Mixture = "instantaneous", **parameters: Any) -> Callable[[F], F]:
    """Make an algorithm of any function ``(x, sample_rate, ...)`` that returns the sources.

    x is a copy of the mixture, (samples, channels), at its own level. The sources are (samples, sources) or
    the transpose, in step with x, in any order and at any level. An argument ``n_sources`` gets their number.

    Parameters
    ----------
    name : str
        The algorithm's name.
    mixture : {"instantaneous", "delayed", "convolutive"}
        The kind of mixture on which `check_algorithm` tries it.
    **parameters
        The function's other arguments, as for `rule`.

    Returns
    -------
    callable
        A decorator, which registers the function and returns it unchanged.

    Examples
    --------
    >>> import numpy as np
    >>> import bssworkbench
    >>> @separator("sum-and-difference")
    ... def sum_and_difference(x, sample_rate):
    ...     return x @ [[1, 1], [1, -1]]
    >>> x = np.random.default_rng(0).laplace(size=(8_000, 2)) @ [[1, 1], [0.9, -0.9]]
    >>> bssworkbench.separate(x, 8_000, "sum-and-difference").sources.shape
    (8000, 2)
    """
    _require_name(name, "separator")
    if mixture not in get_args(Mixture):
        raise unknown("mixture", str(mixture), get_args(Mixture))

    def decorate(function: F) -> F:
        user = UserFunction(function, ("x", "sample_rate"), ("n_sources",), Settings, parameters, live=False)
        _register(name, user, partial(OutsideMethod, user), "", mixture=mixture, online=False, shape="any")
        return function

    return decorate


def _require_name(name: Any, decorator: str) -> None:
    if callable(name):
        raise InputError(f'the decorator needs a name: write @bssworkbench.{decorator}("my-{decorator}")')
    require_free_name(name)


def _register(name: str, user: UserFunction, build: Callable[..., Any], equation: str, **about: Any) -> None:
    """The docstring is the rule as it is shown, and its first line the summary, unless that is a formula."""
    words = inspect.getdoc(user.function) or ""
    # Between the formulas, which are the odd parts, a Method's rule is HTML.
    parts = re.split(r"(\$[^$\n]+\$)", f"{equation}\n{words}".strip())
    shown = "".join(part if index % 2 else escape(part) for index, part in enumerate(parts))
    summary = words.partition("\n")[0].removesuffix(".")
    method = Method(user.parameters, build, shown, "Your own code", function=user.function, **about)
    register(name, method, summary if summary and "$" not in summary else "Your own algorithm")
