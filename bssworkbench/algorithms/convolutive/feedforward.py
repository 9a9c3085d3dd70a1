"""Amari's natural gradient for a matrix of FIR filters (Der, sections 2.3.2 and 2.3.3, Eqs 14-15).

The block form is here: `block_filter` gives a block of outputs u, and `block_update` changes W. The score
φ has the opposite sign to u. The per-sample form computes the same equations, but is a special case of
Matsuoka's fast rule, so it runs `mdp.sample_update` with no taps before lag 0 and `whitening` at 1.
Either form may learn from the linear prediction (LP) residual (section 2.5).
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms._kernels.fir_loops import BlockFilter, SampleFilter, Step
from bssworkbench.algorithms._kernels.vectors import aligned_empty, correlate
from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem, passes_setting, step_size_setting
from bssworkbench.algorithms.convolutive.mdp import sample_update
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import normalise_setting, silence_gate_setting
from bssworkbench.algorithms.scores import ScoreName, alpha_setting, score_setting
from bssworkbench.algorithms.update_signal import UpdateSignal, calibrate, lp_order_setting, lp_window_setting
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel

RULE = r"""
$u(t) = \sum_k W_k x(t - k)$
$\Delta W_k = \frac{\mu}{L} [W_k$ ${}+ \varphi(u(t - L + 1)) p^T(t - k)]$ (Eq. 14)
$p(t) = \sum_q W_{L-1-q}^T u(t - q)$ (Eq. 15)
That is with whitening at 1; less weakens the terms that whiten each output.
"""


@kernel
def block_filter(w: ndarray, x: ndarray, u: ndarray) -> None:
    """Fill in block b of the outputs. x[j] and u[i] span blocks b − 1 and b, of L samples each."""
    n, _, length = w.shape
    for i in range(n):
        u[i, length:] = 0
        for j in range(n):
            correlate(w[i, j, ::-1], x[j, 1:], u[i, length:])  # u_i(t) = Σ_j Σ_k w[i, j, k] x_j(t − k)


@kernel
def block_update(w: ndarray, u: ndarray, phi: ndarray, shares: ndarray, mu: float, whitening: float) -> None:
    """Eq. 14 averaged over a block. w[i, j, k] is entry (i, j) of W_k.

    u[i] is output i over blocks b − 1 and b (2 L samples), and phi[i] is φ(u_i) over block b − 1.
    shares[i, j] is output i's term in p_j (Eq. 15); the caller keeps block b − 1 of it from the last call.
    p[t + 1] is p at sample t of the two blocks. correlate(a, b, out) is out[t] += Σ_k a[k] b[t + k].
    `whitening` is 1 in Der's rule. His section 2.3.3 finds the sums by FFT; at his sizes these are quicker.
    """
    n, _, length = w.shape
    p, weighted, phi_p = aligned_empty(2 * length), aligned_empty(2 * length), aligned_empty(length)
    for j in range(n):
        p[:] = 0
        for i in range(n):
            shares[i, j, length:] = 0
            correlate(w[i, j], u[i], shares[i, j, length:])  # Eq. 15's sum over q, for block b
            for t in range(2 * length):
                p[t] += shares[i, j, t]  # Eq. 15: p_j(t) = Σ_i Σ_q w[i, j, L − 1 − q] u_i(t − q)
        for i in range(n if mu else 0):  # mu is 0 in silence, and while frozen
            for t in range(2 * length):
                weighted[t] = p[t] - (1 - whitening) * shares[i, j, t]  # p_j itself in Der's rule
            phi_p[:] = 0  # Σ_t φ(u_i(t − L + 1)) p_j(t − k), from k = L − 1 down
            correlate(phi[i], weighted[1:], phi_p)
            for k in range(length):
                w[i, j, k] += mu * (whitening * w[i, j, k] + phi_p[length - 1 - k] / length)  # Eq. 14


class Parameters(Settings):
    step_size: float = step_size_setting(
        0.001,
        "μ, for a block of L samples. Per sample it is divided by L, so that both forms keep one pace.",
        low=1e-6,
        high=1,
    )
    passes: float = passes_setting(8)
    taps: int = setting(128, "L, the length of each filter and of a block.", low=1, high=4096)
    form: Literal["block", "per-sample"] = setting(
        "block", "Update once every L samples, or at every sample."
    )
    whitening: float = setting(
        0.05,
        "The weight of the terms of Eq. 14 that set each output's level and whiten it. The report has 1, "
        "at which they disturb the separation.",
        low=0,
        high=1,
        live=True,
    )
    lp_order: int = lp_order_setting(4)
    lp_window: int = lp_window_setting()
    score: ScoreName = score_setting("laplacian")
    alpha: float | None = alpha_setting()
    normalise: bool = normalise_setting()
    silence_gate: bool = silence_gate_setting()
    limit_step: bool = setting(
        True, "Shrink the step in loud passages, where the filters may overflow.", live=True, advanced=True
    )


@dataclass
class State:
    filter: BlockFilter | SampleFilter
    signal: UpdateSignal


class Feedforward(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, p: Parameters, problem: Problem) -> None:
        super().__init__(p, problem)
        signal, score, _ = calibrate(p, problem, p.lp_order, p.lp_window)
        if p.form == "block":
            self.latency = self.samples_per_update = p.taps
            self.state = State(BlockFilter.start(problem.n_sources, p.taps, score), signal)
        else:
            self.state = State(SampleFilter.start(problem.n_sources, 0, np.ones(p.taps), score), signal)

    def process(self, block: ndarray, adapt: bool = True) -> ndarray:
        p, s = self.parameters, self.state
        x, adapting = s.signal.process(block, adapt, p.silence_gate)
        rule: Any = (block_filter, block_update) if p.form == "block" else sample_update
        step = Step(p.step_size / p.taps * self.samples_per_update, p.limit_step, p.whitening)
        return s.filter.process(rule, step, s.signal.gain * x, adapting, block)

    def demixer(self) -> FirDemixer:
        return FirDemixer(self.state.filter.taps.astype(float))


METHOD = Method(
    Parameters,
    Feedforward,
    rule=RULE,
    reference="Amari, Douglas, Cichocki and Yang, 1997; Der (2001), Eqs 14-15 and sections 2.3.3 and 2.5",
    mixture="convolutive",
    online=True,
)
