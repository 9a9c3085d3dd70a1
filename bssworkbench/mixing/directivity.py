"""Which directions each output of a demixer listens to."""

import numpy as np
from numpy.typing import ArrayLike

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.acoustics import SPEED_OF_SOUND

_FAR = 1e5  # metres: from here a wave is plane


def directivity(
    demixer: FirMatrix,
    microphones: ArrayLike,
    frequency: float,
    sample_rate: int,
    angles: np.ndarray,
    talkers: ArrayLike | None = None,
) -> np.ndarray:
    """The free-field gain of each output for sound from each angle: (outputs, angles).

    Positions are (n, 3) in metres, and angles are radians anticlockwise from the x axis. The sound comes
    from far away, or else from a loop around the microphones that passes through the `talkers`: a null on a
    near talker is not a null for a plane wave from that direction.
    """
    points = np.asarray(microphones)
    centre = points.mean(axis=0)
    distance, height = np.full(len(angles), _FAR), np.zeros(len(angles))
    if talkers is not None:
        x, y, z = (np.asarray(talkers) - centre).T
        distance, height = (
            np.interp(angles, np.arctan2(y, x), v, period=2 * np.pi) for v in (np.hypot(x, y), z)
        )
    places = centre + np.stack([distance * np.cos(angles), distance * np.sin(angles), height], axis=1)
    paths = np.linalg.norm(points[:, None] - places, axis=2).clip(min=1e-3)
    heard = np.hypot(distance, height) / paths * np.exp(-2j * np.pi * frequency * paths / SPEED_OF_SOUND)
    phase = 2 * np.pi * frequency / sample_rate * demixer.lags
    return np.abs((demixer.taps @ np.cos(phase) - 1j * (demixer.taps @ np.sin(phase))) @ heard)
