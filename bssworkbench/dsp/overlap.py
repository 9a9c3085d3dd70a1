"""A blind measure of separation that can be compared between methods and window lengths."""

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.dsp.stft import Stft, fft_size_near

_DETAIL = 0.096  # seconds: the window in which speech and music are sparsest
_FLOOR = 1e-4  # of an output's mean power at that frequency


def detail_stft(sample_rate: int) -> Stft:
    """The transform in which outputs are judged, whatever window separated them."""
    size = fft_size_near(_DETAIL * sample_rate)
    return Stft(size, size // 3)


def local_power(spectra: np.ndarray) -> np.ndarray:
    """|spectra|², averaged over each bin and its two neighbours."""
    power = spectra.real**2 + spectra.imag**2
    power[..., 1:-1] = (power[..., :-2] + power[..., 1:-1] + power[..., 2:]) * np.float32(1 / 3)
    return power


def spectrograms(y: np.ndarray, sample_rate: int) -> np.ndarray:
    """(outputs, frames, bins) local powers in the detail transform."""
    stft = detail_stft(sample_rate)
    powers = np.empty((y.shape[1], stft.n_frames(len(y)), stft.n_bins), np.float32)

    def fill(frames: slice) -> None:
        powers[:, frames] = local_power(stft.analyse_block(y, frames))

    parallel_map(fill, stft.blocks(len(y)))
    return powers


def overlap(y: np.ndarray, sample_rate: int, importance: np.ndarray) -> float:
    """The geometric over the arithmetic mean of the outputs' spectrograms, in dB: 0 if they are alike.

    Each output is first levelled at each frequency, so neither gain nor colour counts, and an output
    cannot score by being empty. Frequencies count by their `importance`.
    """
    powers = spectrograms(y, sample_rate)
    means = powers.mean(axis=1, keepdims=True) + 1e-30

    def log_ratios(frames: slice) -> np.ndarray:
        levelled = powers[:, frames] / means + _FLOOR
        return (np.log10(levelled).mean(axis=0) - np.log10(levelled.mean(axis=0))).sum(axis=0)

    by_bin = np.sum(parallel_map(log_ratios, detail_stft(sample_rate).blocks(len(y))), axis=0, dtype=float)
    return 10 * float(np.average(by_bin, weights=importance)) / powers.shape[1]
