"""What Torkkola's two feedback networks share: the direct gains, the past outputs and the safeguards."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.level import SilenceGate, common_rms, normalise_setting, silence_gate_setting
from bssworkbench.algorithms.scores import Score, ScoreFields, ScoreName, alpha_setting, score_setting
from bssworkbench.base.settings import Settings, setting


def step_size_setting(default: float) -> Any:
    help = "How far each sample moves the weights."
    return setting(
        default, help, low=1e-8, high=0.1, label="Step size μ", log=True, live=True, role="step_size"
    )


class NetworkParameters(Settings):
    step_size: float = step_size_setting(2e-5)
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
    gains: np.ndarray  # (outputs,) w_ii
    past: np.ndarray  # [output, sample]: the latest outputs, oldest first
    score: Score
    gate: SilenceGate
    weights: np.ndarray  # of the cross paths, laid out as each network needs


P = TypeVar("P", bound=NetworkParameters)


class Network(OnlineAlgorithm[P]):
    state: NetworkState

    def __init__(self, parameters: P, problem: Problem, memory: int, weights: np.ndarray) -> None:
        super().__init__(parameters, problem)
        n, rate, rms = problem.n_sources, problem.sample_rate, common_rms(problem.x)
        self._level = rms if parameters.normalise else 1.0
        score = Score.start(parameters.score, parameters.alpha, (rms / self._level) ** 2, n, rate)
        self.state = NetworkState(
            np.ones(n), np.zeros((n, memory)), score, SilenceGate.start(rms, rate), weights
        )

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        state, memory = self.state, self.state.past.shape[1]
        adapting = state.gate.adapting(block, adapt, self.parameters.silence_gate)
        u = np.empty((len(state.past), memory + len(block)))
        u[:, :memory] = state.past
        self._run(np.divide(block, self._level, dtype=float, order="C"), u, adapting, state.score.fields)
        state.past[:] = u[:, len(block) :]
        return np.multiply(u[:, memory:], self._level).T

    def demixer(self) -> FeedbackDemixer:
        return FeedbackDemixer(self.state.gains.copy(), self._cross())

    def tracks(self) -> dict[str, float]:
        gains = self.state.gains if self.parameters.adapt_gains else ()
        return {f"gain: w{i}{i}": float(gain) for i, gain in enumerate(gains, 1)}

    @abstractmethod
    def _run(self, x: np.ndarray, u: np.ndarray, adapting: np.ndarray, score: ScoreFields) -> None:
        """Fill in u[output, memory + t] from x[t, microphone], adapting at the samples that say so."""

    @abstractmethod
    def _cross(self) -> np.ndarray:
        """A copy of the cross filters, [output, other output, lag]."""
