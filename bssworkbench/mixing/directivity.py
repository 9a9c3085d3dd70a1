"""Which directions each output of a demixer listens to."""

import numpy as np
from numpy.typing import ArrayLike

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.acoustics import SPEED_OF_SOUND


def directivity(
    demixer: FirMatrix, microphones: ArrayLike, frequency: float, sample_rate: int, angles: np.ndarray
) -> np.ndarray:
    """The gain of each output for a horizontal plane wave from each angle: (outputs, angles).

    `microphones` is (microphones, 2 or 3) in metres. Angles are radians, anticlockwise from the x axis.
    """
    phase = 2 * np.pi * frequency / sample_rate * demixer.lags
    weights = demixer.taps @ np.cos(phase) - 1j * (demixer.taps @ np.sin(phase))
    # A microphone that lies towards the talker hears the wave early.
    lead = np.asarray(microphones)[:, :2] @ np.array([np.cos(angles), np.sin(angles)]) / SPEED_OF_SOUND
    return np.abs(weights @ np.exp(2j * np.pi * frequency * lead))
