"""The short-time Fourier transform: single precision, exactly invertible, and worked in blocks of frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_OVERLAP

_BLOCK_SAMPLES = 2**17  # of one channel's frames, so that a block stays in cache


@dataclass(frozen=True)
class Stft:
    """Hann-windowed frames. Frame t ends at sample (t + 1) hop, so every sample is covered equally.

    Signals are (samples, channels) and spectra are complex64 (channels, frames, bins).
    """

    fft_size: int
    hop: int

    def __post_init__(self) -> None:
        least, most = -(-self.fft_size // MAX_OVERLAP), self.fft_size // 2
        if not least <= self.hop <= most:
            raise InputError(
                f"hop: should be {least} to {most}, from 1/{MAX_OVERLAP} to half of the window "
                f"of {self.fft_size}, not {self.hop}"
            )

    @property
    def n_bins(self) -> int:
        return self.fft_size // 2 + 1

    def n_frames(self, n_samples: int) -> int:
        return (n_samples + self.fft_size - 1) // self.hop

    def blocks(self, n_samples: int) -> list[slice]:
        """The frames in blocks of a size that suits the cache. A block overlaps only its two neighbours."""
        n_frames = self.n_frames(n_samples)
        size = max(_BLOCK_SAMPLES // self.fft_size, self.fft_size // self.hop + 1)
        return [slice(start, min(start + size, n_frames)) for start in range(0, n_frames, size)]

    def transform(self, frames: np.ndarray) -> np.ndarray:
        """(..., fft_size) samples to (..., bins)."""
        from scipy.fft import rfft

        return rfft(frames * _windows(self)[0])

    def invert(self, spectra: np.ndarray) -> np.ndarray:
        """(..., bins) to the (..., fft_size) pieces that, overlapped and added, make the signal."""
        from scipy.fft import irfft

        frames = irfft(spectra, self.fft_size)
        frames *= _windows(self)[1]
        return frames

    def analyse_block(self, x: np.ndarray, frames: slice) -> np.ndarray:
        """The spectra of a block of frames."""
        first, last = self._span(frames)
        inside = x[max(first, 0) : last]
        piece = np.zeros((x.shape[1], last - first), np.float32)
        piece[:, max(-first, 0) :][:, : len(inside)] = inside.T
        shape = (len(piece), frames.stop - frames.start, self.fft_size)
        return self.transform(as_strided(piece, shape, (piece.strides[0], 4 * self.hop, 4)))

    def analyse(self, x: np.ndarray) -> np.ndarray:
        spectra = np.empty((x.shape[1], self.n_frames(len(x)), self.n_bins), np.complex64)

        def fill(frames: slice) -> None:
            spectra[:, frames] = self.analyse_block(x, frames)

        parallel_map(fill, self.blocks(len(x)))
        return spectra

    def filter(self, x: np.ndarray, change: Callable[[np.ndarray], np.ndarray], n_outputs: int) -> np.ndarray:
        """Synthesise `change(spectra)` block by block, never holding all the spectra."""
        return self.synthesise_blocks(lambda frames: change(self.analyse_block(x, frames)), len(x), n_outputs)

    def synthesise_blocks(
        self, spectra_of: Callable[[slice], np.ndarray], n_samples: int, n_channels: int
    ) -> np.ndarray:
        """The least-squares inverse. `spectra_of(frames)` is called for each block, from any thread."""
        y = storage.zeros((n_samples, n_channels))

        def add(frames: slice) -> None:
            first, last = self._span(frames)
            piece = self._overlap_add(self.invert(spectra_of(frames)))
            inside = y[max(first, 0) : last]
            for channel, samples in zip(inside.T, piece[:, max(-first, 0) :], strict=True):
                channel += samples[: len(inside)]

        blocks = self.blocks(n_samples)
        parallel_map(add, blocks[::2])  # neighbours write to the same samples, so they take turns
        parallel_map(add, blocks[1::2])
        return y

    def impulse_responses(self, gains: np.ndarray) -> np.ndarray:
        """The time-invariant part of multiplying every frame by (..., bins) gains: lags 1 - N to N - 1."""
        from scipy.fft import irfft

        circular = irfft(gains, self.fft_size)
        return np.concatenate([circular[..., 1:], circular], axis=-1) * _lag_window(self)

    def _span(self, frames: slice) -> tuple[int, int]:
        return (frames.start + 1) * self.hop - self.fft_size, frames.stop * self.hop

    def _overlap_add(self, frames: np.ndarray) -> np.ndarray:
        n_channels, n_frames, _ = frames.shape
        starts = range(0, self.fft_size, self.hop)
        total = np.zeros((n_channels, n_frames + len(starts) - 1, self.hop), np.float32)
        for shift, start in enumerate(starts):
            part = frames[..., start : start + self.hop]
            total[:, shift : shift + n_frames, : part.shape[2]] += part
        return total.reshape(n_channels, -1)


def fft_size_near(n_samples: float) -> int:
    """The nearest of 16, 24, 32, 48, 64, 96 and so on: sizes that transform quickly."""
    sizes = np.outer(2 ** np.arange(3, 18), [2, 3]).ravel()[:-1]
    return int(sizes[np.argmin(np.abs(np.log(sizes / n_samples)))])


@lru_cache(maxsize=16)
def _windows(stft: Stft) -> tuple[np.ndarray, np.ndarray]:
    """The Hann window and its least-squares dual (Griffin and Lim, 1984)."""
    n = np.arange(stft.fft_size)
    hann = np.sin(np.pi * n / stft.fft_size) ** 2
    dual = hann / np.bincount(n % stft.hop, hann**2)[n % stft.hop]
    return hann.astype(np.float32), dual.astype(np.float32)


@lru_cache(maxsize=16)
def _lag_window(stft: Stft) -> np.ndarray:
    """How much of each lag survives both windows, on average over a hop: their cross-correlation."""
    analysis, synthesis = np.fft.rfft(np.array(_windows(stft), float), 2 * stft.fft_size)
    correlation = np.fft.irfft(synthesis * analysis.conj()) / stft.hop
    return np.roll(correlation, stft.fft_size)[1:].astype(np.float32)
