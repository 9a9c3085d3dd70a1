"""FastMNMF's demixer: a multichannel Wiener filter that follows each source's spectrogram."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import OUTPUTS, Components, mixing_matrices
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer, multiply, saved_stft
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.dsp.tiles import complex_from_tiles, to_tiles
from bssworkbench.io.arrays import CheckedArrays

_ITERATIONS = 8  # of fitting the activations to a frame
_FLOOR = 1e-10  # of a bin's power, relative to its frame's


@dataclass(frozen=True, eq=False)
class LowRankDemixer(Demixer):
    """Decorrelates with y = W x, and shares each y_m among the sources in proportion to their variances.

    Where the sources are and what they sound like is fixed. How loud each is in a frame is fitted to
    that frame alone, so the demixer serves for any recording of the same scene, at any level.
    """

    kind = "low-rank"
    output_axes: ClassVar = {"gains": 0, "bases": 0}

    matrices: np.ndarray  # W: complex (bins, components, microphones)
    mixing: np.ndarray  # A: complex (bins, microphones, components)
    gains: np.ndarray  # (sources, components)
    bases: np.ndarray  # (sources, bases, bins), each at its mean activation
    votes: np.ndarray  # (bins,): each bin's weight in the fit, under the name that saved files give it
    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.microphones or (0,) * self.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.gains), self.matrices.shape[2]

    def apply(self, x: np.ndarray) -> np.ndarray:
        from bssworkbench.algorithms.spectral import fastmnmf, ilrma  # not at the top: they import this file

        matrices = np.ascontiguousarray(self.matrices.transpose(1, 2, 0), np.complex64)
        mixing = np.ascontiguousarray(self.mixing.transpose(1, 2, 0)[:, :, None], np.complex64)
        microphones = self.microphones or ()
        gains = np.ascontiguousarray(self.gains, np.float32)
        bases, weights = to_tiles(self.bases, padding=1), to_tiles(self.votes)

        def separate(spectra: np.ndarray) -> np.ndarray:
            y = multiply(matrices, spectra)
            powers = np.abs(y)
            powers /= np.maximum(powers.mean(axis=(0, 2), keepdims=True), np.float32(1e-30))
            powers = to_tiles(powers**2 + np.float32(_FLOOR), padding=1)
            activations = np.ones((*bases.shape[1:3], y.shape[1]), np.float32)
            for _ in range(_ITERATIONS):
                check_cancelled()
                numerator, denominator = fastmnmf.activation_sums(powers, weights, bases, activations, gains)
                activations = np.maximum(activations * (numerator / denominator), np.float32(ilrma.FLOOR))
            images = {}
            for m in set(microphones):
                filtered = fastmnmf.wiener_filter(to_tiles(mixing[m] * y), bases, activations, gains)
                images[m] = complex_from_tiles(filtered, y.shape[2])
            return np.stack([images[m][n] for n, m in enumerate(microphones)])

        return Stft(self.fft_size, self.hop).filter(x, separate, len(gains))

    def filters(self) -> FirMatrix:
        return self.stationary().filters()

    def stationary(self) -> SpectralDemixer:
        """The linear Wiener filter that it would be if every source kept its mean spectrum."""
        variances = self.bases.sum(axis=1).T[:, :, None] * self.gains  # (bins, sources, components)
        shares = variances / variances.sum(axis=1, keepdims=True)
        components = Components(self.matrices, self.mixing, shares)
        return SpectralDemixer.of(components, Stft(self.fft_size, self.hop), self.microphones or ())

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, microphones=microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft = saved_stft(saved)
        matrices = saved.array("matrices", stft.n_bins, OUTPUTS, n_microphones, kinds="cfiu")
        n_bins, n_components, _ = matrices.shape
        if "images" in saved:  # format 1 has the first microphone's row of A alone
            mixing = mixing_matrices(matrices)
            mixing[:, 0] = saved.array("images", n_bins, n_components, kinds="cfiu")
        else:
            mixing = saved.array("mixing", n_bins, n_microphones, n_components, kinds="cfiu")
        gains = saved.array("gains", OUTPUTS, n_components)
        bases = saved.array("bases", len(gains), range(1, 1025), n_bins)
        return cls(matrices, mixing, gains, bases, saved.array("votes", n_bins), stft.fft_size, stft.hop)
