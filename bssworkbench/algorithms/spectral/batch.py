"""What the batch frequency-domain algorithms have in common."""

from typing import TypeVar

from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.algorithms.spectral.observation import Observation

P = TypeVar("P", bound=Framing)


class SpectralAlgorithm(BatchAlgorithm[P]):
    """Learns `state.w` from an observation: the problem's own, unless it is given one to share."""

    def __init__(self, parameters: P, problem: Problem, observation: Observation | None = None) -> None:
        super().__init__(parameters, problem)
        self.observation = observation or Observation(
            problem.x, parameters.stft(problem.sample_rate, len(problem.x))
        )

    def demixer(self) -> Demixer:
        return self.observation.demixer(self.state.w, self.problem.n_sources)

    def result(self) -> Demixer:
        return self.demixer()
