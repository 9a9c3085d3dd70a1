"""The demixer that is one matrix per frequency."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft


@dataclass(frozen=True, eq=False)
class SpectralDemixer(Demixer):
    """y(f, t) = W(f) x(f, t) in the short-time Fourier domain."""

    kind = "spectral"

    matrices: np.ndarray  # complex (bins, outputs, microphones)
    fft_size: int
    hop: int

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.hop)

    def apply(self, x: np.ndarray) -> np.ndarray:
        gains = self._gains()
        return self.stft.filter(x, lambda spectra: multiply(gains, spectra), len(gains))

    def filters(self) -> FirMatrix:
        return FirMatrix(self.stft.impulse_responses(self._gains()), self.fft_size - 1)

    def _gains(self) -> np.ndarray:
        return np.ascontiguousarray(self.matrices.transpose(1, 2, 0), np.complex64)


def multiply(gains: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(outputs, inputs, bins) times (inputs, frames, bins)."""
    outputs = gains[:, 0, None] * spectra[0]
    for m in range(1, len(spectra)):
        outputs += gains[:, m, None] * spectra[m]
    return outputs
