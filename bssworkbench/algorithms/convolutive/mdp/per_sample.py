"""Matsuoka's rule at every sample (Eqs 9-11), with the ε term that follows from Eq. 16."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem
from bssworkbench.algorithms.convolutive.mdp.conditioning import conditioned, conditioner, noise_spectrum
from bssworkbench.algorithms.convolutive.mdp.parameters import Parameters
from bssworkbench.algorithms.convolutive.sample_rule import Rule, SampleFilter
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import SilenceGate
from bssworkbench.algorithms.scores import Score
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.fir import power_of_two

_PERIOD = 2048  # samples between applications of the ε term, which depends on W alone and so changes slowly


@dataclass
class State:
    filter: SampleFilter
    gate: SilenceGate
    past: np.ndarray  # the input that the conditioner remembers
    n_samples: int = 0
    owed: float = 0.0  # the sum of α β ε since the ε term was last applied


class SampleMdp(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        p, n, rate = parameters, problem.n_sources, problem.sample_rate
        self.latency = p.l1
        self._conditioner = conditioner(problem.x, p.prewhitening)
        self._n_fft = power_of_two(max(2 * p.n_taps, p.prewhitening + 1))
        self._noise = noise_spectrum(problem.x, self._conditioner, self._n_fft)
        filter = SampleFilter.start(n, p.l1, p.relative_steps(), Score.start("laplacian", 1.0, 1.0, n, rate))
        self.state = State(filter, SilenceGate.start(1.0, rate), np.zeros((p.prewhitening, n)))

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        cuts = range(-self.state.n_samples % _PERIOD or _PERIOD, len(block), _PERIOD)
        return np.concatenate([self._process_piece(piece, adapt) for piece in np.split(block, cuts)])

    def demixer(self) -> FirDemixer:
        own = tuple(range(self.problem.n_sources))  # minimal distortion leaves source i at microphone i
        return FirDemixer(self.state.filter.taps.astype(float), self.parameters.l1, microphones=own)

    def _process_piece(self, x: np.ndarray, adapt: bool) -> np.ndarray:
        check_cancelled()
        p, state = self.parameters, self.state
        extended = np.concatenate([state.past, x])
        state.past = extended[len(x) :]
        drive = conditioned(extended, self._conditioner)
        adapting = state.gate.adapting(drive, adapt, gated=True)
        step = p.step_size / (40 * max(p.n_taps, 100))
        beta = p.beta if p.rule == "mdp" else 0.0
        rule = Rule(step, limit_step=True, whitening=float(p.rule == "amari"), beta=beta)
        out = state.filter.process(drive, x, adapting, rule)
        state.n_samples += len(x)
        state.owed += step * beta * p.epsilon * np.count_nonzero(adapting)
        if adapt and len(x) and state.owed and state.n_samples % _PERIOD == 0:
            self._shrink()
        return out

    def _shrink(self) -> None:
        """Δw_i(f) = −α β ε |w_i(f)|² w_i(f), as an implicit step, which cannot overshoot."""
        state = self.state
        taps = state.filter.taps
        w = np.fft.rfft(taps, self._n_fft)
        pull = state.owed * self._noise * np.sum(np.abs(w) ** 2, axis=1, keepdims=True)
        change = np.fft.irfft(pull / (1 + pull) * w)[..., : taps.shape[2]]
        taps -= self.parameters.relative_steps() * change
        state.owed = 0.0
