"""A multichannel Wiener filter whose spatial covariances change with time, for talkers who walk."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.local_gaussian import LocalGaussianDemixer, wiener_images
from bssworkbench.algorithms.demixers.spectral import saved_stft
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from bssworkbench.io.arrays import CheckedArrays

_ITERATIONS = 8  # of fitting the variances
_MOST_SAMPLES = 2**40


@dataclass(frozen=True, eq=False)
class TrackingDemixer(Demixer):
    """The local Gaussian model with covariances for each moment. It averages the outputs of two windows.

    The long window holds a room's echo, and in the one of half its length the sources are sparser.
    """

    kind = "tracking"
    output_axes: ClassVar = {"covariances": 1}

    covariances: np.ndarray  # Re R + Im R, of x / levels: (moments, sources, microphones, microphones, bins)
    levels: np.ndarray  # (microphones,)
    start: int  # the sample at which the first moment begins
    step: int  # samples in a moment
    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "microphones", self.microphones or (0,) * self.shape[0])

    @property
    def shape(self) -> tuple[int, int]:
        return self.covariances.shape[1], self.covariances.shape[2]

    def apply(self, x: np.ndarray, iterations: int = _ITERATIONS) -> np.ndarray:
        x = storage.by_blocks(lambda block: (block / self.levels).astype(np.float32), x)
        y = self._in_windows(x, 1, iterations)
        y += self._in_windows(x, 2, iterations)
        y *= (self.levels[list(self.microphones or ())] / 2).astype(np.float32)
        return y

    def _in_windows(self, x: np.ndarray, shortening: int, iterations: int) -> np.ndarray:
        stft, n_sources = Stft(self.fft_size // shortening, self.hop // shortening), self.shape[0]
        identity = np.eye(self.shape[1], dtype=np.float32)[..., None]

        def separate(frames: slice) -> np.ndarray:
            spectra = stft.analyse_block(x, slice(frames.start - 1, frames.stop + 1))
            moments = self._moments(frame_centres(stft, np.arange(frames.start, frames.stop)))
            images = np.empty((n_sources, len(moments), stft.n_bins), np.complex64)
            for moment, first, count in zip(*np.unique(moments, True, return_counts=True), strict=True):
                packed = self.covariances[moment].astype(np.float32)
                covariances = tiles.to_tiles(unpacked(packed if shortening == 1 else _halved(packed)))
                covariances[-1, ..., 0, (stft.n_bins - 1) % VECTOR_SIZE + 1 :] = (
                    identity  # beyond the last bin
                )
                rows = np.ascontiguousarray(covariances[:, range(n_sources), self.microphones])
                wider = np.ascontiguousarray(spectra[:, first : first + count + 2])
                images[:, first : first + count] = wiener_images(wider, covariances, rows, iterations)[
                    :, 1:-1
                ]
            return images

        return stft.synthesise_blocks(separate, len(x), n_sources)

    def _moments(self, samples: np.ndarray | int) -> np.ndarray:
        return np.clip((samples - self.start) // self.step, 0, len(self.covariances) - 1)

    def at_sample(self, sample: int) -> LocalGaussianDemixer:
        covariances = np.moveaxis(unpacked(self.covariances[self._moments(sample)].astype(np.float32)), -1, 0)
        to_white, from_white = (
            np.tile(np.diag(gains).astype(np.complex64), (len(covariances), 1, 1))
            for gains in (1 / self.levels, self.levels)
        )
        arrays = to_white, from_white, covariances
        return LocalGaussianDemixer(
            *arrays, self.shape[0], self.fft_size, self.hop, microphones=self.microphones
        )

    def from_sample(self, sample: int) -> Demixer:
        return replace(self, start=self.start - sample)

    def filters(self) -> FirMatrix:
        return self.stationary().filters()

    def stationary(self) -> Demixer:
        """That of the last moment."""
        return self.at_sample(_MOST_SAMPLES).stationary()

    @property
    def follows_walks(self) -> bool:
        return True

    @property
    def norm(self) -> float:
        return self.at_sample(_MOST_SAMPLES).norm

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, microphones=microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        stft, n, sources = saved_stft(saved), n_microphones, range(1, MAX_SOURCES + 1)
        if stft.fft_size % 4 or stft.hop % 2:
            raise InputError("fft_size should be a multiple of 4, and hop of 2")
        covariances = saved.array("covariances", range(1, _MOST_SAMPLES), sources, n, n, stft.n_bins)
        levels = saved.array("levels", n)
        least = min(np.linalg.eigvalsh(np.moveaxis(unpacked(each), -1, 0)).min() for each in covariances)
        if least <= 0 or levels.min() <= 0:
            raise InputError("its covariances are not positive definite")
        start, step = (
            saved.integer("start", -_MOST_SAMPLES, _MOST_SAMPLES),
            saved.integer("step", 1, _MOST_SAMPLES),
        )
        return cls(covariances, levels, start, step, stft.fft_size, stft.hop)


def frame_centres(stft: Stft, frames: np.ndarray) -> np.ndarray:
    """In samples."""
    return (frames + 1) * stft.hop - stft.fft_size // 2


def unpacked(packed: np.ndarray) -> np.ndarray:
    """Hermitian (..., n, n, bins) matrices from the sums of their real and imaginary parts."""
    transposed, matrices = packed.swapaxes(-2, -3), np.empty(packed.shape, np.complex64)
    matrices.real, matrices.imag = (packed + transposed) / 2, (packed - transposed) / 2
    return matrices


def _halved(packed: np.ndarray) -> np.ndarray:
    """At the bins of a window of half the length."""
    halved, between = packed[..., ::2].copy(), packed[..., 1::2]
    halved[..., 1:-1] = halved[..., 1:-1] / 2 + (between[..., 1:] + between[..., :-1]) / 4
    return halved
