"""Runs a user's rule at every sample, on a matrix or on a matrix of FIR filters.

Here a rule is `call(w, x, y, p)`, which returns the next w. For a matrix, x and y = W x are one sample. For
filters w[output, microphone, tap], x[j, k] and y[i, k] are those of k samples ago. p holds real parameters.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from bssworkbench._jit import user_code
from bssworkbench.algorithms.base import (
    Algorithm,
    OnlineAlgorithm,
    Problem,
    passes_setting,
    step_size_setting,
)
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import SilenceGate, common_rms, silence_gate_setting
from bssworkbench.algorithms.own.compiling import agree, compiled_once
from bssworkbench.algorithms.own.function import UserFunction
from bssworkbench.algorithms.own.mistakes import interruptible, reported
from bssworkbench.algorithms.own.weights import Start, first_weights, start_setting, taps_setting
from bssworkbench.algorithms.scores import tanh
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import inline_kernel, kernel

_LOUDEST = 100.0  # the outputs' mean square at one sample, beyond which the change in W shrinks in proportion
_TRIAL_CALLS = 8
_MOST_LINES = 3_000_000  # of Python, in one call for one sample
_PYTHON_BLOCK = 256  # samples between chances to cancel


class Parameters(Settings):
    passes: float = passes_setting(2)
    start: Start = start_setting()
    silence_gate: bool = silence_gate_setting()
    limit_step: bool = setting(
        True,
        "Shrink the change in W at a sample whose outputs are over ten times the input's RMS, as when a "
        "talker resumes after a pause in which their gain has climbed.",
        live=True,
        advanced=True,
    )


class FirParameters(Parameters):
    taps: int = taps_setting()


class ScoreParameters(Parameters):
    step_size: float = step_size_setting(1e-4, "How far each sample moves the weights.", low=1e-8, high=1.0)


@dataclass
class State:
    w: ndarray  # for input at unit RMS
    x: ndarray
    y: ndarray
    gate: SilenceGate


@inline_kernel
def _apply_matrix(
    w: ndarray, x: ndarray, y: ndarray, block: ndarray, gain: float, out: ndarray, t: int
) -> float:
    """Set x, y and out[t] from block[t], and return the outputs' mean square."""
    power = 0.0
    for i in range(len(w)):
        total = 0.0
        for j in range(len(w)):
            total += w[i, j] * (gain * block[t, j])
        x[i], y[i], out[t, i] = gain * block[t, i], total, total
        power += total * total
    return power / len(w)


@inline_kernel
def _apply_filters(
    w: ndarray, x: ndarray, y: ndarray, block: ndarray, gain: float, out: ndarray, t: int
) -> float:
    (n, _, taps), power = w.shape, 0.0
    for i in range(n):
        for k in range(taps - 1, 0, -1):
            x[i, k], y[i, k] = x[i, k - 1], y[i, k - 1]
        x[i, 0] = gain * block[t, i]
    for i in range(n):
        total = 0.0
        for j in range(n):
            for k in range(taps):
                total += w[i, j, k] * x[j, k]
        y[i, 0] = out[t, i] = total
        power += total * total
    return power / n


def _loop(apply: Callable, update: Callable) -> Callable:
    """The loop over samples, to be compiled or not. `update` overwrites w."""

    def loop(
        w: ndarray,
        x: ndarray,
        y: ndarray,
        p: ndarray,
        levels: tuple[float, float],
        block: ndarray,
        adapting: ndarray,
        out: ndarray,
    ) -> None:
        gain, loudest = levels
        weights, before = w.reshape(w.size), np.empty(w.size)
        for t in range(len(block)):
            power = apply(w, x, y, block, gain, out, t)
            if adapting[t]:
                for k in range(w.size if power > loudest else 0):
                    before[k] = weights[k]
                update(w, x, y, p)
                for k in range(w.size if power > loudest else 0):
                    weights[k] = before[k] + loudest / power * (weights[k] - before[k])

    return loop


def _overwriting(call: Callable) -> Callable:
    def update(w: ndarray, x: ndarray, y: ndarray, p: ndarray) -> None:
        new = call(w, x, y, p)
        if new.shape != w.shape:
            raise ValueError
        target, source = w.reshape(w.size), new.ravel()
        for k in range(w.size):
            target[k] = source[k]

    return kernel(update)


def _read_only(array: ndarray) -> ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class SampleRule(OnlineAlgorithm[Any]):
    state: State

    def __init__(self, function: UserFunction, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._function, self._source = function, ""
        rms = common_rms(problem.x)
        self._gain, w = 1 / rms, first_weights(parameters, problem, rms)
        self._apply = _apply_matrix if w.ndim == 2 else _apply_filters
        x, y = np.zeros(w.shape[1:]), np.zeros(w.shape[1:])
        self.state = State(w, x, y, SilenceGate.start(rms, problem.sample_rate))
        self._prepare()

    def _rule(self) -> Callable:
        return self._function.bound(self.parameters, "w, x, y, p")

    def _prepare(self) -> None:
        """Try the rule, and compile it. This is repeated if a parameter changes that is not a float."""
        if (source := self._function.call_source(self.parameters)) != self._source:
            self._call = self._rule()
            self._compiled, self._note = compiled_once(self._call, self.state.w.shape, self._compile)
            self._source = source

    def _checked_update(self, w: ndarray, x: ndarray, y: ndarray, p: ndarray) -> None:
        w[...] = self._function.next_weights(self._call, w, _read_only(x), _read_only(y), p)

    def _trials(self) -> list[tuple[tuple[ndarray, ...], ndarray]]:
        """Some ordinary arguments, and what the rule makes of them. Most mistakes show here."""
        random, shape = np.random.default_rng(0), self.state.w.shape
        identity = first_weights(self.parameters.changed(start="identity"), self.problem, 1.0)
        trials: list[tuple[tuple[ndarray, ...], ndarray]] = []
        for _ in range(_TRIAL_CALLS):
            w = identity + random.normal(0, 0.1 / shape[-1], shape)
            x, y = random.laplace(0, 0.7, (2, *shape[1:]))
            arguments = w, x, w @ x if w.ndim == 2 else y, self._function.reals(self.parameters)
            new = w.copy()
            with interruptible(self._function.filename, _MOST_LINES):
                self._checked_update(new, *arguments[1:])
            trials.append((arguments, new))
        if all(np.linalg.norm(new) < 0.3 * np.linalg.norm(arguments[0]) for arguments, new in trials):
            raise self._function.mistake("this seems to be the change in w; return w plus the change", True)
        return trials

    def _compile(self) -> Callable:
        trials = self._trials()
        example = trials[0][0]

        def is_faithful(update: Callable) -> bool:
            for (w, *rest), expected in trials:
                new = w.copy()
                try:
                    update(new, *rest)
                except Exception:  # such as numba's, for a result that is a list
                    return False
                if not agree(new, expected, w):
                    return False
            return True

        shapes = {name: array.shape for name, array in zip("wxyp", example, strict=True)}
        update = user_code.unrolled(self._call, shapes, tanh)
        if not (update and is_faithful(update.py_func)):
            update = _overwriting(user_code.jitted(self._call, *example))
            if not is_faithful(update):
                raise user_code.NotCompiled("it does not give the same array when compiled")
        loop = kernel(_loop(self._apply, update))
        signal = np.zeros((0, len(example[0])))
        loop(*example, (1.0, 1.0), signal, np.zeros(0, bool), signal)
        return loop

    def process(self, block: ndarray, adapt: bool = True) -> ndarray:
        self._prepare()
        s, block = self.state, np.require(block, float, ["C", "W"])
        adapting = s.gate.adapting(block, adapt, self.parameters.silence_gate)
        out, p = np.empty_like(block), self._function.reals(self.parameters)
        levels = self._gain, _LOUDEST if self.parameters.limit_step else np.inf
        if self._compiled:
            w, x, y = s.w.copy(), s.x.copy(), s.y.copy()
            with suppress(Exception):  # then Python repeats the block, to find the line at fault
                self._compiled(w, x, y, p, levels, block, adapting, out)
                if np.isfinite(w).all():
                    s.w, s.x, s.y = w, x, y
                    return out
        loop = _loop(self._apply, self._checked_update)
        for start in range(0, len(block), _PYTHON_BLOCK):
            check_cancelled()
            part = slice(start, start + _PYTHON_BLOCK)
            if not np.isfinite(s.w).all():
                out[start:] = np.nan
                break
            loop(s.w, s.x, s.y, p, levels, block[part], adapting[part], out[part])
        return out

    def take_over(self, previous: Algorithm[Any]) -> None:
        if isinstance(previous, SampleRule) and previous.state.w.shape == self.state.w.shape:
            old = previous.state
            self.state = State(old.w.copy(), old.x.copy(), old.y.copy(), SilenceGate(**vars(old.gate)))
            self._gain = previous._gain

    def demixer(self) -> FirDemixer:
        return FirDemixer(np.atleast_3d(self._gain * self.state.w))

    def explanation(self) -> str:
        return self._note


class ScoreRule(SampleRule):
    """The natural gradient, W ← W + μ (I − g(y) yᵀ) W, with the user's g."""

    def _rule(self) -> Callable:
        function = self._function
        score, step_size = function.bound(self.parameters, "y, p"), function.place_of("step_size")
        # Books differ on the sign, and only the one that follows y is stable.
        grid, p = np.linspace(-2.9, 3, 24), function.reals(self.parameters)
        with (
            reported(function.filename),
            interruptible(function.filename, _MOST_LINES),
            np.errstate(all="ignore"),
        ):
            values = [function.numbers(score(y, p), "the score of y") for y in grid]
        if values[0].ndim:
            raise function.mistake(
                f"the function returns shape {values[0].shape} for the single number y", True
            )
        sign = -1.0 if grid @ np.nan_to_num(values) < 0 else 1.0

        def natural_gradient(w: ndarray, x: ndarray, y: ndarray, p: ndarray) -> ndarray:
            g = np.array([sign * score(y[i], p) for i in range(len(y))])
            return w + p[step_size] * (w - np.outer(g, y @ w))

        return natural_gradient
