"""Score functions φ = g''/g' = p'/p, shared by every algorithm of the Infomax family (Der, section 2.4.3).

A kernel takes a `Score`'s fields and calls `phi`. The signs are the report's: φ opposes u.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel

ScoreName = Literal["tanh", "laplacian", "extended"]
ScoreFields = tuple[np.ndarray, float, np.ndarray, float]

# The shapes of density that an output may be assumed to have. "extended" switches between the last two.
# Its peaked shape is that of tanh: the published one, −u − tanh u, is unbounded and jolted by speech.
TANH, LAPLACIAN, SUPER_GAUSSIAN, SUB_GAUSSIAN = range(4)
SHAPES = {"tanh": TANH, "laplacian": LAPLACIAN, "extended": SUPER_GAUSSIAN, "sub-gaussian": SUB_GAUSSIAN}

# Long enough to span syllables: a vowel alone looks sub-Gaussian.
_SWITCH_SECONDS = 1.0

# Single-precision constants, all exact, so that `tanh` computes in the precision of its argument.
_P0, _P1, _P2, _Q1, _Q2, _Q3 = np.array([135135, 17325, 378, 62370, 3150, 28], np.float32)
_HALF, _SATURATION = np.array([0.5, 5], np.float32)


def score_setting(default: ScoreName) -> Any:
    return setting(
        default,
        "The density assumed for the sources. tanh and laplacian suit peaked ones such as speech; "
        "extended also finds flat ones such as tones.",
    )


def alpha_setting() -> Any:
    return setting(
        None,
        "The α of −2α tanh(αu) or −α sgn(u). Automatically it is 1 for tanh, and for laplacian "
        "it is matched to the mixtures' variance (Eq. 18).",
        low=1e-6,
        high=1e6,
        label="Score scale α",
        log=True,
        advanced=True,
    )


@dataclass
class Score:
    """The score of each output. It belongs in an algorithm's state, since `switch_shape` alters it."""

    shapes: np.ndarray  # (outputs,) TANH, LAPLACIAN, ...
    alpha: float
    moments: np.ndarray  # (outputs, 4) running means, from zero, of sech²u, u², u tanh u and 1
    rate: float  # of those means, per sample

    @property
    def fields(self) -> ScoreFields:
        """As one argument for a kernel."""
        return self.shapes, self.alpha, self.moments, self.rate

    @classmethod
    def start(
        cls, name: ScoreName, alpha: float | None, variance: float, n_outputs: int, sample_rate: int
    ) -> "Score":
        """`variance` is that of the signal which drives the update, after any normalisation."""
        if alpha is None:
            alpha = np.sqrt(2 / variance) if name == "laplacian" else 1.0  # Eq. 18
        shapes = np.full(n_outputs, SHAPES[name], np.int64)
        return cls(shapes, float(alpha), np.zeros((n_outputs, 4)), 1 / (_SWITCH_SECONDS * sample_rate))


@kernel
def tanh(u: float) -> float:
    """Within 1e-7, and unlike the library's it vectorises: Lambert's fraction p/q for u/2, then doubled."""
    h = min(max(_HALF * u, -_SATURATION), _SATURATION)
    s = h * h
    p = h * (_P0 + s * (_P1 + s * (_P2 + s)))
    q = _P0 + s * (_Q1 + s * (_Q2 + s * _Q3))
    return (p + p) * q / (p * p + q * q)


@kernel
def phi(shape: int, alpha: float, u: float) -> float:
    if shape == LAPLACIAN:
        return -alpha * ((u > 0) - (u < 0))
    v = alpha * u
    t = tanh(v)
    return -alpha * (v - t if shape == SUB_GAUSSIAN else 2 * t)


@kernel
def switch_shape(shapes: np.ndarray, moments: np.ndarray, rate: float, i: int, scaled: float) -> None:
    """Update output i of the extended score (shapes[i] >= SUPER_GAUSSIAN) with the sample `scaled` = αu.

    The shape follows the sign of E[sech²u] E[u²] − E[u tanh u] (Lee, Girolami and Sejnowski, 1999).
    """
    t = tanh(scaled)
    moments[i, 0] += rate * (1 - t * t - moments[i, 0])
    moments[i, 1] += rate * (scaled * scaled - moments[i, 1])
    moments[i, 2] += rate * (scaled * t - moments[i, 2])
    moments[i, 3] += rate * (1 - moments[i, 3])
    peaked = moments[i, 0] * moments[i, 1] >= moments[i, 2] * moments[i, 3]
    shapes[i] = SUPER_GAUSSIAN if peaked else SUB_GAUSSIAN


def log_density(shape: int, alpha: float, u: np.ndarray) -> np.ndarray:
    """log p(u) for the density that a shape assumes, of unit area. Its derivative is `phi`."""
    v = alpha * np.asarray(u, float)
    if shape == LAPLACIAN:
        return np.log(alpha / 2) - np.abs(v)
    log_cosh = np.logaddexp(v, -v) - np.log(2)
    if shape == SUB_GAUSSIAN:  # two unit Gaussians, at −1 and 1
        return np.log(alpha / np.sqrt(2 * np.pi * np.e)) - v**2 / 2 + log_cosh
    return np.log(alpha / 2) - 2 * log_cosh


def density(shape: int, alpha: float, u: np.ndarray) -> np.ndarray:
    """p(u) = g'(u) (Der, Figs 7 and 8)."""
    return np.exp(log_density(shape, alpha, u))


def squashing(shape: int, alpha: float, u: np.ndarray) -> np.ndarray:
    """g(u), the integral of the density, scaled to run from −1 to 1 (Der, Fig. 9)."""
    grid = np.linspace(0, 20 / alpha, 4001)
    areas = 2 * density(shape, alpha, (grid[1:] + grid[:-1]) / 2) * grid[1]
    return np.sign(u) * np.interp(np.abs(u), grid, np.concatenate([[0], np.cumsum(areas)]))
