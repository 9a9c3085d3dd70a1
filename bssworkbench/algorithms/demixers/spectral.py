"""The demixer that is one matrix per frequency."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import OUTPUTS, Components
from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays


@dataclass(frozen=True, eq=False)
class SpectralDemixer(Demixer):
    """y(f, t) = W(f) x(f, t) in the short-time Fourier domain.

    Parameters
    ----------
    matrices : complex ndarray, shape (fft_size // 2 + 1, outputs, microphones)
        W in each bin.
    fft_size, hop : int
        The length of the Hann window and the step between frames, in samples.
    components : Components, optional
        What it was projected back from, so that it can be projected to other microphones. They may be those
        of a shorter window.

    Examples
    --------
    >>> swap = SpectralDemixer(np.tile([[0, 1], [1, 0]], (9, 1, 1)), fft_size=16, hop=4)
    >>> swap.apply(np.array([[1.0, 2.0]])).round(3).tolist()
    [[2.0, 1.0]]
    """

    kind = "spectral"
    output_axes: ClassVar = {"matrices": 1}

    matrices: np.ndarray
    fft_size: int
    hop: int
    components: Components | None = None

    @classmethod
    def of(cls, components: Components, stft: Stft, microphones: tuple[int, ...] = ()) -> "SpectralDemixer":
        """The demixer that gives the sources at those microphones; by default, at the first."""
        n_sources = (components.rows if components.shares is None else components.shares).shape[1]
        microphones = microphones or (0,) * n_sources
        matrices = components.matrices(microphones)
        return cls(matrices, stft.fft_size, stft.hop, components, microphones=microphones)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrices.shape[1], self.matrices.shape[2]

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.hop)

    def apply(self, x: np.ndarray) -> np.ndarray:
        gains = self._gains()
        return self.stft.filter(x, lambda spectra: multiply(gains, spectra), len(gains))

    def filters(self) -> FirMatrix:
        return FirMatrix(self.stft.impulse_responses(self._gains()), self.fft_size - 1)

    def for_levels(self, levels: np.ndarray) -> "SpectralDemixer":
        """From the demixer for x / levels, the one for x."""
        gains = (levels[list(self.microphones or [0]), None] / levels).astype(np.float32)
        components = self.components and self.components.for_levels(levels)
        return replace(self, matrices=self.matrices * gains, components=components)

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        components = self.components or Components.of(self.matrices, self.shape[0])
        size = 2 * (len(components.rows) - 1)
        stft = self.stft if len(components.rows) == len(self.matrices) else Stft(size, size // 4)
        return self.of(components, stft, microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft = saved_stft(saved)
        matrices = saved.array("matrices", stft.n_bins, OUTPUTS, n_microphones, kinds="cfiu")
        bins = range(min(stft.n_bins, 3), stft.n_bins + 1)
        return cls(
            matrices, stft.fft_size, stft.hop, Components.from_arrays(saved, bins, *matrices.shape[1:])
        )

    def _gains(self) -> np.ndarray:
        return np.ascontiguousarray(self.matrices.transpose(1, 2, 0), np.complex64)


def saved_stft(saved: CheckedArrays) -> Stft:
    fft_size = saved.integer("fft_size", 2, MAX_FFT_SIZE)
    return Stft(fft_size, saved.integer("hop", 1, fft_size // 2))


def multiply(gains: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(outputs, inputs, bins) times (inputs, frames, bins)."""
    outputs = gains[:, 0, None] * spectra[0]
    for m in range(1, len(spectra)):
        outputs += gains[:, m, None] * spectra[m]
    return outputs
