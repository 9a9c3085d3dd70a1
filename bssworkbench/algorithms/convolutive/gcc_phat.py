"""The delays of a delayed mixture, from cross-correlations with the phase transform (Knapp and Carter, 1976).

Plain cross-correlation peaks at every pitch period. Giving all frequencies one weight removes those peaks.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bssworkbench.dsp.fir import power_of_two

_MOST_SAMPLES = 2**18  # analysed, in frames spread over the whole signal


def cross_delays(x: np.ndarray, longest: int) -> np.ndarray:
    """[i, j]: the samples, from 0 to `longest`, by which the source nearest microphone j is late at i."""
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
    return np.abs(correlation[..., : longest + 1]).argmax(axis=-1)
