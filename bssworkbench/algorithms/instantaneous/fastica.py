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


class Parameters(Settings):
    nonlinearity: Literal["tanh", "cube"] = setting(
        "tanh", "The g of the update. cube seeks extremes of kurtosis, and is more easily swayed by outliers."
    )
    iterations: int = iterations_setting(200)
    tolerance: float = setting(
        1e-6,
        "Stop once no row turns by an angle with 1 − |cos| above this.",
        low=0,
        high=0.1,
        advanced=True,
    )
    seed: int = setting(0, "Chooses the random first rotation.", low=0, high=2**31 - 1, advanced=True)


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
        single = old.astype(np.float32)
        new = nearest_rotation(time_average(lambda a, b: _newton_sums(z, a, b, single, cube), z.shape[1]))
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
def _newton_sums(z: np.ndarray, start: int, stop: int, w: np.ndarray, cube: bool) -> np.ndarray:
    """Row i is the sum of g(u_i) z − g'(u_i) w_i, where u = w z, for the samples from `start` to `stop`."""
    n = len(z)
    sums, g = np.zeros((n, n)), np.empty(_TILE, np.float32)
    for first in range(start, stop, _TILE):
        size = min(_TILE, stop - first)
        for i in range(n):
            for t in range(size):
                g[t] = 0
            for j in range(n):
                weight, channel = w[i, j], z[j, first:]
                for t in range(size):
                    g[t] += weight * channel[t]
            squares = np.float32(0)
            if cube:
                for t in range(size):
                    squares += g[t] * g[t]
                    g[t] *= g[t] * g[t]
            else:
                for t in range(size):
                    g[t] = tanh(g[t])
                    squares += g[t] * g[t]
            slope = 3 * squares if cube else size - squares
            for j in range(n):
                channel, total = z[j, first:], np.float32(0)
                for t in range(size):
                    total += g[t] * channel[t]
                sums[i, j] += total - slope * w[i, j]
    return sums


METHOD = Method(
    Parameters,
    FastIca,
    rule="whiten <b>x</b> to <b>z</b>; <b>w</b><sub>i</sub> ← E[<b>z</b> g(u<sub>i</sub>)] − "
    "E[g′(u<sub>i</sub>)] <b>w</b><sub>i</sub><br>"
    "<b>W</b> ← (<b>W W</b><sup>T</sup>)<sup>−1/2</sup> <b>W</b>",
    reference="A. Hyvärinen, Fast and robust fixed-point algorithms for independent component analysis, 1999",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
