"""Parra and Spence's multiple decorrelation: `multiple-decorrelation` for convolved mixtures.

Speech changes in level, so its cross-power spectra in several stretches of time determine W in each bin, up
to an order. Filters much shorter than the transform have smooth responses, which ties the bins' orders.

Numbers in comments are those of the equations in `RULE`.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import abs2, as_complex, as_real, conj
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms.base import (
    BatchAlgorithm,
    Method,
    Problem,
    iterations_setting,
)
from bssworkbench.algorithms.convolutive.widening_taper import widening_taper
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import common_rms
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import Stft, fft_size_near

RULE = r"""
(1) $R_k(\omega) = E[x x^H]$ in stretch $k$
(2) $E_k = \text{off-diag}\ (W R_k W^H)$
(3) $J = \sum_\omega \sum_k m_k \|E_k\|^2$
(4) $\partial J / \partial W^* = 2 \sum_k m_k E_k W R_k$
(5) Descend, with $W_{ii} = 1$ and $Q$ taps in each $W_{ij}$.
"""

_FILTER = 0.064  # seconds
_RATIO = 4  # of the transform's length T to Q
_QUIET = 1e-2  # of a bin's mean power: a stretch below this counts for less
_EMPTY = 1e-5  # of the mean power of all bins: and so does a bin below this
_LEAST_STEP = 1e-3
_GROWTH = 1.05  # of the step size, while J falls
_BEFORE = 1 / 8  # the share of the taps that come before lag 0
_FIRST_REACH = 1 / 512  # of Q: the lag at which the first step is halved
_DOUBLING = 40  # iterations in which that lag doubles


def cross_powers(x: np.ndarray, stft: Stft, levels: np.ndarray, n_stretches: int) -> np.ndarray:
    """√m_k R_k of x / levels, as [k, i, j, bin]. The weight m_k is 1 / power², so loudness does not count."""

    def measure(stretch: np.ndarray) -> np.ndarray:
        r = np.zeros((len(levels), len(levels), stft.n_bins), np.complex64)
        for frames in np.array_split(stretch, -(-len(stretch) // 32)):
            spectra = stft.analyse_block(x, slice(frames[0], frames[-1] + 1)) / levels[:, None, None]
            r += np.einsum("itf,jtf->ijf", spectra, spectra.conj()) / len(stretch)  # (1)
        return r

    frames = np.arange(stft.n_frames(len(x)))
    r = np.array(parallel_map(measure, np.array_split(frames, min(n_stretches, len(frames)))))
    powers = np.einsum("kiif->kf", r).real
    powers += _QUIET * powers.mean(axis=0) + (_EMPTY * powers.mean() or 1)
    return r / (powers[:, None, None] * len(r) ** 0.5)


@kernel
def _in_each_bin(cross_powers: np.ndarray, responses: np.ndarray, costs: np.ndarray, out: np.ndarray) -> None:
    """Each bin's term of J, and (4). A number holds the 16 bins of a tile."""
    R, W, J, gradient = as_complex(cross_powers), as_complex(responses), as_real(costs), as_complex(out)
    n = W.shape[1]
    WR = simd.complex_empty((n, n))
    for f in range(len(W)):
        for k in range(R.shape[1]):
            for i in range(n):
                for j in range(n):
                    WR[i, j] = algebra.inner(R[f, k, j], W[f, i])  # since R is Hermitian
            for i in range(n):
                for j in range(i):
                    e = algebra.inner(W[f, j], WR[i])  # (2): element ij of E_k, and the conjugate of ji
                    J[f] += 2 * abs2(e)  # (3)
                    for m in range(n):
                        gradient[f, i, m] += 2 * e * WR[j, m]  # (4)
                        gradient[f, j, m] += 2 * conj(e) * WR[i, m]


def cost_and_gradient(r: np.ndarray, taps: np.ndarray, fft_size: int) -> tuple[float, np.ndarray]:
    """J as a mean over frequency, and its gradient in the taps that are free to change. `r` is tiled.

    J does not change if all the filters are delayed alike, so it does not matter which tap is lag 0.
    """
    from scipy.fft import irfft, rfft

    n, n_bins = len(taps), fft_size // 2 + 1
    w = tiles.to_tiles(rfft(taps, fft_size))
    costs, gradient = np.zeros((len(w), simd.VECTOR_SIZE), np.float32), np.zeros_like(w)
    _in_each_bin(r, w, costs, gradient)
    by_bin = costs.ravel()[:n_bins]
    cost = (2 * by_bin.sum(dtype=float) - by_bin[0] - by_bin[-1]) / fft_size  # negative frequencies too
    by_tap = 2 * irfft(tiles.complex_from_tiles(gradient, n_bins))[..., : taps.shape[2]]  # (5)
    by_tap[range(n), range(n)] = 0
    return float(cost), by_tap


class Parameters(Settings):
    taps: int | None = setting(
        None,
        "Q, the length of each cross filter. The transform is four times as long. Automatic: 64 ms.",
        low=4,
        high=16_384,
        log=True,
    )
    measurements: int = setting(
        16, "Into how many stretches the signal is cut.", low=2, high=1_000, label="Measurements K"
    )
    iterations: int = iterations_setting(300)
    momentum: float = setting(
        0.95,
        "The share of each step that is added to the next. The paper has 0.",
        low=0,
        high=0.999,
        live=True,
    )


@dataclass
class State:
    taps: np.ndarray  # [output, input, tap], for microphones of one level
    cost: float
    gradient: np.ndarray
    change: np.ndarray  # of the taps, in the last step
    step_size: float = 1.0
    iteration: int = 0


class ParraSpence(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        x, n = problem.x, problem.n_sources
        q = parameters.taps or fft_size_near(_FILTER * problem.sample_rate)
        self._stft, self._origin = Stft(_RATIO * q, _RATIO * q // 4), int(_BEFORE * q)
        require_memory(24 * parameters.measurements * n * n * self._stft.n_bins, "parra-spence at this size")
        self._levels = np.array([common_rms(x[:, m, None]) for m in range(n)], np.float32)
        self._r = tiles.to_tiles(cross_powers(x, self._stft, self._levels, parameters.measurements))
        taps = np.zeros((n, n, q), np.float32)
        taps[..., self._origin] = np.eye(n)
        self.state = State(taps, *cost_and_gradient(self._r, taps, self._stft.fft_size), np.zeros_like(taps))

    def step(self) -> None:
        """A step that would raise J is not taken, and the next is shorter and has no momentum."""
        old = self.state
        old.iteration += 1
        taper = widening_taper(old.taps.shape[2], self._origin, _FIRST_REACH, old.iteration / _DOUBLING)
        change = self.parameters.momentum * old.change - old.step_size * taper * old.gradient
        cost, gradient = cost_and_gradient(self._r, old.taps + change, self._stft.fft_size)
        if cost < old.cost:
            self.state = State(
                old.taps + change, cost, gradient, change, _GROWTH * old.step_size, old.iteration
            )
        else:
            old.change, old.step_size = np.zeros_like(change), max(old.step_size / 2, _LEAST_STEP)

    def demixer(self) -> FirDemixer:
        return FirDemixer(
            self.state.taps * (self._levels[:, None] / self._levels)[..., None].astype(float), self._origin
        )

    def tracks(self) -> dict[str, float]:
        return {"cost": self.state.cost}


METHOD = Method(
    Parameters,
    ParraSpence,
    rule=RULE,
    reference="L. Parra and C. Spence, Convolutive blind separation of non-stationary sources, "
    "IEEE TSAP 8(3), 2000",
    mixture="convolutive",
    online=False,
)
