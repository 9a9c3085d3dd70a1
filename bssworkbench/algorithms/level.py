"""Safeguards that let an online algorithm work at any input level and through silence.

Each is a parameter, so that a paper's preset turns it off in plain sight.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel

_GATE_LEVEL = 0.03  # of the overall RMS
_GATE_SECONDS = 0.004  # the time constant of the level that the gate follows


def normalise_setting() -> Any:
    return setting(
        True,
        "Divide all channels by their common RMS, so that one step size suits every input level.",
        label="Normalise level",
        advanced=True,
    )


def silence_gate_setting() -> Any:
    return setting(
        True,
        "Stop adapting while the input is silent. Otherwise the gains grow until they overflow.",
        live=True,
        advanced=True,
    )


def common_rms(x: np.ndarray) -> float:
    """The RMS of all channels together; 1 for digital silence, which has no level to correct."""
    return float(np.sqrt(np.einsum("ij,ij->", x, x, dtype=float) / max(x.size, 1))) or 1.0


@dataclass
class SilenceGate:
    """Tells, from past samples only, when there is sound to learn from. Part of an algorithm's state."""

    threshold: float  # on `power`
    rate: float
    power: float = 0.0  # the running mean square of all channels

    @classmethod
    def start(cls, rms: float, sample_rate: int) -> "SilenceGate":
        """`rms` is the overall level of the signal that will be passed to `sounding`."""
        return cls((_GATE_LEVEL * rms) ** 2, 1 / (_GATE_SECONDS * sample_rate))

    def sounding(self, block: np.ndarray) -> np.ndarray:
        """(n, channels) to n booleans. How the signal is cut into blocks changes nothing."""
        flags = np.empty(len(block), np.bool_)
        self.power = _follow(np.ascontiguousarray(block, float), self.power, self.rate, self.threshold, flags)
        return flags

    def adapting(self, block: np.ndarray, adapt: bool, gated: bool) -> np.ndarray:
        """Whether to update at each sample: never if frozen, and always if the gate is turned off."""
        flags = self.sounding(block)
        if not (adapt and gated):
            flags[:] = adapt
        return flags


@kernel
def _follow(x: np.ndarray, power: float, rate: float, threshold: float, flags: np.ndarray) -> float:
    n_samples, n_channels = x.shape
    for t in range(n_samples):
        square = 1e-60  # keeps `power` from decaying into subnormal numbers, which are slow
        for j in range(n_channels):
            square += x[t, j] * x[t, j]
        power += rate * (square / n_channels - power)
        flags[t] = power > threshold
    return power
