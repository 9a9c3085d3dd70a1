"""The delays of a delayed mixture, from cross-correlations with the phase transform (Knapp and Carter, 1976).

Plain cross-correlation peaks at every pitch period. Giving all frequencies one weight removes those peaks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bssworkbench.dsp.fir import power_of_two

_MOST_SAMPLES = 2**18  # analysed, in frames spread over the whole signal


def cross_delays(x: np.ndarray, longest: int) -> np.ndarray:
    """[i, j]: the samples, from 0 to `longest`, by which the source nearest microphone j is late at i."""
    return np.abs(phat_correlations(x, longest)).argmax(axis=-1)


def covariance_delays(x: np.ndarray, longest: int) -> np.ndarray:
    """The same from the highest value of the plain cross-covariance, as Der tried (section 3.2)."""
    return cross_covariances(x, longest).argmax(axis=-1)


def cross_covariances(x: np.ndarray, longest: int) -> np.ndarray:
    """[i, j, k]: the mean of x_i(t) x_j(t − k), for k from 0 to `longest`."""
    x = np.pad(x - x.mean(axis=0), ((0, max(0, longest + 1 - len(x))), (0, 0)))
    return np.stack([x[k:].T @ x[: len(x) - k] for k in range(longest + 1)], axis=-1) / len(x)


def phat_correlations(x: np.ndarray, longest: int) -> np.ndarray:
    """[i, j, k]: the same with every frequency at one weight, in arbitrary units."""
    n_fft = power_of_two(max(1024, 4 * longest))
    if len(x) < n_fft:
        x = np.pad(x, ((0, n_fft - len(x)), (0, 0)))
    hop = n_fft * -(-len(x) // _MOST_SAMPLES)
    spectra = np.fft.rfft(sliding_window_view(x, n_fft, axis=0)[::hop] * np.hanning(n_fft))
    magnitude = np.abs(spectra) + 1e-150  # [frame, microphone, bin]
    phase = spectra / magnitude
    # Every source leaves a peak for every pair. The bins in which j is loudest single out j's own source.
    loudest = magnitude == magnitude.max(axis=1, keepdims=True)
    correlation = np.fft.irfft(np.einsum("tif,tjf->ijf", phase, phase.conj() * loudest))
    return correlation[..., : longest + 1]
