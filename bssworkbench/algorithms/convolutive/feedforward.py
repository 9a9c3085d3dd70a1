"""Amari's natural gradient for a matrix of FIR filters (Der, sections 2.3.2 and 2.3.3, Eqs 14-15).

The update may be driven by the LP residual of the mixtures (section 2.5), which leaves little to whiten.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import Method, OnlineAlgorithm, Problem, passes_setting
from bssworkbench.algorithms.convolutive.block_rule import BlockFilter
from bssworkbench.algorithms.convolutive.sample_rule import Rule, SampleFilter
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.level import SilenceGate, common_rms, normalise_setting, silence_gate_setting
from bssworkbench.algorithms.residual_update import lp_order_setting, lp_window_setting
from bssworkbench.algorithms.scores import Score, ScoreName, alpha_setting, score_setting
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.linear_prediction import ResidualFilter, residual


class Parameters(Settings):
    step_size: float = setting(
        0.001,
        "μ, for a block of L samples. Per sample it is divided by L, so that both forms keep one pace.",
        low=1e-6,
        high=1,
        label="Step size μ",
        log=True,
        live=True,
        role="step_size",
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
    gate: SilenceGate
    lp: ResidualFilter | None


class Feedforward(OnlineAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        p, n, rate = parameters, problem.n_sources, problem.sample_rate
        rms = common_rms(residual(problem.x, p.lp_order, p.lp_window) if p.lp_order else problem.x)
        self._level = rms if p.normalise else 1.0
        score = Score.start(p.score, p.alpha, (rms / self._level) ** 2, n, rate)
        blockwise = p.form == "block"
        self.latency = p.taps if blockwise else 0
        self.samples_per_update = p.taps if blockwise else 1
        self.state = State(
            BlockFilter.start(n, p.taps, score)
            if blockwise
            else SampleFilter.start(n, 0, np.ones(p.taps), score),
            SilenceGate.start(rms, rate),
            ResidualFilter.start(n, p.lp_order, p.lp_window) if p.lp_order else None,
        )

    def process(self, block: np.ndarray, adapt: bool = True) -> np.ndarray:
        p, state = self.parameters, self.state
        drive = state.lp.process(block) if state.lp else np.asarray(block, float)
        adapting = state.gate.adapting(drive, adapt, p.silence_gate)
        rule = Rule(p.step_size / p.taps * self.samples_per_update, p.limit_step, p.whitening)
        return state.filter.process(drive / self._level, block, adapting, rule)

    def demixer(self) -> FirDemixer:
        return FirDemixer(self.state.filter.taps.astype(float))


RULE = r"""
$u(t) = \sum_k W_k x(t - k)$
$\Delta W_k = \frac{\mu}{L} [W_k$ ${}+ \varphi(u(t - L + 1)) p^T(t - k)]$ (Eq. 14)
$p(t) = \sum_q W_{L-1-q}^T u(t - q)$ (Eq. 15)
"""

METHOD = Method(
    Parameters,
    Feedforward,
    rule=RULE,
    reference="Amari, Douglas, Cichocki and Yang, 1997; Der (2001), Eqs 14-15 and sections 2.3.3 and 2.5",
    mixture="convolutive",
    online=True,
)
