"""Score functions φ = g''/g' = p'/p, shared by every algorithm of the Infomax family (Der, section 2.4.3).

A kernel takes a `Score` and calls `phi`. The signs are the report's: φ opposes u.
"""

from typing import Any, Literal, NamedTuple

import numpy as np

from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel

ScoreName = Literal["tanh", "laplacian", "extended"]

# The shapes of density that an output may be assumed to have. "extended" switches between the last two.
# Its peaked shape is tanh's: the published one, −u − tanh u, is unbounded, so loud speech upsets it.
TANH, LAPLACIAN, SUPER_GAUSSIAN, SUB_GAUSSIAN = range(4)
SHAPES = {"tanh": TANH, "laplacian": LAPLACIAN, "extended": SUPER_GAUSSIAN, "sub-gaussian": SUB_GAUSSIAN}

# Long enough to span syllables: a vowel alone looks sub-Gaussian.
_SWITCH_SECONDS = 1.0

# Single-precision constants, all exact, so that `tanh` computes in the precision of its argument.
_P0, _P1, _P2, _Q1, _Q2, _Q3 = np.array([135135, 17325, 378, 62370, 3150, 28], np.float32)
_HALF, _SATURATION = np.array([0.5, 5], np.float32)


def score_setting(default: ScoreName) -> Any:
    """Declare the parameter `score`.

    Parameters
    ----------
    default : {"tanh", "laplacian", "extended"}

    Examples
    --------
    >>> from bssworkbench.base.settings import Settings
    >>> class Parameters(Settings):
    ...     score: ScoreName = score_setting("tanh")
    ...     alpha: float | None = alpha_setting()
    >>> Parameters().score
    'tanh'
    """
    return setting(
        default,
        "The density assumed for the sources. tanh and laplacian suit peaked ones such as speech; "
        "extended also finds flat ones such as tones.",
    )


def alpha_setting() -> Any:
    """Declare the parameter `alpha`, the score's scale. See `score_setting` for an example."""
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


class Score(NamedTuple):
    """The score of each output. Keep it in the algorithm's state, since `switch_shape` alters it.

    Examples
    --------
    >>> score = Score.start("laplacian", None, variance=0.5, n_outputs=2, sample_rate=16_000)
    >>> phi(score.shapes[0], score.alpha, 0.3)
    -2.0
    """

    shapes: np.ndarray  # (outputs,) TANH, LAPLACIAN, ...
    alpha: float
    moments: np.ndarray  # (outputs, 4) running means, from zero, of sech²u, u², u tanh u and 1
    rate: float  # of those means, per sample
    extended: bool  # whether the shapes are to be switched

    @classmethod
    def start(
        cls, name: ScoreName, alpha: float | None, variance: float, n_outputs: int, sample_rate: int
    ) -> "Score":
        """The score before any sample has been seen.

        Parameters
        ----------
        name : {"tanh", "laplacian", "extended"}
        alpha : float or None
            The scale α. None means 1, except that the Laplacian is matched to `variance` (Der, Eq. 18).
        variance : float
            Of the signal that the algorithm learns from, after any normalisation.
        n_outputs, sample_rate : int
        """
        if alpha is None:
            alpha = np.sqrt(2 / variance) if name == "laplacian" else 1.0  # Eq. 18
        shapes = np.full(n_outputs, SHAPES[name], np.int64)
        rate = 1 / (_SWITCH_SECONDS * sample_rate)
        return cls(shapes, float(alpha), np.zeros((n_outputs, 4)), rate, name == "extended")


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
    """The score φ(u) of one sample. Kernels can call it.

    Parameters
    ----------
    shape : int
        One of the values of `SHAPES`.
    alpha : float
        The scale α, which is larger for a narrower density.
    u : float

    Returns
    -------
    float
        −2α tanh αu; −α sgn u for LAPLACIAN; or −α (αu − tanh αu) for SUB_GAUSSIAN.

    Examples
    --------
    >>> round(phi(TANH, 1.0, 0.5), 4)
    -0.9242
    """
    if shape == LAPLACIAN:
        return -alpha * ((u > 0) - (u < 0))
    v = alpha * u
    t = tanh(v)
    return -alpha * (v - t if shape == SUB_GAUSSIAN else 2 * t)


@kernel
def switch_shape(score: Score, i: int, u: float) -> None:
    """Update an extended score, in place, with one sample of an output. Kernels can call it.

    The shape follows the sign of E[sech²v] E[v²] − E[v tanh v], v = αu (Lee, Girolami and Sejnowski, 1999).

    Parameters
    ----------
    score : Score
    i : int
        The output.
    u : float
        Its sample.

    Examples
    --------
    >>> score = Score.start("extended", None, 1.0, 1, 100)
    >>> for u in np.sin(np.arange(300)):  # a tone has a flat density
    ...     switch_shape(score, 0, u)
    >>> bool(score.shapes[0] == SUB_GAUSSIAN)
    True
    """
    means, v = score.moments, score.alpha * u
    t = tanh(v)
    for k, value in enumerate((1 - t * t, v * v, v * t, 1.0)):
        means[i, k] += score.rate * (value - means[i, k])
    peaked = means[i, 0] * means[i, 1] >= means[i, 2] * means[i, 3]
    score.shapes[i] = SUPER_GAUSSIAN if peaked else SUB_GAUSSIAN


def log_density(shape: int, alpha: float, u: np.ndarray) -> np.ndarray:
    """log p(u) for the density that a shape assumes, of unit area. Its derivative is `phi`.

    Parameters
    ----------
    shape : int
        One of the values of `SHAPES`.
    alpha : float
        The scale α, which is larger for a narrower density.
    u : ndarray

    Returns
    -------
    ndarray, shaped like `u`

    Examples
    --------
    >>> log_density(LAPLACIAN, 2.0, np.array([0.0, 1.0]))
    array([ 0., -2.])
    """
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
