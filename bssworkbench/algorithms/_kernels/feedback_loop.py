"""Runs Torkkola's feedback networks, sample by sample. A network is two kernels:

`output(gains, weights, x, u, t, scratch)` finds the outputs for sample x[t], and
`update(gains, weights, x, u, t, i, phi, steps)` adapts output i, whose score is phi.
With M past outputs remembered, u[i, M + t] is u_i(t). scratch has shape (n, n).
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting, step_size_setting
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.level import normalise_setting, silence_gate_setting
from bssworkbench.algorithms.scores import Score, ScoreName, alpha_setting, phi, score_setting, switch_shape
from bssworkbench.algorithms.update_signal import UpdateSignal, calibrate
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel


def network_step_setting(default: float) -> Any:
    return step_size_setting(default, "How far each sample moves the weights.", low=1e-8, high=0.1)


class NetworkParameters(Settings):
    step_size: float = network_step_setting(2e-5)
    passes: float = passes_setting(2)
    score: ScoreName = score_setting("laplacian")
    alpha: float | None = alpha_setting()
    adapt_gains: bool = setting(
        False,
        "Adapt the direct gains too, as the report does. They separate nothing, and make the rest noisier.",
        live=True,
        advanced=True,
    )
    normalise: bool = normalise_setting()
    silence_gate: bool = silence_gate_setting()


@dataclass
class NetworkState:
    gains: ndarray  # (outputs,) w_ii
    past: ndarray  # [output, sample]: the latest outputs, oldest first
    signal: UpdateSignal
    score: Score
    weights: ndarray  # of the cross paths, laid out as each network needs


P = TypeVar("P", bound=NetworkParameters)


class Network(OnlineAlgorithm[P]):
    state: NetworkState

    def __init__(self, p: P, problem: Problem, kernels: tuple, memory: int, weights: ndarray) -> None:
        super().__init__(p, problem)
        n, (signal, score, _) = problem.n_sources, calibrate(p, problem)
        self._loop = _loop(*kernels)
        self.state = NetworkState(np.ones(n), np.zeros((n, memory)), signal, score, weights)

    def process(self, block: ndarray, adapt: bool = True) -> ndarray:
        p, s, memory = self.parameters, self.state, self.state.past.shape[1]
        x, adapting = s.signal.process(block, adapt, p.silence_gate)
        u = np.empty((len(s.past), memory + len(x)))
        u[:, :memory] = s.past
        self._loop(s.gains, s.weights, s.signal.gain * x, u, adapting, s.score, self._steps())
        s.past[:] = u[:, len(x) :]
        return u[:, memory:].T * (1 / s.signal.gain)

    def demixer(self) -> FeedbackDemixer:
        return FeedbackDemixer(self.state.gains.copy(), self._cross())

    def tracks(self) -> dict[str, float]:
        gains = self.state.gains if self.parameters.adapt_gains else ()
        return {f"gain: w{i}{i}": float(gain) for i, gain in enumerate(gains, 1)}

    @abstractmethod
    def _steps(self) -> tuple:
        """The last argument of the network's `update`."""

    @abstractmethod
    def _cross(self) -> ndarray:
        """A copy of the cross filters, [output, other output, lag]."""


@cache
def _loop(output: Callable, update: Callable) -> Callable:
    @kernel
    def loop(
        gains: ndarray, weights: ndarray, x: ndarray, u: ndarray,
        adapting: ndarray, score: Score, steps: tuple,
    ) -> None:  # fmt: skip
        n, memory = len(gains), u.shape[1] - len(x)
        scratch = np.empty((n, n))
        for t in range(len(x)):
            output(gains, weights, x, u, t, scratch)
            for i in range(n if adapting[t] else 0):
                if score.extended:
                    switch_shape(score, i, u[i, memory + t])
                update(gains, weights, x, u, t, i, phi(score.shapes[i], score.alpha, u[i, memory + t]), steps)

    return loop
