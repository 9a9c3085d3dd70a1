"""The verdict on the components of data that is not sound. docs/data.md gives the rules."""

import math
from itertools import combinations

import numpy as np

from bssworkbench.metrics.statistics import standardised
from bssworkbench.metrics.verdict import Verdict

_MOST_COMPONENTS, _MOST_SAMPLES = 16, 20_000  # that are examined
_SAMPLES_PER_WEIGHT = 5  # of the demixing matrix, below which it fits chance
_CORRELATED = 0.3
_LOG_COSH = (0.374567, 0.189767)  # the mean and variance of log cosh u, for a standard Gaussian u
_STANDS_OUT = 4.0  # standard errors
_BETTER = 1.5  # times the negentropy of a pair, if a rotation of it shows that it is still mixed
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
    negentropies, chance = _negentropy(u), _chance(u)
    for i, j in combinations(range(u.shape[1]), 2):
        if _are_mixed(u[:, [i, j]], negentropies[i] + negentropies[j], max(chance[i], chance[j])):
            return Verdict(
                "doubtful",
                f"components {i + 1} and {j + 1} are still mixed",
                "The algorithm has not converged, or it does not seek independence.",
                "Try auto, or more iterations or passes.",
            )
    if np.count_nonzero(negentropies > chance) < min(2, n - 1) and not _differ_in_spectrum(y):
        return Verdict(
            "doubtful",
            "the components are all close to Gaussian",
            "Any rotation of Gaussian signals is as independent as any other.",
            "Try sobi, which tells sources apart by their spectra, or a high-pass filter against drift.",
        )
    return Verdict("separated", "the strongest components are as independent as a matrix can make them")


def _log_cosh(u: np.ndarray) -> np.ndarray:
    return np.abs(u) + np.log1p(np.exp(-2 * np.abs(u))) - np.log(2)


def _negentropy(u: np.ndarray) -> np.ndarray:
    """Hyvärinen's approximation, up to a factor, for each column of unit variance."""
    return (_log_cosh(u).mean(axis=0) - _LOG_COSH[0]) ** 2


def _chance(u: np.ndarray) -> np.ndarray:
    """The negentropy that a Gaussian signal with each column's spectrum may show by chance."""
    r = np.fft.irfft(np.abs(np.fft.rfft(u, 2 * len(u), axis=0)) ** 2, axis=0)[1 : len(u) // 4] / len(u)
    # Fixing the variance takes away the part of log cosh that goes with u². The rest decays as r⁴.
    variance = _LOG_COSH[1] - 0.605706**2 / 2  # that number is E[1 − tanh² u]
    return _STANDS_OUT**2 * variance * (1 + 2 * np.sum(r**4, axis=0)) / len(u)


def _are_mixed(pair: np.ndarray, negentropy: float, chance: float) -> bool:
    """Whether two components are correlated, or a rotation of them is much less Gaussian."""
    if abs(np.mean(pair[:, 0] * pair[:, 1])) > _CORRELATED:
        return True
    angles = np.arange(1, 4) * np.pi / 8
    angles = np.r_[angles, angles + np.pi / 2]
    rotated = _negentropy(standardised(pair @ [np.cos(angles), np.sin(angles)]))
    return bool(rotated.reshape(2, -1).sum(axis=0).max() > _BETTER * negentropy + chance)


def _differ_in_spectrum(y: np.ndarray) -> bool:
    """Whether the components' autocorrelations differ by much more than they are correlated at those lags."""
    lagged = np.array([y[lag:].T @ y[:-lag] / len(y) for lag in _LAGS if 4 * lag < len(y)])
    lagged = (lagged + lagged.mT) / 2
    own = lagged.diagonal(0, 1, 2)
    gaps = np.sum((own[:, :, None] - own[:, None]) ** 2)
    cross = np.sum(lagged**2) - np.sum(own**2)
    return bool(gaps > 100 * cross and np.ptp(own, axis=1).max() > 0.2)
