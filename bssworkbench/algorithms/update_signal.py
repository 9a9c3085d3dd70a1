"""The signal that an online algorithm learns from, which need not be the one that it demixes.

It is the input, or the input's linear prediction (LP) residual (Der, section 2.5), usually at unit RMS.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.level import SilenceGate
from bssworkbench.algorithms.scores import Score
from bssworkbench.base.settings import setting
from bssworkbench.dsp.linear_prediction import Prewhitener, ResidualFilter, residual
from bssworkbench.dsp.whitening import mean_and_covariance


@dataclass
class UpdateSignal:
    """Filters and gates the input. Part of an algorithm's state."""

    filter: ResidualFilter | Prewhitener | None
    gate: SilenceGate
    rms: float = 1.0  # of the filtered signal, over all channels
    gain: float = 1.0  # which the algorithm multiplies it by

    def process(self, block: np.ndarray, adapt: bool, gated: bool) -> tuple[np.ndarray, np.ndarray]:
        """(n, channels) to the filtered signal, and whether to update at each of its n samples."""
        x = self.filter.process(block) if self.filter else np.require(block, float, ["C", "W"])
        return x, self.gate.adapting(x, adapt, gated)


def calibrate(
    p: Any, problem: Problem, lp_order: int = 0, lp_window: int = 0
) -> tuple[UpdateSignal, Score, np.ndarray]:
    """The update signal, its score, and its covariance before the gain.

    `p` is an algorithm's parameters, with `normalise`, `score` and `alpha` among them.
    """
    x, n, rate = problem.x, problem.n_sources, problem.sample_rate
    mean, covariance = mean_and_covariance(residual(x, lp_order, lp_window) if lp_order else x)
    rms = float(np.sqrt(np.mean(np.diag(covariance) + mean**2))) or 1.0
    gain = 1 / rms if p.normalise else 1.0
    lp = ResidualFilter.start(n, lp_order, lp_window) if lp_order else None
    signal = UpdateSignal(lp, SilenceGate.start(rms, rate), rms, gain)
    return signal, Score.start(p.score, p.alpha, (gain * rms) ** 2, n, rate), covariance


def lp_order_setting(default: int) -> Any:
    return setting(
        default,
        "Above 0, the update is driven by the mixtures' linear prediction residual of this order.",
        low=0,
        high=64,
        label="LP order",
        role="lp_order",
    )


def lp_window_setting() -> Any:
    return setting(
        512,
        "The length of each LP analysis.",
        low=64,
        high=16_384,
        unit="samples",
        label="LP window",
        only_if="lp_order",
        advanced=True,
        role="lp_window",
    )
