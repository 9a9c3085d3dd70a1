"""Safeguards that let an online algorithm work at any input level and through silence.

Each is a parameter, so that a paper's preset can turn it off and show that it has.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel

_GATE_LEVEL = 0.03  # of the overall RMS
_GATE_SECONDS = 0.004  # the time constant of the level that the gate follows


def normalise_setting() -> Any:
    """Declare the parameter `normalise`, on by default, which asks for division by `common_rms`.

    Returns
    -------
    field
        The default to give the parameter in a `Settings` class.

    Examples
    --------
    >>> from bssworkbench.base.settings import Settings
    >>> class Parameters(Settings):
    ...     normalise: bool = normalise_setting()
    ...     silence_gate: bool = silence_gate_setting()
    >>> Parameters().normalise
    True
    """
    return setting(
        True,
        "Divide all channels by their common RMS, so that one step size suits every input level.",
        label="Normalise level",
        advanced=True,
    )


def silence_gate_setting() -> Any:
    """Declare the parameter `silence_gate`, for `SilenceGate.adapting`. Use it like `normalise_setting`."""
    return setting(
        True,
        "Stop adapting while the input is silent. Otherwise the gains grow until they overflow.",
        live=True,
        advanced=True,
    )


def common_rms(x: np.ndarray) -> float:
    """The RMS of all channels together.

    Parameters
    ----------
    x : ndarray of shape (samples, channels)

    Returns
    -------
    float
        1 for digital silence, so that it is always safe to divide by.

    Examples
    --------
    >>> common_rms(np.array([[2.0, -2.0], [2.0, 2.0]]))
    2.0
    """
    return float(np.sqrt(np.einsum("ij,ij->", x, x, dtype=float) / max(x.size, 1))) or 1.0


@dataclass
class SilenceGate:
    """Tells, from past samples only, when there is sound to learn from. Keep it in the algorithm's state.

    It is open while the RMS over about 4 ms exceeds 0.03 of the overall RMS. Make one with `start`.

    Examples
    --------
    >>> gate = SilenceGate.start(rms=1.0, sample_rate=16_000)
    >>> gate.sounding(np.array([[0.0, 0.0], [1.0, -1.0]])).tolist()
    [False, True]
    """

    threshold: float  # on `power`
    rate: float
    power: float = 0.0  # the running mean square of all channels

    @classmethod
    def start(cls, rms: float, sample_rate: int) -> "SilenceGate":
        """A closed gate.

        Parameters
        ----------
        rms : float
            The overall level of the signal that it will be given.
        sample_rate : int
            In hertz.
        """
        return cls((_GATE_LEVEL * rms) ** 2, 1 / (_GATE_SECONDS * sample_rate))

    def sounding(self, block: np.ndarray) -> np.ndarray:
        """(n, channels) to n booleans. How the signal is cut into blocks changes nothing."""
        flags = np.empty(len(block), np.bool_)
        self.power = _follow(np.ascontiguousarray(block, float), self.power, self.rate, self.threshold, flags)
        return flags

    def adapting(self, block: np.ndarray, adapt: bool, gated: bool) -> np.ndarray:
        """Whether to update at each sample of the next block.

        Parameters
        ----------
        block : ndarray of shape (samples, channels)
        adapt : bool
            False while the algorithm is frozen: then it never updates.
        gated : bool
            False turns the gate off: then it updates in silence too.

        Returns
        -------
        ndarray of bool, shape (samples,)
        """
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
        power = (1 - rate) * power + rate / n_channels * square
        flags[t] = power > threshold
    return power
