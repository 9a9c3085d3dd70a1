"""Picard: maximum-likelihood ICA by L-BFGS, preconditioned with the Hessian that independent outputs have.

It finds the same W as Infomax or, kept orthogonal, as FastICA, but in far fewer iterations where the sources
are not truly independent, as in EEG. Gradients and steps are relative: they describe E in W ← (I + E) W.

Numbers in comments are those of the equations in `RULE`.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.rotation import time_average
from bssworkbench.algorithms.instantaneous.start import first_rotation, start_angle_setting, start_matrix
from bssworkbench.algorithms.scores import tanh
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.whitening import whiten

RULE = r"""
Whiten $x$ to $z$. With $y = W z$:
(1) Sign: $s_i = \mathrm{sgn}(E[\tanh^{\prime} y_i] E[y_i^2]$ ${}- E[y_i \tanh y_i])$ if extended, or 1
(2) Score: $\psi_i = s_i \tanh y_i + c y_i$
(3) Loss: $L = \sum_i E[s_i \log \cosh y_i + c y_i^2 / 2]$ ${}- \log |\det W|$
(4) Gradient: $G = E[\psi y^T] - I$
(5) Hessian: $(H p)_{ij} = E[\psi_i^{\prime} y_j^2] p_{ij} + p_{ji}$
(6) L-BFGS finds a direction $p$ from $G$, $H$ and the last steps.
(7) $W \leftarrow (I + \alpha p) W$, halving $\alpha$ until $L$ falls
The orthogonal form has, with $\kappa_i = E[\psi_i^{\prime}] - E[\psi_i y_i]$:
(8) $G \leftarrow (G - G^T) / 2$ and $(H p)_{ij} = (\kappa_i + \kappa_j) p_{ij} / 2$
(9) $W \leftarrow \exp(\alpha p) W$
"""

_LEAST_CURVATURE = 0.01  # λ_min: H's eigenvalues are raised to this, so that p points downhill
_LONGEST_STEP = 0.5  # of a row of p; longer ones are nearly always halved
_HALVINGS = 10
_ROUGH = 0.003  # the gradient down to which every form only rotates: that is quicker, and settles the signs
_ROUNDING = 1e-7  # of the loss, for each output
_BLOCK = 2**14  # channels times samples that stay in the processor's cache
_SHORTEST_BLOCK = 512  # samples, below which matrix products lose speed


class Parameters(Settings):
    orthogonal: bool = setting(
        True,
        "Keep the outputs uncorrelated, as FastICA does (Picard-O). Without this it has Infomax's solution, "
        "which takes longer but can be more exact.",
    )
    extended: bool = setting(
        True, "Also find sources with flat densities, such as tones, and not only peaked ones such as speech."
    )
    iterations: int = iterations_setting(500)
    tolerance: float = setting(
        1e-6, "Stop once no element of the gradient is above this.", low=0, high=0.1, advanced=True
    )
    memory: int = setting(
        7,
        "How many steps L-BFGS remembers. With 0 it is a quasi-Newton method.",
        low=0,
        high=100,
        advanced=True,
    )
    seed: int = setting(
        0, "Chooses the random first rotation.", low=0, high=2**31 - 1, advanced=True, role="seed"
    )
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


class Moments(NamedTuple):
    """All that the rule needs to know of the outputs y = W z, whatever their signs."""

    w: np.ndarray
    y_y: np.ndarray  # E[y yᵀ]
    tanh_y: np.ndarray  # E[tanh(y) yᵀ]
    slope_y2: np.ndarray | None  # E[tanh′(y_i) y_j²], or None while W is kept orthogonal
    slope: np.ndarray  # E[tanh′(y_i)]
    log_cosh: np.ndarray  # E[log cosh y_i]


class Point(NamedTuple):
    """The loss and its derivatives at one W."""

    loss: float
    gradient: np.ndarray
    h: np.ndarray  # the coefficient of p_ij in (H p)_ij


def signs(m: Moments, p: Parameters) -> np.ndarray:
    """1 for an output that is taken to be peaked, and −1 for a flat one."""
    return np.where(p.extended & (m.slope * m.y_y.diagonal() < m.tanh_y.diagonal()), -1.0, 1.0)  # (1)


def evaluate(m: Moments, s: np.ndarray, p: Parameters) -> Point:
    c = float(p.extended and not p.orthogonal)  # without c y² / 2, a flat density would have no finite area
    loss = s @ m.log_cosh + c * m.y_y.trace() / 2 - np.linalg.slogdet(m.w)[1]  # (3)
    g = s[:, None] * m.tanh_y + c * m.y_y - np.eye(len(s))  # (2) and (4)
    if m.slope_y2 is None:
        kappa = s * (m.slope - m.tanh_y.diagonal())
        return Point(loss, (g - g.T) / 2, (kappa[:, None] + kappa) / 2)  # (8)
    return Point(loss, g, s[:, None] * m.slope_y2 + c * m.y_y.diagonal())  # (5)


def solve_hessian(point: Point, g: np.ndarray, orthogonal: bool) -> np.ndarray:
    """H⁻¹ g. In (5), elements ij and ji are a system of their own, with the matrix [[h_ij, 1], [1, h_ji]].

    H holds only near a solution. While the gradient is large, a floor as large saves most of the halvings.
    """
    h, floor = point.h, max(_LEAST_CURVATURE, np.abs(point.gradient).max())
    if orthogonal:
        return g / np.maximum(h, floor)  # (8)
    least_eigenvalues = (h + h.T - np.sqrt((h - h.T) ** 2 + 4)) / 2
    raised = h + np.maximum(floor - least_eigenvalues, 0)
    result = (raised.T * g - g.T) / (raised * raised.T - 1)
    np.fill_diagonal(result, g.diagonal() / (h.diagonal() + 1))
    return result


def direction(point: Point, memory: list[tuple[np.ndarray, np.ndarray]], orthogonal: bool) -> np.ndarray:
    """(6): Nocedal's two loops over the past steps and the changes of G that they made, with H between."""
    q, amounts = -point.gradient, []
    for step, change in reversed(memory):
        amounts.append(np.vdot(step, q) / np.vdot(step, change))
        q = q - amounts[-1] * change
    p = solve_hessian(point, q, orthogonal)
    for step, change in memory:
        p += (amounts.pop() - np.vdot(change, p) / np.vdot(step, change)) * step
    return p / max(1, np.linalg.norm(p, axis=1).max() / _LONGEST_STEP)


def moved(w: np.ndarray, step: np.ndarray, orthogonal: bool) -> np.ndarray:
    from scipy.linalg import expm

    return expm(step) @ w if orthogonal else w + step @ w  # (9) or (7)


def has_fallen(old: Point, new: Point, step: np.ndarray) -> bool:
    """Whether the loss is lower. Where rounding hides that, the mean of the slopes at both ends tells."""
    if abs(new.loss - old.loss) < _ROUNDING * len(step):
        return bool(np.vdot(old.gradient + new.gradient, step) < 0)
    return bool(new.loss < old.loss)


def _sums(w: np.ndarray, z: np.ndarray, hessian: bool, start: int, stop: int) -> np.ndarray:
    """The last four of `Moments` side by side, as sums over the samples from `start` to `stop`."""
    n = len(w)
    length = max(_BLOCK // n, _SHORTEST_BLOCK)
    sums, scratch = np.zeros((n, 2 * n + 2)), tiles.empty(2, n * length)
    for first in range(start, stop, length):
        block = z[:, first : min(first + length, stop)]
        y, tanh_y = scratch[:, : block.size].reshape(2, n, -1)
        _apply_tanh(np.matmul(w, block, out=y), tanh_y, sums)
        sums[:, :n] += tanh_y @ y.T
        if hessian:
            sums[:, n : 2 * n] += (
                np.subtract(1, np.square(tanh_y, out=tanh_y), out=tanh_y) @ np.square(y, out=y).T
            )
    return sums


@kernel
def _apply_tanh(y: np.ndarray, tanh_y: np.ndarray, sums: np.ndarray) -> None:
    """Fill in tanh y, and add each row's Σ tanh′ y and Σ log cosh y to the last two columns of `sums`.

    As log cosh y = |y| − log(1 + |tanh y|), one logarithm of a product serves many samples.
    """
    one = np.float32(1)
    for i in range(len(y)):
        for first in range(0, y.shape[1], 512):
            row, out = y[i, first : first + 512], tanh_y[i, first:]
            slopes, magnitudes, product = np.float32(0), np.float32(0), np.float64(1)
            for t in range(len(row)):
                out[t] = value = tanh(row[t])
                slopes += one - value * value
                magnitudes += abs(row[t])
                product *= np.float64(one + abs(value))
            sums[i, -2] += slopes
            sums[i, -1] += magnitudes - np.log(product)


@dataclass
class State:
    moments: Moments
    signs: np.ndarray
    point: Point
    memory: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # (step, change of G)
    stalled: bool = False  # no step lowers the loss, within rounding


class Picard(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n = problem.n_sources
        self._whitening, self._z = whiten(problem.x, n)
        self.given_start = start_matrix(parameters, problem)
        self._restart(first_rotation(self.given_start, self._whitening, parameters.seed), True)

    def _restart(self, w: np.ndarray, orthogonal: bool) -> None:
        m = self._moments(w, orthogonal)
        s = signs(m, self.parameters)
        self.state = State(m, s, evaluate(m, s, self.parameters))

    def step(self) -> None:
        state, p = self.state, self.parameters
        old, orthogonal = state.point, state.moments.slope_y2 is None
        step = direction(old, state.memory, orthogonal)
        for _ in range(_HALVINGS):
            m = self._moments(moved(state.moments.w, step, orthogonal), orthogonal)
            if has_fallen(old, new := evaluate(m, state.signs, p), step):
                self._accept(m, new, step)
                break
            step = step / 2
        else:  # the memory may have misled it, so the next step does without
            state.stalled, state.memory = not state.memory, []
        if orthogonal and not p.orthogonal and (self.converged or self.tracks()["gradient"] < _ROUGH):
            self._restart(self.state.moments.w, orthogonal=False)

    def _accept(self, m: Moments, new: Point, step: np.ndarray) -> None:
        state, p = self.state, self.parameters
        s, change = signs(m, p), new.gradient - state.point.gradient
        if np.any(s != state.signs):  # the loss is now another function
            self.state = State(m, s, evaluate(m, s, p))
        else:  # a step along which the loss curves downwards would spoil later directions
            memory = state.memory + [(step, change)] * bool(np.vdot(step, change) > 0)
            self.state = State(m, s, new, memory[max(len(memory) - p.memory, 0) :])

    @property
    def converged(self) -> bool:
        return self.state.stalled or self.tracks()["gradient"] < self.parameters.tolerance

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.moments.w @ self._whitening)

    def tracks(self) -> dict[str, float]:
        point = self.state.point
        return {"cost": float(point.loss), "gradient": float(np.abs(point.gradient).max())}

    def _moments(self, w: np.ndarray, orthogonal: bool) -> Moments:
        n, sums = len(w), partial(_sums, w.astype(np.float32), self._z, not orthogonal)
        means = time_average(sums, self._z.shape[1])
        slope_y2 = None if orthogonal else means[:, n : 2 * n]
        return Moments(w, w @ w.T, means[:, :n], slope_y2, means[:, -2], means[:, -1])


METHOD = Method(
    Parameters,
    Picard,
    rule=RULE,
    reference="P. Ablin, J.-F. Cardoso and A. Gramfort, Faster independent component analysis by "
    "preconditioning with Hessian approximations, IEEE TSP 66(15), 2018, and Faster ICA under orthogonal "
    "constraint, ICASSP 2018",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
