"""FastICA: Newton's method on the white outputs' non-Gaussianity, all rows at once (Der, section 2.4.2).

Numbers in comments are those of the equations in `RULE`.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from bssworkbench.algorithms._kernels.vectors import aligned_empty, dot, multiply
from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.rotation import time_average
from bssworkbench.algorithms.instantaneous.start import first_rotation, start_angle_setting, start_matrix
from bssworkbench.algorithms.scores import tanh
from bssworkbench.base import storage
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import inline_kernel, kernel
from bssworkbench.dsp.whitening import nearest_rotation, whiten

_TILE = 1024  # samples that fit in the processor's first-level cache

RULE = r"""
Whiten $x$ to $z$. With $u = W z$:
(1) $w_i \leftarrow E[z g(u_i)] - E[g^{\prime}(u_i)] w_i$
(2) $W \leftarrow (W W^T)^{-1/2} W$
"""


def update(w: np.ndarray, z: np.ndarray, n_samples: int, cube: bool) -> np.ndarray:
    """The next W, whose row i is w_iᵀ, from the white signal z[channel, :n_samples]."""
    w = time_average(partial(_newton_sums, w.astype(np.float32), z, cube), n_samples)  # (1)
    return nearest_rotation(w)  # (2), symmetric decorrelation


@kernel
def _newton_sums(w: np.ndarray, z: np.ndarray, cube: bool, start: int, stop: int) -> np.ndarray:
    """(1) for every row, with sums over the samples from `start` to `stop` in place of the means."""
    sums, scratch = np.zeros(w.shape), aligned_empty(_TILE)
    for first in range(start, stop, _TILE):
        u = scratch[: stop - first]
        for i in range(len(w)):
            multiply(w[i], z, first, u)  # u_i = w_iᵀ z
            g_prime = _apply_g(u, cube)  # Σ g′(u_i); u now holds g(u_i)
            for j in range(len(w)):
                sums[i, j] += dot(z[j, first : first + len(u)], u) - g_prime * w[i, j]  # (1)
    return sums


@inline_kernel
def _apply_g(u: np.ndarray, cube: bool) -> float:
    """Replace u by g(u), and return the sum of g′(u)."""
    squares = np.float32(0)
    for t in range(len(u)):
        v = u[t] if cube else tanh(u[t])
        u[t] = v * v * v if cube else v
        squares += v * v
    return 3 * float(squares) if cube else len(u) - float(squares)  # g′ = 3u², or 1 − tanh²u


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
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


@dataclass
class State:
    rotation: np.ndarray  # [output, white channel]
    change: float = 1.0  # the largest 1 − |cos| between a row and its last value


class FastIca(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n = problem.n_sources
        size = n * (len(problem.x) // 16 + 1) * 16  # each row is aligned, as a mapped file is
        memory = storage.zeros((size,)) if 4 * size > storage.LONG_BYTES else aligned_empty(size)
        self._z = memory.reshape(n, -1)
        self._whitening, _ = whiten(problem.x, n, out=self._z[:, : len(problem.x)])
        self.given_start = start_matrix(parameters, problem)
        self.state = State(first_rotation(self.given_start, self._whitening, parameters.seed))

    def step(self) -> None:
        old = self.state.rotation
        new = update(old, self._z, len(self.problem.x), self.parameters.nonlinearity == "cube")
        cosines = np.sum(new * old, axis=1, keepdims=True)
        # (1) negates a super-Gaussian source's row at every step. The sign is arbitrary, so it is kept.
        self.state = State(np.where(cosines < 0, -new, new), float(1 - np.abs(cosines).min()))

    @property
    def converged(self) -> bool:
        return self.state.change < self.parameters.tolerance

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.rotation @ self._whitening)

    def tracks(self) -> dict[str, float]:
        return {"change": self.state.change}


METHOD = Method(
    Parameters,
    FastIca,
    rule=RULE,
    reference="A. Hyvärinen, Fast and robust fixed-point algorithms for independent component analysis, 1999",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
