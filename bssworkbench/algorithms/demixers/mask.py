"""A time-frequency mask for sources known only by where they are. They may outnumber the microphones."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.local_gaussian import (
    LocalGaussianDemixer,
    covariance_tiles,
    saved_model,
)
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays


@dataclass(frozen=True, eq=False)
class MaskDemixer(Demixer):
    """Shares each bin of each frame among the sources, by how likely each is to have given its direction."""

    kind = "mask"
    output_axes: ClassVar = {"covariances": 1, "weights": 1}

    to_white: np.ndarray  # complex (bins, channels, microphones)
    from_white: np.ndarray  # complex (bins, microphones, channels)
    covariances: np.ndarray  # cACGMM's B, of the white spectra: complex (bins, sources, channels, channels)
    weights: np.ndarray  # its α, each source's prior probability: (bins, sources)
    binary: int  # 1 if the likeliest source takes all, and 0 if not
    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.microphones or (0,) * self.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.covariances.shape[1], self.to_white.shape[2]

    def apply(self, x: np.ndarray) -> np.ndarray:
        from bssworkbench.algorithms.spectral.cacgmm import posteriors  # not at the top: it imports this file

        stft, w = Stft(self.fft_size, self.hop), tiles.to_tiles(self.to_white.transpose(1, 2, 0) + 0j)
        b, alpha = covariance_tiles(self.covariances), tiles.to_tiles(self.weights.T, padding=1)

        def separate(spectra: np.ndarray) -> np.ndarray:
            masks = tiles.real_from_tiles(posteriors(tiles.to_tiles(spectra), w, b, alpha), stft.n_bins)
            if self.binary:
                masks = (masks == masks.max(axis=0)).astype(np.float32)
                masks /= masks.sum(axis=0)
            return masks * spectra[list(self.microphones or ())]

        return stft.filter(x, separate, self.shape[0])

    def filters(self) -> FirMatrix:
        return self.stationary().filters()

    def stationary(self) -> SpectralDemixer:
        """The Wiener filter for steady sources in the same places."""
        covariances, n_sources = self.weights[..., None, None] * self.covariances, self.shape[0]
        arrays = self.to_white, self.from_white, covariances
        steady = LocalGaussianDemixer(
            *arrays, n_sources, self.fft_size, self.hop, microphones=self.microphones
        )
        return steady.stationary()

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, microphones=microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft, arrays = saved_model(saved, n_microphones, range(1, MAX_SOURCES + 1))
        weights = saved.array("weights", *arrays[2].shape[:2])
        if weights.min() <= 0:
            raise InputError("weights: should be positive")
        return cls(*arrays, weights, saved.integer("binary", 0, 1), stft.fft_size, stft.hop)
