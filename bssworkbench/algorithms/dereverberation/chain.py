"""WPE before any other algorithm, which then sees only the dereverberated microphones."""

from dataclasses import replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.base import Algorithm, BatchAlgorithm, Method, OnlineAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.dereverberation import wpe
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings

_USUAL_STEPS = 30  # expected of a separator that plans its own steps, until it has started


def after_wpe(
    method: Method, parameters: Settings, problem: Problem, online: bool
) -> OnlineAlgorithm[Any] | BatchAlgorithm[Any]:
    """Like `method.start`, with WPE first."""
    if online and problem.n_microphones == 1:
        raise InputError("one channel has nothing to separate; to dereverberate it, choose auto or wpe")
    method.check(problem)
    return (OnlineChain if online else BatchChain)(parameters, problem, method)


class _Chain(Algorithm[Settings]):
    """`method` and `parameters` are those of the separator, which starts once WPE has finished."""

    def __init__(self, parameters: Settings, problem: Problem, method: Method) -> None:
        super().__init__(parameters, problem)
        self._wpe, self._method = wpe.Wpe(wpe.Parameters(), problem), method
        self._separator: Any = None

    @property
    def state(self) -> tuple[wpe.State, Any]:
        return self._wpe.state, self._separator and self._separator.state

    @state.setter
    def state(self, both: tuple[wpe.State, Any]) -> None:
        self._wpe.state, self._separator = both[0], None if both[1] is None else self._separator
        if both[1] is not None:
            self._started().state = both[1]

    def _started(self) -> Any:
        if self._separator is None:
            x = self._wpe.state.dereverberator.apply(self.problem.x)
            self._separator = self._method.start(self.parameters, replace(self.problem, x=x))
        self._separator.parameters = self.parameters
        return self._separator

    def demixer(self) -> Demixer:
        first = self._wpe.demixer()
        return replace(first, demixer=self._separator.demixer()) if self._separator else first

    def result(self) -> Demixer:
        first = self._wpe.demixer()
        return replace(first, demixer=self._separator.result()) if self._separator else first

    @property
    def converged(self) -> bool:
        return (self._separator or self._wpe).converged

    def tracks(self) -> dict[str, float]:
        return self._wpe.tracks() | (self._separator.tracks() if self._separator else {})

    def explanation(self) -> str:
        return f"{self._wpe.explanation()} {self._separator.explanation() if self._separator else ''}".strip()


class BatchChain(_Chain, BatchAlgorithm[Settings]):
    """Its first steps are WPE's iterations. The rest are the separator's, unless there is one microphone."""

    def __init__(self, parameters: Settings, problem: Problem, method: Method) -> None:
        super().__init__(parameters, problem, method)
        self._n_first = self._wpe.n_steps
        if self._wpe.converged and problem.n_microphones > 1:
            self._n_first = 0
            self._started()

    @property
    def n_steps(self) -> int:
        if self._separator:
            return self._n_first + self._started().n_steps
        return self._n_first + (self.problem.n_microphones > 1) * self.parameters.by_role(
            "iterations", _USUAL_STEPS
        )

    def step(self) -> None:
        if self._wpe.state.iteration < self._n_first:
            self._wpe.step()
        else:
            self._started().step()


class OnlineChain(_Chain, OnlineAlgorithm[Settings]):
    """WPE learns from the whole signal at once. `process` takes blocks of the dereverberated `signal`."""

    def __init__(self, parameters: Settings, problem: Problem, method: Method) -> None:
        super().__init__(parameters, problem, method)
        for _ in range(0 if self._wpe.converged else self._wpe.n_steps):
            self._wpe.step()
        separator = self._started()
        self.signal = separator.problem.x
        self.latency, self.samples_per_update = separator.latency, separator.samples_per_update

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        return self._started().process(block, adapt)
