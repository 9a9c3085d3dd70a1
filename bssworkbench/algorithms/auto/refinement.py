"""Long filters fitted to a source model at a short window.

A room needs filters of a second or so, but in windows that long every source sounds all the time and
little tells them apart. Here the outputs y are resynthesised and analysed again in short windows, where
they are sparse, and taken to be Gaussian with their own local power r as variance. The score ψ = y / r
goes back to the long windows. Separated outputs have G_ij = Σ ψ_i y_j* = 0 in every bin, and a Newton
step towards that, with curvature h_ij = Σ |y_j|² / r_i, moves sound from one output to another. So the
outputs always add up to microphone 1, and no scale has to be restored.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.long_windows import LongWindows
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial, interpolated
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.dsp.stft import Stft

_ITERATIONS = 3  # in one step
_FLOORS = (5e-3, 3e-4)  # of r, at the first and the last step: what is taken to be left of the others
_STEP_SIZE = 0.8
_MOMENTUM = 0.65


@dataclass
class RefinementTrial:
    """Its filters are complex64 [row, microphone, bin]."""

    n_steps: ClassVar[int] = 5

    fft_size: int
    n_sources: int
    outputs: np.ndarray  # the sources and, if microphones are spare, one more row: together, microphone 1
    spare: np.ndarray  # what the spare microphones hear besides the sources
    velocity: np.ndarray
    steps: int = 0

    @classmethod
    def starting_from(cls, trial: NarrowbandTrial, fft_size: int) -> "RefinementTrial":
        assert trial.images is not None and trial.rows is not None
        n_sources = trial.n_sources
        outputs, spare = (
            np.ascontiguousarray(interpolated(matrices, fft_size).transpose(1, 2, 0), np.complex64)
            for matrices in (trial.images, trial.rows[:, n_sources:])
        )
        if n_sources < outputs.shape[1]:
            rest = -outputs.sum(axis=0, keepdims=True)
            rest[0, 0] += 1
            outputs = np.concatenate([outputs, rest])
        return cls(fft_size, n_sources, outputs, spare, np.zeros_like(outputs))

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.fft_size // 3)

    @property
    def demixer(self) -> SpectralDemixer:
        matrices = self.outputs[: self.n_sources].transpose(2, 0, 1).copy()
        return SpectralDemixer(matrices, self.fft_size, self.stft.hop)

    def step(self, excerpt: Excerpt) -> None:
        long = excerpt.analysis(LongWindows, self.stft)
        floors = np.geomspace(*_FLOORS, self.n_steps * _ITERATIONS).reshape(self.n_steps, -1)
        spare = long.whitening(self.spare)[:, None] * self.spare
        gains = long.whitening(self.outputs)[:, None]
        for floor in floors[self.steps]:
            white = gains * self.outputs
            references = np.concatenate([white[: self.n_sources], spare])
            gradient, curvature = long.derivatives(white, references, excerpt.sample_rate, float(floor))
            own = np.arange(self.n_sources)
            curvature[own, own] += np.abs(gradient[own, own])
            gradient[own, own] = 0  # an output's colour is for the microphone to decide, not the model
            moves = _newton_moves(gradient * gains, curvature * gains**2)
            self.velocity *= _MOMENTUM
            self.velocity -= _STEP_SIZE * np.einsum("ijf,jmf->imf", moves, references)
            self.outputs += self.velocity
        self.steps += 1


def _newton_moves(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """How much of each reference to take from each output, such that the outputs' sum stays as it is."""
    moves, ease = gradient / curvature, 1 / curvature
    return moves - ease / ease.sum(axis=0) * moves.sum(axis=0)
