"""Multiple decorrelation: speech changes in level, so covariances at several times determine the mixing.

Der's Eqs 3 and 4 descend on the mixing matrix, and often stall. Diagonalising the same matrices does not.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms._kernels.inverse import invert
from bssworkbench.algorithms.base import (
    BatchAlgorithm,
    Method,
    Problem,
    iterations_setting,
)
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser
from bssworkbench.algorithms.instantaneous.start import start_angle_setting, start_matrix
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.whitening import whiten

RULE = r"""
$R_k = E[x x^T]$ in window $k$
By rotations: make every $W R_k W^T$ nearly diagonal.
By the gradient, with $W = A^{-1}$:
$\Lambda_k = \mathrm{diag}(W R_k W^T)$ (Eq. 3)
$E_k = R_k - A \Lambda_k A^T$
$\Delta A = \mu \sum_k E_k A \Lambda_k$ (Eq. 4)
"""

_MOST_MEASUREMENTS = 10_000
_MOST_SWEEPS = 50
_BATCH_SAMPLES = 2**17


@kernel
def _cost_and_direction(r: np.ndarray, a: np.ndarray, w: np.ndarray) -> tuple[float, np.ndarray]:
    """J = Σ ‖E(k)‖², and Σ E(k) A Λ(k), which is −1/4 of its gradient in A."""
    n = len(a)
    cost, direction, powers = 0.0, np.zeros((n, n)), np.empty(n)
    for k in range(len(r)):
        for s in range(n):  # Eq. 3
            powers[s] = 0.0
            for i in range(n):
                for j in range(n):
                    powers[s] += w[s, i] * r[k, i, j] * w[s, j]
        for i in range(n):
            for j in range(n):
                error = r[k, i, j]
                for s in range(n):
                    error -= a[i, s] * powers[s] * a[j, s]
                cost += error * error
                for s in range(n):
                    direction[i, s] += error * a[j, s] * powers[s]
    return cost, direction


@kernel
def _descend(r: np.ndarray, a: np.ndarray, w: np.ndarray, mu: float) -> None:
    _, direction = _cost_and_direction(r, a, w)
    for i in range(len(a)):
        for j in range(len(a)):
            if i != j:
                a[i, j] += mu * direction[i, j]  # Eq. 4
    invert(a, w)


class Parameters(Settings):
    solver: Literal["rotations", "gradient"] = setting(
        "rotations",
        "rotations whitens, then diagonalises the covariances jointly. gradient is the report's Eqs 3 and 4: "
        "it needs one microphone per source and an RMS near 0.06, and even then it often fails.",
    )
    step_size: float = setting(
        80.0,
        "For the gradient solver only.",
        low=1e-6,
        high=1e6,
        label="Step size μ",
        log=True,
        live=True,
        only_if="solver=gradient",
    )
    iterations: int = iterations_setting(8000)
    window: int = setting(400, "The length of each measurement.", low=8, high=1_000_000, unit="samples")
    measurements: int | None = setting(
        None,
        "How many covariances to measure. Automatically, as many as fit.",
        low=2,
        high=_MOST_MEASUREMENTS,
        label="Measurements K",
    )
    spacing: int | None = setting(
        None,
        "From one measurement to the next. Automatically they are spread over the whole signal.",
        low=1,
        high=100_000_000,
        unit="samples",
        advanced=True,
    )
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


def covariances(x: np.ndarray, p: Parameters) -> np.ndarray:
    """R(k) of x[channel, sample]: [k, i, j]."""
    room = x.shape[1] - p.window
    count = p.measurements or int(np.clip(room // (p.spacing or p.window) + 1, 2, _MOST_MEASUREMENTS))
    spacing = p.spacing or max(room // (count - 1), 1)
    if (count - 1) * spacing > room:
        raise InputError(
            f"window: {count} measurements of {p.window} samples, {spacing} apart, "
            f"do not fit in the signal's {x.shape[1]} samples"
        )
    windows = sliding_window_view(x, p.window, axis=1)[:, ::spacing][:, :count]
    batches = np.array_split(windows, min(count, count * p.window // _BATCH_SAMPLES + 1), axis=1)
    sums = parallel_map(lambda batch: np.einsum("ikt,jkt->kij", batch, batch, order="C"), batches)
    return np.concatenate(sums, dtype=float) / p.window


class Rotations(JointDiagonaliser[Parameters]):
    @property
    def n_steps(self) -> int:
        """Rotations need a few sweeps. The gradient's thousands would squeeze them into one plotted point."""
        return min(self.parameters.iterations, _MOST_SWEEPS)


@dataclass
class State:
    a: np.ndarray  # the estimate of the mixing matrix, with a unit diagonal
    w: np.ndarray  # its inverse, above the row that `invert` needs for itself


class Descent(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n = problem.n_sources
        if n != problem.n_microphones:
            raise InputError("solver: gradient needs one microphone per source; rotations can use more")
        require_memory(8 * problem.x.size, "the gradient solver")
        self._r = covariances(problem.x.T.astype(float), parameters)
        self.state = State(np.eye(n), np.eye(n + 1, n))
        if (given := start_matrix(parameters, problem)) is not None:
            a = np.linalg.inv(given)
            self.state.a[:] = a / np.copysign(np.abs(a.diagonal()).clip(1e-3 * np.abs(a).max()), a.diagonal())
            self.state.w[:-1] = np.linalg.inv(self.state.a)

    def step(self) -> None:
        _descend(self._r, self.state.a, self.state.w, self.parameters.step_size)

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.w[:-1])

    def tracks(self) -> dict[str, float]:
        return {"cost": _cost_and_direction(self._r, self.state.a, self.state.w)[0]}


def build(parameters: Parameters, problem: Problem) -> BatchAlgorithm[Parameters]:
    if parameters.solver == "gradient":
        return Descent(parameters, problem)
    whitening, z = whiten(problem.x, problem.n_sources)
    return Rotations(parameters, problem, whitening, covariances(z, parameters))


METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="L. Parra and C. Spence, Convolutive blind source separation based on multiple decorrelation, "
    "1998; Der (2001), Eqs 3 and 4",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
