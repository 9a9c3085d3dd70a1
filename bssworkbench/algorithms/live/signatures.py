"""Which stretches of sound come from one place, judged by the microphones alone.

The outputs cannot be trusted for this: filters that were learnt from a few seconds of a talker may put their
next words on another's output. A spatial signature needs no filters. It is the mean of u uᴴ in each bin, for
the unit vectors u of the whitened spectra, less the part that is the same in all directions.
"""

from collections.abc import Sequence

import numpy as np

from bssworkbench.dsp.stft import Stft, fft_size_near

_WINDOW = 0.128  # seconds
_BAND, _EVERY = (100, 6_000), 2  # Hz; one bin in so many is enough
_LOADING = 1e-3  # of the whitening
_FAINT = 0.01  # of the mean power in a bin: weaker sound counts for less
_AUDIBLE = 0.03  # of the upper quartile of the stretches' powers: a weaker one is a pause
_SAME = 0.75  # cosine: a second of speech has about 0.9 with its own seat, and 0.2 to 0.6 with another


def spectra_of(x: np.ndarray, sample_rate: int) -> np.ndarray:
    """(samples, microphones) to the (bins, microphones, frames) that `same_place` takes."""
    size = fft_size_near(_WINDOW * sample_rate)
    low, high = (round(edge / sample_rate * size) for edge in _BAND)
    return np.ascontiguousarray(Stft(size, size // 2).analyse(x)[..., low:high:_EVERY].transpose(2, 0, 1))


def same_place(stretches: Sequence[np.ndarray]) -> np.ndarray:
    """[stretch, stretch]: true where their signatures agree, and neither is a pause."""
    covariances = np.array([each @ each.conj().mT / each.shape[2] for each in stretches], complex)
    powers = np.einsum("sfmm->sf", covariances).real
    loading = (_LOADING * powers.mean(axis=0) + 1e-20)[:, None, None] * np.eye(covariances.shape[2])
    whitening = np.linalg.inv(np.linalg.cholesky(covariances.mean(axis=0) + loading)).astype(np.complex64)
    signatures = np.array([_signature(whitening @ each) for each in stretches])
    levels = powers.sum(axis=1)
    audible = levels > _AUDIBLE * np.quantile(levels, 0.75)
    return (signatures @ signatures.T > _SAME) & np.outer(audible, audible)


def _signature(white: np.ndarray) -> np.ndarray:
    """A real unit vector, from whitened (bins, microphones, frames)."""
    m = white.shape[1]
    units = white / np.sqrt(np.sum(np.abs(white) ** 2, axis=1, keepdims=True) + _FAINT * m)
    spread = units @ units.conj().mT
    spread -= np.einsum("fmm->f", spread)[:, None, None] / m * np.eye(m)
    spread /= np.sqrt(np.linalg.norm(spread, axis=(1, 2), keepdims=True)) + 1e-10  # evens out the bins
    features = spread.ravel().view(spread.real.dtype)
    return features / (np.linalg.norm(features) + 1e-10)
