"""A multichannel Wiener filter for sources in noise, who may outnumber the microphones."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE
from bssworkbench.algorithms._kernels import local_gaussian
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import OUTPUTS, Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer, multiply, saved_stft
from bssworkbench.algorithms.demixers.wiener import stationary_components
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays

_ITERATIONS = 8  # of fitting the variances
_MARGIN = 1  # frames beside a block that are fitted with it
_KNEE = 16  # tiles, above which each octave counts alike in a frame's variance


@dataclass(frozen=True, eq=False)
class LocalGaussianDemixer(Demixer):
    """Holds where each source is, and the noise. Their loudness at each moment is fitted to the input."""

    kind = "local-gaussian"
    output_axes: ClassVar = {"covariances": 1}

    to_white: np.ndarray  # complex (bins, channels, microphones)
    from_white: np.ndarray  # complex (bins, microphones, channels)
    covariances: np.ndarray  # R of the white spectra: complex (bins, classes, channels, channels)
    n_sources: int  # the first classes; one more is noise, which has no output
    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.microphones or (0,) * self.n_sources)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_sources, self.to_white.shape[2]

    def apply(self, x: np.ndarray) -> np.ndarray:
        stft = Stft(self.fft_size, self.hop)
        to_white = np.ascontiguousarray(self.to_white.transpose(1, 2, 0), np.complex64)
        covariances = covariance_tiles(self.covariances)
        rows = (self.from_white[:, self.microphones, None] @ self.covariances[:, : self.n_sources])[:, :, 0]
        rows = tiles.to_tiles(rows.transpose(1, 2, 0).astype(np.complex64))

        def separate(frames: slice) -> np.ndarray:
            wider = slice(max(frames.start - _MARGIN, 0), min(frames.stop + _MARGIN, stft.n_frames(len(x))))
            images = wiener_images(multiply(to_white, stft.analyse_block(x, wider)), covariances, rows)
            return images[:, frames.start - wider.start : frames.stop - wider.start]

        return stft.synthesise_blocks(separate, len(x), self.n_sources)

    def filters(self) -> FirMatrix:
        return self.stationary().filters()

    def stationary(self) -> SpectralDemixer:
        """The linear filter for every source at its mean power."""
        to_unit = np.linalg.inv(root := np.linalg.cholesky(self.covariances.sum(axis=1, dtype=complex)))
        sources = to_unit[:, None] @ self.covariances[:, : self.n_sources] @ to_unit[:, None].conj().mT
        components = stationary_components(to_unit @ self.to_white, self.from_white @ root, sources)
        return SpectralDemixer.of(components, Stft(self.fft_size, self.hop), self.microphones or ())

    def source_components(self) -> Components:
        if self.covariances.shape[1] > 1:
            return super().source_components()
        identity = np.eye(self.shape[1])[None]  # a lone class is the whole of every microphone's signal
        return Components(identity, identity, np.ones((1, *self.shape)))

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, microphones=microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        n_sources = saved.integer("n_sources", 1, MAX_SOURCES)
        stft, arrays = saved_model(saved, n_microphones, range(n_sources, n_sources + 2))
        return cls(*arrays, n_sources, stft.fft_size, stft.hop)


def saved_model(
    saved: CheckedArrays, n_microphones: int, classes: range
) -> tuple[Stft, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The transform in a file, and its `to_white`, `from_white` and `covariances`."""
    stft = saved_stft(saved)
    to_white = saved.array("to_white", stft.n_bins, OUTPUTS, n_microphones, kinds="cfiu")
    n = to_white.shape[1]
    from_white = saved.array("from_white", stft.n_bins, n_microphones, n, kinds="cfiu")
    covariances = saved.array("covariances", stft.n_bins, classes, n, n, kinds="cfiu")
    if np.linalg.eigvalsh(covariances.astype(complex)).min() <= 0:
        raise InputError("its covariances are not positive definite")
    return stft, (to_white, from_white, covariances)


def wiener_images(
    white: np.ndarray, covariances: np.ndarray, rows: np.ndarray, iterations: int = _ITERATIONS
) -> np.ndarray:
    """Fit the variances to (channels, frames, bins) spectra, and give the (sources, frames, bins) images.

    `covariances` and `rows`, a microphone's row of each source's covariance, are tiles.
    """
    _, n_frames, n_bins = white.shape
    level = float(np.abs(white.view(np.float32)).max()) + 1e-15
    z, weights = tiles.to_tiles(white / level), tile_weights(len(rows))
    variances = local_gaussian.starting_variances(z, np.ones((covariances.shape[1], n_frames), "f4"))
    evidence, no_sums = np.empty((2, *variances.shape), np.float32), np.empty((0, *covariances.shape), "f4")
    for _ in range(iterations):
        check_cancelled()
        local_gaussian.expectations(z, covariances, variances, 0, len(z), evidence, no_sums)
        local_gaussian.update_variances(evidence, weights, rows.shape[1], level**-2, 0, n_frames, variances)
    return level * tiles.complex_from_tiles(
        local_gaussian.wiener_filter(z, covariances, variances, rows), n_bins
    )


def covariance_tiles(covariances: np.ndarray) -> np.ndarray:
    """Tiles of (bins, classes, channels, channels), with identity matrices beyond the last bin."""
    n_bins, *shape = covariances.shape
    padding = np.broadcast_to(np.eye(shape[-1]), (-n_bins % VECTOR_SIZE, *shape))
    return tiles.to_tiles(np.concatenate([covariances, padding], dtype=np.complex64).transpose(1, 2, 3, 0))


def tile_weights(n_tiles: int) -> np.ndarray:
    """How much each tile counts in the variance of a whole frame."""
    return 1 / (1 + np.arange(n_tiles, dtype=np.float32) / _KNEE)
