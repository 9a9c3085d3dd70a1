"""Statistics of signals, one value per channel of (samples, channels)."""

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.fir import power_of_two

CORRELATION_LAGS = np.arange(-250, 251)


def standardised(x: np.ndarray) -> np.ndarray:
    centred = x - x.mean(axis=0, dtype=float)
    return centred / (centred.std(axis=0) + 1e-300)


def kurtosis(x: np.ndarray) -> np.ndarray:
    """E[x^4] / E[x^2]^2 - 3: 0 for a Gaussian, 3 for a Laplacian."""
    mean, moments = x.mean(axis=0, dtype=float), np.zeros((2, *x.shape[1:]))
    scale = np.maximum(x.max(axis=0) - mean, mean - x.min(axis=0)) + 1e-300  # so that no power overflows
    for rows in storage.row_blocks(x):
        squares = np.square((x[rows] - mean) / scale)
        moments += squares.sum(axis=0), np.square(squares).sum(axis=0)
    return len(x) * moments[1] / (moments[0] ** 2 + 1e-300) - 3


def autocorrelation(x: np.ndarray) -> np.ndarray:
    """r(k) / r(0) for k in CORRELATION_LAGS: (lags, channels)."""
    n_fft = power_of_two(len(x) + len(CORRELATION_LAGS) - 1)
    require_memory(40 * n_fft * x.shape[1], "the autocorrelation of so long a signal")
    r = np.fft.irfft(np.abs(np.fft.rfft(standardised(x).T, n_fft)) ** 2) / len(x)
    return r[:, CORRELATION_LAGS].T


def correlation_factor(x: np.ndarray) -> np.ndarray:
    """Der's measure of whitening (section 3.4): the autocorrelation's energy; 1 for white noise."""
    return np.square(autocorrelation(x)).sum(axis=0)


def power_spectrum(x: np.ndarray, n_fft: int = 512) -> np.ndarray:
    """Welch's estimate with Hann frames, scaled so that the mean over bins is the power: (bins, channels)."""
    from scipy.signal import welch

    x = np.pad(x, ((0, max(0, n_fft - len(x))), (0, 0)))
    power = welch(x, window=np.hanning(n_fft), detrend=False, return_onesided=False, axis=0)[1]
    return power[: n_fft // 2 + 1]
