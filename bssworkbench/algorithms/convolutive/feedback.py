"""Torkkola's feedback network of adaptive cross filters (Der, section 2.3.1, Eqs 11-13)."""

import numpy as np

from bssworkbench.algorithms.base import Method, Problem, passes_setting
from bssworkbench.algorithms.convolutive.network import Network, NetworkParameters, step_size_setting
from bssworkbench.algorithms.demixers.feedback import close_loop, feed_back
from bssworkbench.algorithms.scores import SUPER_GAUSSIAN, ScoreFields, phi, switch_shape
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel


class Parameters(NetworkParameters):
    step_size: float = step_size_setting(4e-6)
    passes: float = passes_setting(12)
    taps: int = setting(100, "M, the longest lag of a cross filter.", low=1, high=2048, unit="samples")
    lag_zero: bool = setting(
        True,
        "Give the cross filters a tap at lag 0. Eq. 11 has none, and cannot cancel what arrives at once.",
        label="Tap at lag 0",
    )


class Feedback(Network[Parameters]):
    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        n = problem.n_sources
        super().__init__(parameters, problem, parameters.taps, np.zeros((n, n, parameters.taps + 1)))

    def _run(self, x: np.ndarray, u: np.ndarray, adapting: np.ndarray, score: ScoreFields) -> None:
        p, state = self.parameters, self.state
        rule = p.step_size, p.step_size * p.adapt_gains, p.lag_zero
        _adapt(x, u, adapting, state.gains, state.weights, rule, score)

    def _cross(self) -> np.ndarray:
        return self.state.weights[..., ::-1].copy()


@kernel
def _adapt(
    x: np.ndarray,
    u: np.ndarray,
    adapting: np.ndarray,
    gains: np.ndarray,
    taps: np.ndarray,
    rule: tuple[float, float, bool],
    scoring: ScoreFields,
) -> None:
    """`u` and `taps` are laid out as `feed_back` describes."""
    step, gain_step, lag_zero = rule
    shapes, alpha, moments, rate = scoring
    n, order = len(gains), taps.shape[2] - 1
    n_adapted = np.uint64(order + lag_zero)
    system = np.empty((n, n))
    for t in range(len(x)):
        for i in range(n):
            u[i, order + t] = gains[i] * x[t, i]
        feed_back(taps, u, t)  # Eq. 11
        if lag_zero:
            close_loop(taps, system, u, t)
        if not adapting[t]:
            continue
        first = np.uint64(t)
        for i in range(n):
            if shapes[i] >= SUPER_GAUSSIAN:
                switch_shape(shapes, moments, rate, i, alpha * u[i, order + t])
            score = phi(shapes[i], alpha, u[i, order + t])
            gains[i] += gain_step * (score * x[t, i] + 1 / gains[i])  # Eq. 12
            for j in range(n):
                if j != i:
                    for k in range(n_adapted):
                        taps[i, j, k] += step * score * u[j, first + k]  # Eq. 13


RULE = r"""
$u_i(t) = w_{ii} x_i(t)$ ${}+ \sum_{j \ne i} \sum_k w_{ijk} u_j(t - k)$ (Eq. 11)
$\Delta w_{ijk} = \mu \varphi(u_i) u_j(t - k)$ (Eq. 13)
"""

METHOD = Method(
    Parameters,
    Feedback,
    rule=RULE,
    reference="Torkkola, IEEE Workshop on Neural Networks for Signal Processing, 1996; Der (2001), Eqs 11-13",
    mixture="convolutive",
    online=True,
)
