"""Torkkola's feedback network of adaptive cross filters (Der, section 2.3.1, Eqs 11-13)."""

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms._kernels.feedback_loop import Network, NetworkParameters, network_step_setting
from bssworkbench.algorithms.base import Method, Problem, passes_setting
from bssworkbench.algorithms.demixers.feedback import close_loop, feed_back
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import inline_kernel

RULE = r"""
$u_i(t) = w_{ii} x_i(t)$ ${}+ \sum_{j \ne i} \sum_k w_{ijk} u_j(t - k)$ (Eq. 11)
$\Delta w_{ijk} = \mu \varphi(u_i) u_j(t - k)$ (Eq. 13)
"""


@inline_kernel
def output(gains: ndarray, taps: ndarray, x: ndarray, u: ndarray, t: int, scratch: ndarray) -> None:
    """Eq. 11. u[i, M + t] is u_i(t), gains[i] is w_ii, and taps[i, j, M − k] is w_ijk."""
    for i in range(len(gains)):
        u[i, taps.shape[2] - 1 + t] = gains[i] * x[t, i]
    feed_back(taps, u, t)  # the sum over j and k
    close_loop(taps, scratch, u, t)  # the taps at lag 0, which stay at zero without `lag_zero`


@inline_kernel
def update(
    gains: ndarray,
    taps: ndarray,
    x: ndarray,
    u: ndarray,
    t: int,
    i: int,
    phi: float,
    steps: tuple,
) -> None:
    mu, mu_gain, n_taps = steps
    gains[i] += mu_gain * (phi * x[t, i] + 1 / gains[i])  # Eq. 12
    for j in range(len(gains)):
        if j != i:
            for k in range(np.uint64(n_taps)):  # unsigned indices let the loop vectorise
                taps[i, j, k] += mu * phi * u[j, np.uint64(t) + k]  # Eq. 13


class Parameters(NetworkParameters):
    step_size: float = network_step_setting(4e-6)
    passes: float = passes_setting(12)
    taps: int = setting(100, "M, the longest lag of a cross filter.", low=1, high=2048, unit="samples")
    lag_zero: bool = setting(
        True,
        "Give the cross filters a tap at lag 0. Eq. 11 has none, and cannot cancel what arrives at once.",
        label="Tap at lag 0",
    )


class Feedback(Network[Parameters]):
    def __init__(self, p: Parameters, problem: Problem) -> None:
        n = problem.n_sources
        super().__init__(p, problem, (output, update), p.taps, np.zeros((n, n, p.taps + 1)))

    def _steps(self) -> tuple:
        p = self.parameters
        return p.step_size, p.step_size * p.adapt_gains, p.taps + p.lag_zero

    def _cross(self) -> ndarray:
        return self.state.weights[..., ::-1].copy()


METHOD = Method(
    Parameters,
    Feedback,
    rule=RULE,
    reference="Torkkola, IEEE Workshop on Neural Networks for Signal Processing, 1996; Der (2001), Eqs 11-13",
    mixture="convolutive",
    online=True,
)
