"""Runs a rule that updates one demixing matrix W at every sample, with the safeguards that speech needs.

A rule is a kernel `rule(w, x, u, phi, mu, scratch)` that changes w[output, microphone] in place. x is a
sample of the update signal, u = W x, phi = φ(u), mu is the step size, and scratch has shape (n + 1, n).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem, passes_setting, step_size_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.start import start_angle_setting, start_matrix
from bssworkbench.algorithms.level import normalise_setting, silence_gate_setting
from bssworkbench.algorithms.scores import Score, ScoreName, alpha_setting, phi, score_setting, switch_shape
from bssworkbench.algorithms.update_signal import UpdateSignal, calibrate, lp_order_setting, lp_window_setting
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.whitening import whitening_matrix

# An output's activity is −φ(u) u. Its mean is 1 at equilibrium, and near 0 while its talker pauses.
_LARGEST_CHANGE = 0.02  # of W in one sample, relative; estimated as μ times the outputs' summed activity
_QUIET = 0.05  # the mean activity below which a talker has paused
_JITTER = 100  # times μ, the most that the noise in W adds to that mean
_HIGHEST_LEVEL = 3.0  # the long-term RMS, times α, past which a paused output's gain is held
_PERIOD = 64  # updates between checks of those levels, and between reductions of an annealed step


class Parameters(Settings):
    step_size: float = step_size_setting(
        0.0001,
        "How far each sample moves the weights. Larger is faster, smaller is cleaner.",
        low=1e-8,
        high=1.0,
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
        "Stop an output's gain from climbing while its talker pauses, and limit the step when they resume.",
        live=True,
        advanced=True,
    )
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


@dataclass
class State:
    w: ndarray  # [output, microphone], for input at the level of the update signal
    signal: UpdateSignal
    score: Score
    activity: ndarray  # (outputs,) summed over this period
    annealing: float = 1.0  # the factor by which the step size has shrunk
    updates: int = 0


class MatrixLoop(OnlineAlgorithm[Parameters]):
    """Set `hold_gains` for a rule that multiplies a silent output's row by 1 + μ at every sample."""

    state: State

    def __init__(self, rule: Callable, p: Parameters, problem: Problem, hold_gains: bool = False) -> None:
        super().__init__(p, problem)
        n = problem.n_sources
        self._loop, self._hold_gains = _loop(rule), hold_gains
        signal, score, covariance = calibrate(p, problem, p.lp_order, p.lp_window)
        self._covariance = signal.gain**2 * covariance
        w = signal.rms * whitening_matrix(covariance, n) if p.start == "whitening" else np.eye(n)
        if (given := start_matrix(p, problem)) is not None:
            w = signal.rms * given
        self.state = State(w, signal, score, np.zeros(n))

    def process(self, block: ndarray, adapt: bool = True) -> ndarray:
        p, s = self.parameters, self.state
        x, adapting = s.signal.process(block, adapt, p.silence_gate)
        block, out = np.require(block, float, ["C", "W"]), np.empty_like(x)
        decay = 0.5 ** (_PERIOD / (p.half_life * self.problem.sample_rate)) if p.half_life else 1.0
        step = p.step_size, s.annealing, decay, s.updates
        limits = p.limit_gain, p.limit_gain and self._hold_gains, s.activity, self._covariance
        signals = x, adapting, block, out
        s.annealing, s.updates = self._loop(s.w, signals, s.signal.gain, s.score, step, limits)
        return out

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.w * self.state.signal.gain)


@cache
def _loop(rule: Callable) -> Callable:
    @kernel
    def loop(
        w: ndarray, signals: tuple, gain: float, score: Score, step: tuple, limits: tuple
    ) -> tuple[float, int]:
        signal, adapting, block, out = signals  # learn from `signal`, and demix `block` into `out`
        step_size, annealing, decay, updates = step
        limit_step, hold_gains, activity, covariance = limits
        n = len(w)
        x, u, scores, scratch = np.empty(n), np.empty(n), np.empty(n), np.empty((n + 1, n))
        for t in range(len(signal)):
            learning, total_activity = adapting[t], 0.0
            for i in range(n):
                u_i = out_i = 0.0
                for j in range(n):
                    u_i += w[i, j] * signal[t, j]
                    out_i += w[i, j] * block[t, j]
                u_i *= gain
                phi_i = phi(score.shapes[i], score.alpha, u_i)
                x[i], u[i], scores[i], out[t, i] = gain * signal[t, i], u_i, phi_i, gain * out_i
                if learning:
                    activity[i] -= phi_i * u_i
                    total_activity -= phi_i * u_i
                    if score.extended:
                        switch_shape(score, i, u_i)
            if not learning:
                continue

            mu = step_size * annealing
            if limit_step and mu * total_activity > _LARGEST_CHANGE:
                mu = _LARGEST_CHANGE / total_activity
            rule(w, x, u, scores, mu, scratch)

            updates += 1
            if updates % _PERIOD == 0:
                annealing *= decay
                if hold_gains:
                    _hold_gains(w, activity, covariance, _HIGHEST_LEVEL / score.alpha, step_size * annealing)
                activity[:] = 0.0
        return annealing, updates

    return loop


@kernel
def _hold_gains(w: ndarray, activity: ndarray, covariance: ndarray, highest: float, mu: float) -> None:
    """Undo the natural gradient's exponential growth in this period, for outputs whose talker has paused.

    Both conditions are needed: a quiet output may just lack gain, and after the mixing changes a busy one may
    need far more than the first mixture's covariance suggests.
    """
    n = len(w)
    for i in range(n):
        if activity[i] >= max(_QUIET, _JITTER * mu) * _PERIOD:
            continue
        power = 0.0
        for j in range(n):
            for k in range(n):
                power += w[i, j] * covariance[j, k] * w[i, k]
        if power > highest * highest:
            growth = np.exp(mu * (_PERIOD - activity[i]))
            for j in range(n):
                w[i, j] /= growth
