"""Demixers that are a matrix, or a matrix of FIR filters."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.dsp.fir import FirMatrix, power_of_two


@dataclass(frozen=True, eq=False)
class FirDemixer(Demixer):
    kind = "fir"

    taps: np.ndarray  # [output, microphone, tap]
    origin: int = 0  # index of lag 0

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "FirDemixer":
        return cls(np.array(matrix, float)[:, :, None])

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.filters().apply(x)

    def filters(self) -> FirMatrix:
        return FirMatrix(self.taps, self.origin)


def at_first_microphone(w: FirMatrix) -> FirDemixer:
    """Give output i the gain and colour that its source has at microphone 1: row i times inv(W)[0, i]."""
    if w.n_taps == 1:
        matrix = w.taps[..., 0]
        return FirDemixer.from_matrix(np.linalg.pinv(matrix)[0, :, None] * matrix)
    n_fft = power_of_two(max(4 * w.n_taps, 1024))
    response = w.response(n_fft)
    # The floor keeps a frequency at which W is nearly singular from ringing through the whole filter.
    scaled = np.linalg.pinv(response, rcond=1e-3)[:, 0, :, None] * response
    return FirDemixer(FirMatrix.from_response(scaled, n_fft // 2).taps, n_fft // 2)
