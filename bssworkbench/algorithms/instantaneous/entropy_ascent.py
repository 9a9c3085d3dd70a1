"""Stochastic ascent of the outputs' entropy, one update a sample. Der's Eqs 1 and 2 share one form:

W += μ (B + φ(u) vᵀ), with B = W⁻ᵀ and v = x (standard gradient), or B = W and v = Wᵀu (natural).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.inverse import invert
from bssworkbench.algorithms.level import SilenceGate, common_rms, normalise_setting, silence_gate_setting
from bssworkbench.algorithms.residual_update import lp_order_setting, lp_window_setting
from bssworkbench.algorithms.scores import (
    SUPER_GAUSSIAN,
    Score,
    ScoreFields,
    ScoreName,
    alpha_setting,
    phi,
    score_setting,
    switch_shape,
)
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.linear_prediction import ResidualFilter, residual
from bssworkbench.dsp.whitening import mean_and_covariance, whitening_matrix

_LARGEST_CHANGE = 0.02  # relative, of W in one sample
_HIGHEST_LEVEL = 3.0  # the long-term RMS, times α, past which a quiet output's gain is held
_QUIET = 0.05  # the mean of −φ(u) u, which is 1 at equilibrium
_JITTER = 100  # times μ, a bound on what the noise in W leaks into that mean
_SLOW_PERIOD = 64  # updates between checks of those levels, and between reductions of an annealed step


class Parameters(Settings):
    step_size: float = setting(
        0.0001,
        "How far each sample moves the weights. Larger is faster, smaller is cleaner.",
        low=1e-8,
        high=1.0,
        label="Step size μ",
        log=True,
        live=True,
        role="step_size",
    )
    score: ScoreName = score_setting("laplacian")
    passes: float = passes_setting(2)
    start: Literal["whitening", "identity"] = setting(
        "whitening", "The first W. Whitening leaves only a rotation to be learnt."
    )
    lp_order: int = lp_order_setting(0)
    lp_window: int = lp_window_setting()
    half_life: float | None = setting(
        None,
        "Halve the step size each time this much sound has been learnt from. The result is cleaner, "
        "but later changes of the mixing are not followed. Without it the step size is constant.",
        low=0.01,
        high=10_000,
        unit="s",
        log=True,
        advanced=True,
    )
    alpha: float | None = alpha_setting()
    normalise: bool = normalise_setting()
    silence_gate: bool = silence_gate_setting()
    limit_gain: bool = setting(
        True,
        "Stop an output's gain from climbing while its talker pauses, and soften the jolt when they resume.",
        live=True,
        advanced=True,
    )


@dataclass
class State:
    w: np.ndarray  # [output, microphone], for input at its own level
    score: Score
    gate: SilenceGate
    whitener: ResidualFilter | None
    activity: np.ndarray  # each output's sum of −φ(u) u in this slow period
    annealing: float = 1.0  # the factor by which the step size has shrunk
    updates: int = 0


class EntropyAscent(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem, natural: bool) -> None:
        super().__init__(parameters, problem)
        p, n = parameters, problem.n_sources
        drive = residual(problem.x, p.lp_order, p.lp_window) if p.lp_order else problem.x
        rms = common_rms(drive)
        gain = 1 / rms if p.normalise else 1.0
        _, self._covariance = mean_and_covariance(drive)
        w = gain * (rms * whitening_matrix(self._covariance, n) if p.start == "whitening" else np.eye(n))
        self._natural = natural
        # Normalising is folded into W, to which only the natural gradient is indifferent.
        self._step_scale = 1.0 if natural else gain**2
        self.state = State(
            w,
            Score.start(p.score, p.alpha, (gain * rms) ** 2, n, problem.sample_rate),
            SilenceGate.start(rms, problem.sample_rate),
            ResidualFilter.start(n, p.lp_order, p.lp_window) if p.lp_order else None,
            np.zeros(n),
        )

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        p, state = self.parameters, self.state
        x = np.require(block, float, ["C", "W"])
        drive = x if state.whitener is None else state.whitener.process(x)
        decay = 0.5 ** (_SLOW_PERIOD / (p.half_life * self.problem.sample_rate)) if p.half_life else 1.0
        out = np.empty_like(x)
        state.annealing, state.updates = _ascend(
            x, drive, state.gate.adapting(drive, adapt, p.silence_gate), out, state.w, state.score.fields,
            p.step_size, state.annealing, decay, state.updates,
            p.limit_gain, state.activity, self._covariance, self._step_scale,
            None if self._natural else np.empty_like(state.w),
        )  # fmt: skip
        return out

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.w)


@kernel
def _ascend(
    x: np.ndarray, drive: np.ndarray, adapting: np.ndarray, out: np.ndarray, w: np.ndarray,
    score: ScoreFields, step_size: float, annealing: float, decay: float, updates: int,
    limited: bool, activity: np.ndarray, covariance: np.ndarray, step_scale: float,
    inverse: np.ndarray | None,
) -> tuple[float, int]:  # fmt: skip
    """`inverse` is scratch space for the standard gradient; None compiles the natural one alone."""
    n = len(w)
    shapes, alpha, moments, rate = score
    scores, v = np.empty(n), np.empty(n)
    for t in range(len(x)):
        jolt = 0.0
        for j in range(n):
            v[j] = 0.0 if inverse is None else drive[t, j]
        for i in range(n):
            heard, u = 0.0, 0.0
            for j in range(n):
                heard += w[i, j] * x[t, j]
                u += w[i, j] * drive[t, j]
            out[t, i] = heard
            scores[i] = phi(shapes[i], alpha, u)
            if not adapting[t]:
                continue
            jolt -= scores[i] * u
            activity[i] -= scores[i] * u
            if shapes[i] >= SUPER_GAUSSIAN:
                switch_shape(shapes, moments, rate, i, alpha * u)
            if inverse is None:
                for j in range(n):
                    v[j] += w[i, j] * u
        if not adapting[t]:
            continue

        mu = step_size * annealing
        if limited and mu * jolt > _LARGEST_CHANGE:
            mu = _LARGEST_CHANGE / jolt
        mu *= step_scale
        if inverse is not None:
            invert(w, inverse)
        for i in range(n):
            push = scores[i]
            for j in range(n):
                w[i, j] += mu * ((w[i, j] if inverse is None else inverse[j, i]) + push * v[j])

        updates += 1
        if updates % _SLOW_PERIOD == 0:
            annealing *= decay
            if limited and inverse is None:
                _hold_gains(w, activity, covariance, _HIGHEST_LEVEL / alpha, step_size * annealing)
            activity[:] = 0.0
    return annealing, updates


@kernel
def _hold_gains(
    w: np.ndarray, activity: np.ndarray, covariance: np.ndarray, highest: float, mu: float
) -> None:
    """Undo the natural gradient's exponential growth in this period, for outputs whose talker has paused.

    Both signs are needed: a quiet output may just lack gain, and after the mixing changes a busy one may
    need far more than the first mixture's covariance suggests.
    """
    n = len(w)
    for i in range(n):
        power = 0.0
        for j in range(n):
            for k in range(n):
                power += w[i, j] * covariance[j, k] * w[i, k]
        if activity[i] < max(_QUIET, _JITTER * mu) * _SLOW_PERIOD and power > highest * highest:
            growth = np.exp(mu * (_SLOW_PERIOD - activity[i]))
            for j in range(n):
                w[i, j] /= growth
