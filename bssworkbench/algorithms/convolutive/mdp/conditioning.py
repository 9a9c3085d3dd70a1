"""What both forms need: the signal that drives the update, and the weight of the ε term."""

import numpy as np

from bssworkbench.algorithms.level import common_rms
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.linear_prediction import analysis_filter

_WHITENING_FLOOR = 1e-3  # frequencies further down than this are mostly noise, and are not raised


def conditioner(x: np.ndarray, order: int) -> np.ndarray:
    """The one filter that pre-whitens every channel and brings their common RMS to 1."""
    taps = analysis_filter(x, order, _WHITENING_FLOOR)
    return taps / common_rms(conditioned(x, taps))


def conditioned(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Every channel through `taps`, for the samples whose past is within `x`: all but the first few."""
    out = np.zeros((max(len(x) - len(taps) + 1, 0), x.shape[1]))
    _convolve(np.require(x, float, ["C", "W"]).ravel(), taps, x.shape[1], out.ravel())
    return out


def noise_spectrum(x: np.ndarray, taps: np.ndarray, n_fft: int) -> np.ndarray:
    """The spectrum, after the conditioner `taps`, of white noise as strong as `x`. ε scales it."""
    return np.abs(np.fft.rfft(taps * common_rms(x), n_fft)) ** 2


@kernel
def _convolve(interleaved: np.ndarray, taps: np.ndarray, n_channels: int, out: np.ndarray) -> None:
    for k in range(len(taps)):
        delayed = interleaved[(len(taps) - 1 - k) * n_channels :]
        for s in range(len(out)):
            out[s] += taps[k] * delayed[s]
