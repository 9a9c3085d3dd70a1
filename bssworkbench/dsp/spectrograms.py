"""Spectrograms in short windows, and their overlap: a blind measure of separation."""

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.096  # seconds: the window in which speech and music are sparsest
_FLOOR = 1e-4  # of an output's mean power at that frequency


def short_stft(sample_rate: int) -> Stft:
    """The transform in which outputs are compared, whatever window length separated them."""
    size = fft_size_near(_WINDOW * sample_rate)
    return Stft(size, size // 3)


def local_power(spectra: np.ndarray) -> np.ndarray:
    """|spectra|², averaged over each bin and its two neighbours."""
    power = spectra.real**2 + spectra.imag**2
    power[..., 1:-1] = (power[..., :-2] + power[..., 1:-1] + power[..., 2:]) * np.float32(1 / 3)
    return power


def spectrograms(y: np.ndarray, sample_rate: int) -> np.ndarray:
    """(outputs, frames, bins) local powers in `short_stft`."""
    stft = short_stft(sample_rate)
    powers = np.empty((y.shape[1], stft.n_frames(len(y)), stft.n_bins), np.float32)

    def fill(frames: slice) -> None:
        powers[:, frames] = local_power(stft.analyse_block(y, frames))

    parallel_map(fill, stft.blocks(len(y)))
    return powers


def spectrogram_overlap(y: np.ndarray, sample_rate: int, bin_weights: np.ndarray) -> float:
    """The geometric over the arithmetic mean of the outputs' spectrograms, in dB: 0 if they are alike.

    `y` is (samples, outputs). Each spectrogram is first divided by its mean in each bin, so gain and
    filtering do not change the result, and a near-silent output does not lower it. `bin_weights` has one
    weight for each bin of `short_stft`.
    """
    powers = spectrograms(y, sample_rate)
    means = powers.mean(axis=1, keepdims=True) + 1e-30

    def log_ratios(frames: slice) -> np.ndarray:
        normalised = powers[:, frames] / means + _FLOOR
        return (np.log10(normalised).mean(axis=0) - np.log10(normalised.mean(axis=0))).sum(axis=0)

    by_bin = np.sum(parallel_map(log_ratios, short_stft(sample_rate).blocks(len(y))), axis=0, dtype=float)
    return 10 * float(np.average(by_bin, weights=bin_weights)) / powers.shape[1]
