"""Running a matrix method on data that is not sound: in any units, and with fewer signals than channels.

The method sees z = R x, where R scales the channels and keeps their strongest principal components. Its
demixing matrix W for z is then W R for x.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.base import Algorithm, BatchAlgorithm, Method, OnlineAlgorithm, Problem
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.whitening import mean_and_covariance, principal_axes, whitening_matrix

_ONLINE_RATE = 16_000  # online rules follow the level over seconds of speech, which must span many samples
_OTHER_UNIT = 100  # a ratio between channels' levels above which each is scaled by its own


def on_data(method: Method, parameters: Settings, problem: Problem) -> "ReducedOnline | ReducedBatch":
    """Like `Method.start`."""
    if problem.is_pictures and not method.takes_data:
        raise InputError(
            "this algorithm is for sound in a room, and these are pictures; choose auto or a matrix method "
            "such as natural-gradient or fastica"
        )
    if not method.takes_data:
        raise InputError(
            "this algorithm is for sound in a room, and this is other data; choose auto or a matrix method "
            "such as picard, or set the recording's content to sound"
        )
    require_memory(2 * problem.x.nbytes, "separating this recording")
    whiten = method.online and not problem.is_pictures  # those are watched from the mixtures on
    reduction = _reduction(mean_and_covariance(problem.x)[1], problem.n_sources, whiten)
    rate = max(problem.sample_rate, _ONLINE_RATE) if method.online else problem.sample_rate
    inner = method.start(
        parameters, replace(problem, x=problem.x @ reduction.T, sample_rate=rate, microphone=0)
    )
    return (ReducedOnline if isinstance(inner, OnlineAlgorithm) else ReducedBatch)(inner, problem, reduction)


def _reduction(covariance: np.ndarray, n_components: int, whiten: bool) -> np.ndarray:
    """R, as (components, channels). Online rules need white input to learn from so few samples."""
    levels = np.sqrt(covariance.diagonal().clip(0))
    live = levels[levels > 0]
    alike = live.max() < _OTHER_UNIT * live.min()
    levels = np.where((levels > 0) & (not alike), levels, live.mean())
    scaled = covariance / np.outer(levels, levels)
    if whiten:
        return whitening_matrix(scaled, n_components) / levels
    return (
        principal_axes(scaled, n_components)[1] / levels
        if n_components < len(levels)
        else np.diag(1 / levels)
    )


class Reduced(Algorithm[Any]):
    """An algorithm for z, as one for x."""

    def __init__(self, inner: Any, problem: Problem, reduction: np.ndarray) -> None:
        self.inner, self.reduction = inner, reduction
        self.latency, self.samples_per_update = inner.latency, inner.samples_per_update
        super().__init__(inner.parameters, problem)

    @property
    def parameters(self) -> Any:
        return self.inner.parameters

    @parameters.setter
    def parameters(self, parameters: Any) -> None:
        self.inner.parameters = parameters

    @property
    def state(self) -> Any:
        return self.inner.state

    @state.setter
    def state(self, state: Any) -> None:
        self.inner.state = state

    @property
    def converged(self) -> bool:
        return self.inner.converged

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.inner.demixer().filters().taps[..., 0] @ self.reduction)

    def result(self) -> FirDemixer:
        return self.demixer()  # the run projects it back, with the channels' covariance

    def tracks(self) -> dict[str, float]:
        return self.inner.tracks()

    def take_over(self, previous: Any) -> None:
        self.inner.take_over(previous.inner)

    def explanation(self) -> str:
        return self.inner.explanation()


class ReducedOnline(Reduced, OnlineAlgorithm[Any]):
    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        # Unlike BLAS, einsum rounds alike however the samples are cut into blocks.
        return self.inner.process(np.einsum("tm,nm->tn", block, self.reduction), adapt)


class ReducedBatch(Reduced, BatchAlgorithm[Any]):
    @property
    def n_steps(self) -> int:
        return self.inner.n_steps

    def step(self) -> None:
        self.inner.step()
