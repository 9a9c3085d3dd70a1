"""The verdict on the components of data that is not sound. docs/data.md gives the rules."""

import math

import numpy as np

from bssworkbench.dsp.whitening import nearest_rotation, whitening_matrix
from bssworkbench.metrics.statistics import standardised
from bssworkbench.metrics.verdict import Verdict

_MOST_COMPONENTS, _MOST_SAMPLES = 64, 20_000  # that are examined
_SAMPLES_PER_WEIGHT = 5  # of the demixing matrix, below which it fits chance
_CORRELATED = 0.3
_LOG_COSH = (0.374567, 0.189767)  # the mean and variance of log cosh u, for a standard Gaussian u
_STANDS_OUT = 3.0  # standard errors
_BETTER, _STEPS = 1.15, 12  # a gain in non-Gaussianity, within so many steps, that shows a mixture
_LAGS = (1, 2, 4, 8, 16, 32)


def judge_components(y: np.ndarray) -> Verdict:
    """The verdict on (samples, components) `y`, the strongest first."""
    n_samples, n = y.shape
    if not (np.isfinite(y).all() and y.any()):
        return Verdict("failed", "the components are zero or out of range", advice="Try another algorithm.")
    if n == 1:
        return Verdict("doubtful", "there is only one component", advice="Ask for more sources.")
    if n_samples < _SAMPLES_PER_WEIGHT * n**2:
        return Verdict(
            "doubtful",
            f"{n_samples:,} samples are few for {n} components",
            "With so few, some components are made by chance.",
            f"Use a longer recording, or at most {math.isqrt(n_samples // _SAMPLES_PER_WEIGHT)} sources.",
        )
    y = standardised(y[:, :_MOST_COMPONENTS])
    u = standardised(y[:: n_samples // _MOST_SAMPLES + 1])
    distances, chance = _non_gaussianity(u), _chance(u)
    by_spectrum = _differ_in_spectrum(y[:_MOST_SAMPLES])
    correlated = np.abs(u.T @ u / len(u) - np.eye(u.shape[1])).max() > _CORRELATED
    if correlated or not (by_spectrum or _is_at_a_maximum(u, distances, chance)):
        return Verdict(
            "doubtful",
            "the components are still mixed",
            "The algorithm has not converged, or it does not seek independence.",
            "Try auto, or more iterations or passes.",
        )
    if np.count_nonzero(distances > chance) < min(2, n - 1) and not by_spectrum:
        return Verdict(
            "doubtful",
            "too few components stand out from Gaussian noise",
            "Any rotation of Gaussian signals is as independent as any other.",
            "Try a high-pass filter or a longer recording; sobi tells sources apart by their spectra.",
        )
    return Verdict("separated", "the components show no sign of being mixed")


def _log_cosh(u: np.ndarray) -> np.ndarray:
    return np.abs(u) + np.log1p(np.exp(-2 * np.abs(u))) - np.log(2)


def _non_gaussianity(u: np.ndarray) -> np.ndarray:
    """|E[log cosh u] − the same for a Gaussian|, whose square is Hyvärinen's approximation of negentropy."""
    return np.abs(_log_cosh(u).mean(axis=0) - _LOG_COSH[0])


def _chance(u: np.ndarray) -> np.ndarray:
    """The non-Gaussianity that a search may find in Gaussian signals with these spectra."""
    r = np.fft.irfft(np.abs(np.fft.rfft(u, 2 * len(u), axis=0)) ** 2, axis=0)[1 : len(u) // 4] / len(u)
    # Fixing the variance takes away the part of log cosh that goes with u². The rest decays as r⁴.
    variance = _LOG_COSH[1] - 0.605706**2 / 2  # that number is E[1 − tanh² u]
    errors = np.sqrt(variance * (1 + 2 * np.sum(r**4, axis=0)) / len(u))
    return errors * (_STANDS_OUT + 2 * np.sqrt(u.shape[1]))  # more components give more directions to search


def _is_at_a_maximum(u: np.ndarray, distances: np.ndarray, chance: np.ndarray) -> bool:
    """Whether some fixed-point steps, starting from the components, find none much further from Gaussian."""
    z = u @ whitening_matrix(u.T @ u / len(u), u.shape[1]).T
    for _ in range(_STEPS):
        g = np.tanh(z)
        z = z @ nearest_rotation(z.T @ g / len(z) - np.diag(1 - np.mean(g**2, axis=0)))
    before, after = (np.maximum(each, chance).sum() for each in (distances, _non_gaussianity(z)))
    return bool(after < _BETTER * before)


def _differ_in_spectrum(y: np.ndarray) -> bool:
    """Whether nearly every pair's autocorrelations differ by much more than its lagged correlation."""
    lagged = np.array([y[lag:].T @ y[:-lag] / len(y) for lag in _LAGS if 4 * lag < len(y)])
    lagged = (lagged + lagged.mT) / 2
    own = lagged.diagonal(0, 1, 2)
    pairs = np.triu_indices(y.shape[1], 1)
    gaps, cross = np.sum((own[:, :, None] - own[:, None]) ** 2, axis=0), np.sum(lagged**2, axis=0)
    return bool(np.mean((gaps > 100 * cross + 0.01)[pairs]) > 0.9)
