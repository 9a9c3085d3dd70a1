"""The filters that look only a little ahead, and whose outputs are nearest to those of the ideal ones.

Ideal demixing filters W reach as far into the future as into the past. Cutting that half off lets the
other talkers back in. But the microphones are correlated, so much of what it did can be done by the taps
that remain: this is the causal Wiener filter, which minimises Σ_f tr (G - W) R (G - W)ᴴ for the mixture's
covariance R. The cost is simple in frequency and the constraint in time, so the alternating direction
method of multipliers (ADMM) takes them in turn.
"""

import numpy as np

from bssworkbench.algorithms.demixers.spectral import multiply
from bssworkbench.algorithms.live.job import Steps
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft

_ITERATIONS = 12
_PENALTY = 0.05  # ADMM's ρ, beside an R whose diagonal is near 1
_RELAXATION = 1.7
_SMOOTHING = 200  # bins


def causal_filters(
    w: np.ndarray, covariances: np.ndarray, ahead: int, n_taps: int, wait: float
) -> Steps[FirMatrix]:
    """The taps from lag -`ahead` on, given W as (bins, outputs, microphones) and R in the same bins."""
    from scipy.fft import irfft, rfft

    size, identity = 2 * len(w) - 2, np.eye(w.shape[2], dtype=np.float32)
    by_bin = _PENALTY * np.linalg.inv(covariances + _PENALTY * identity)
    ideal, pull = (np.ascontiguousarray(a.transpose(1, 2, 0), np.complex64) for a in (w, by_bin))

    def cut(response: np.ndarray) -> np.ndarray:
        taps = irfft(response)
        taps[..., n_taps - ahead : size - ahead] = 0
        return rfft(taps)

    causal, dual = cut(ideal), np.zeros_like(ideal)
    for _ in range(_ITERATIONS):
        yield wait
        free = ideal + multiply(causal - dual - ideal, pull)  # minimises the cost + ρ |G - causal + dual|²
        dual += causal + _RELAXATION * (free - causal)
        causal = cut(dual)
        dual -= causal
    return FirMatrix(np.roll(irfft(causal), ahead, axis=2)[..., :n_taps], ahead)


def flattened_covariances(x: np.ndarray, size: int) -> np.ndarray:
    """R as (bins, microphones, microphones), over the mean power nearby, so that all bands count alike."""
    from scipy.ndimage import uniform_filter1d

    spectra = np.ascontiguousarray(Stft(size, size // 2).analyse(x).transpose(2, 0, 1))
    covariances = spectra @ spectra.conj().mT
    power = uniform_filter1d(covariances.real.diagonal(0, 1, 2).mean(axis=1, dtype=float), _SMOOTHING)
    return covariances / (power + 1e-8 * power.mean() + 1e-20).astype(np.float32)[:, None, None]
