"""FastICA: Newton's method on the white outputs' non-Gaussianity, all rows at once (Der, section 2.4.2)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.rotation import time_average
from bssworkbench.algorithms.scores import tanh
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.whitening import nearest_rotation, whiten

_TILE = 1024  # samples that stay in the nearest cache
_ZERO = np.float32(0)


class Parameters(Settings):
    nonlinearity: Literal["tanh", "cube"] = setting(
        "tanh", "The g of the update. cube seeks extremes of kurtosis, and is more easily swayed by outliers."
    )
    iterations: int = iterations_setting(100)
    tolerance: float = setting(
        1e-6,
        "Stop once no row turns by an angle with 1 − |cos| above this.",
        low=0,
        high=0.1,
        advanced=True,
    )
    seed: int = setting(
        0, "Chooses the random first rotation.", low=0, high=2**31 - 1, advanced=True, role="seed"
    )


@dataclass
class State:
    rotation: np.ndarray  # [output, white channel]
    change: float = 1.0  # the largest 1 − |cos| between a row and its last value


class FastIca(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n = problem.n_sources
        self._whitening, self._z = whiten(problem.x, n)
        self.state = State(nearest_rotation(np.random.default_rng(parameters.seed).normal(size=(n, n))))

    def step(self) -> None:
        z, old, cube = self._z, self.state.rotation, self.parameters.nonlinearity == "cube"
        new = nearest_rotation(time_average(lambda a, b: _newton_sums(z, a, b, old, cube), z.shape[1]))
        cosines = np.sum(new * old, axis=1, keepdims=True)
        # The rule flips the rows of peaked sources at every step, which would only confuse the plots.
        self.state = State(np.where(cosines < 0, -new, new), float(1 - np.abs(cosines).min()))

    @property
    def converged(self) -> bool:
        return self.state.change < self.parameters.tolerance

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.rotation @ self._whitening)

    def tracks(self) -> dict[str, float]:
        return {"change": self.state.change}


@kernel
def _newton_sums(z: np.ndarray, start: int, stop: int, rotation: np.ndarray, cube: bool) -> np.ndarray:
    """Row i is the sum of g(u_i) z − g'(u_i) w_i, where u = w z, for the samples from `start` to `stop`.

    Loads are the bottleneck, so two outputs meet four channels at a time; w is padded with zeros to suit.
    """
    n = len(z)
    w, sums = np.zeros((n + 1, n + 3), np.float32), np.zeros((n + 1, n + 3))
    for i in range(n):
        for j in range(n):
            w[i, j] = rotation[i, j]
    g, h = np.zeros(_TILE, np.float32), np.zeros(_TILE, np.float32)
    for first in range(start, stop, _TILE):
        size = min(_TILE, stop - first)
        for i in range(0, n, 2):
            for j in range(0, n, 4):
                a, b, c, d = _four_channels(z, j, first)
                ga, gb, gc, gd = w[i, j], w[i, j + 1], w[i, j + 2], w[i, j + 3]
                ha, hb, hc, hd = w[i + 1, j], w[i + 1, j + 1], w[i + 1, j + 2], w[i + 1, j + 3]
                for t in range(size):
                    at, bt, ct, dt = a[t], b[t], c[t], d[t]
                    g[t] = (g[t] if j else _ZERO) + ga * at + gb * bt + gc * ct + gd * dt
                    h[t] = (h[t] if j else _ZERO) + ha * at + hb * bt + hc * ct + hd * dt
            g_slope, h_slope = _apply_nonlinearity(g, size, cube), _apply_nonlinearity(h, size, cube)
            for j in range(0, n, 4):
                a, b, c, d = _four_channels(z, j, first)
                ga = gb = gc = gd = ha = hb = hc = hd = _ZERO
                for t in range(size):
                    ga, gb, gc, gd = ga + g[t] * a[t], gb + g[t] * b[t], gc + g[t] * c[t], gd + g[t] * d[t]
                    ha, hb, hc, hd = ha + h[t] * a[t], hb + h[t] * b[t], hc + h[t] * c[t], hd + h[t] * d[t]
                for k in range(4):
                    sums[i, j + k] += (ga, gb, gc, gd)[k] - g_slope * w[i, j + k]
                    sums[i + 1, j + k] += (ha, hb, hc, hd)[k] - h_slope * w[i + 1, j + k]
    return sums[:n, :n]


@kernel
def _apply_nonlinearity(u: np.ndarray, size: int, cube: bool) -> float:
    """Replace u[:size] with g(u), and return the sum of g'(u)."""
    squares = _ZERO
    if cube:
        for t in range(size):
            squares += u[t] * u[t]
            u[t] *= u[t] * u[t]
        return 3 * float(squares)
    for t in range(size):
        u[t] = tanh(u[t])
        squares += u[t] * u[t]
    return size - float(squares)


@kernel
def _four_channels(z: np.ndarray, j: int, first: int) -> tuple[np.ndarray, ...]:
    n = len(z)
    return z[j, first:], z[(j + 1) % n, first:], z[(j + 2) % n, first:], z[(j + 3) % n, first:]


RULE = r"""
Whiten $x$ to $z$. With $u = W z$:
$w_i \leftarrow E[z g(u_i)] - E[g^{\prime}(u_i)] w_i$
$W \leftarrow (W W^T)^{-1/2} W$
"""

METHOD = Method(
    Parameters,
    FastIca,
    rule=RULE,
    reference="A. Hyvärinen, Fast and robust fixed-point algorithms for independent component analysis, 1999",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
