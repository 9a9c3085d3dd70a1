"""What the batch frequency-domain algorithms have in common."""

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import TypeVar

import numpy as np

from bssworkbench.algorithms.base import BatchAlgorithm, Problem, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.spectral.dominance import mend_ranges
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.base.settings import setting

P = TypeVar("P", bound=Framing)


class Coupled(Framing):
    """The parameters of an algorithm whose source model ties all bins together."""

    iterations: int = iterations_setting(50)
    mend_order: bool = setting(
        True,
        "The model can settle with the sources swapped over a whole range of frequencies. This looks for "
        "such ranges once the bins are separate, and swaps them back.",
        label="Mend swapped bands",
        advanced=True,
    )


@dataclass
class State:
    w: np.ndarray  # see Observation
    _: KW_ONLY
    iteration: int = 0
    misfit: float = 0.0  # of the outputs to the source model, as a mean over frequency and time
    log_det: float = 0.0  # the mean over frequency of log |det W|², counted from the start


class SpectralAlgorithm(BatchAlgorithm[P]):
    """Learns `state.w` from an observation: the problem's own, unless it is given one to share."""

    mend_before: tuple[int, ...] = ()  # the iterations at which to look for swapped bands

    def __init__(
        self,
        parameters: P,
        problem: Problem,
        observation: Observation | None = None,
        w: np.ndarray | None = None,
    ) -> None:
        super().__init__(parameters, problem)
        self.observation = observation or Observation(
            problem.x, parameters.stft(problem.sample_rate, len(problem.x))
        )
        self.state = self._start(self.observation.initial(problem.n_sources) if w is None else w)
        self._sweep(adapt=False)

    @abstractmethod
    def _start(self, w: np.ndarray) -> State: ...

    @abstractmethod
    def _sweep(self, adapt: bool) -> None:
        """Update W if `adapt`, then fit the source model to the outputs."""

    def step(self) -> None:
        state = self.state
        state.iteration += 1
        due = state.iteration in self.mend_before and dict(self.parameters)["mend_order"]
        if due and self._mend():
            self._sweep(adapt=False)
        self._sweep(adapt=True)

    def _mend(self) -> bool:
        """Put the sources back in order across frequency. True if W changed."""
        return mend_ranges(self.observation, self.state.w, self.problem.n_sources)

    def tracks(self) -> dict[str, float]:
        return {"cost": self.state.misfit - self.state.log_det}

    def demixer(self) -> Demixer:
        return self.observation.demixer(self.state.w, self.problem.n_sources)

    def result(self) -> Demixer:
        return self.demixer()
