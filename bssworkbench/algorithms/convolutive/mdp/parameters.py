"""The parameters of both forms, and what follows from them alone."""

from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import passes_setting
from bssworkbench.base.settings import Settings, setting

_MOST_TAPS = 4096  # on either side


class Parameters(Settings):
    form: Literal["block", "per-sample"] = setting(
        "block",
        "per-sample is the paper's rule, and can run live. block averages it through the FFT and gives each "
        "frequency its own step, which is faster and separates better.",
    )
    step_size: float = setting(
        0.3,
        "The block form starts with this step and ends with a tenth of it. "
        "Per sample, α is this over 40 times the number of taps (100 at least).",
        low=1e-4,
        high=10,
        log=True,
        live=True,
        role="step_size",
    )
    passes: float = passes_setting(30)
    l1: int = setting(200, "Taps before lag 0.", low=0, high=_MOST_TAPS, label="L1", unit="samples")
    l2: int = setting(600, "Taps after lag 0.", low=0, high=_MOST_TAPS, label="L2", unit="samples")
    rule: Literal["mdp", "amari"] = setting(
        "mdp", "What fixes the filtering of each output: staying near its microphone, or Amari's whitening."
    )
    beta: float = setting(0.1, "The weight of the distortion term.", low=0, high=10, label="β", live=True)
    epsilon: float = setting(
        0.0,
        "The sensor noise to allow for, as a fraction of the input's power. It limits the filters' gain "
        "where the microphones can hardly tell the sources apart; try 0.001.",
        low=0,
        high=1,
        label="ε",
        live=True,
    )
    prewhitening: int = setting(
        16,
        "The order of one fixed LP filter that flattens the signal which drives the update; 0 for none.",
        low=0,
        high=64,
        label="Pre-whitening order",
        advanced=True,
    )
    taper: float = setting(
        3.0,
        "The step of the outermost taps is exp(−taper) times that at lag 0.",
        low=0,
        high=20,
        advanced=True,
    )

    @property
    def n_taps(self) -> int:
        return self.l1 + self.l2 + 1

    def relative_steps(self) -> np.ndarray:
        """α_τ / α_0 for τ from −L1 to L2."""
        distance = np.concatenate(
            [np.linspace(1, 0, self.l1, endpoint=False), np.linspace(0, 1, self.l2 + 1)]
        )
        return np.exp(-self.taper * distance)
