"""Which directions each output of a demixer listens to.

In a room, a demixer cancels a talker's direct sound and echoes together, so at any single frequency its
null points almost anywhere. The echoes' share changes quickly with frequency and the direct sound's does
not. So what is shown is the pattern that a band of frequencies has in common: the sum of their patterns,
weighted as in the first principal component of their demixing vectors.
"""

import numpy as np
from numpy.typing import ArrayLike

from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.mixing.acoustics import SPEED_OF_SOUND

_FAR = 1e5  # metres: from here a wave is plane
_BAND = 2 ** np.linspace(-0.5, 0.5, 64)  # an octave
_BIN_HERTZ = 8


def directivity(
    demixer: FirMatrix,
    microphones: ArrayLike,
    frequency: float,
    sample_rate: int,
    angles: np.ndarray,
    talkers: ArrayLike | None = None,
) -> np.ndarray:
    """Each output's free-field gain around `frequency`, relative to its largest: (outputs, angles).

    Positions are (n, 3) in metres, and angles are radians anticlockwise from the x axis. The sound comes
    from far away, or else from a loop around the microphones that passes through the `talkers`: a null on a
    near talker is not a null for a plane wave from that direction.
    """
    n_fft = power_of_two(sample_rate // _BIN_HERTZ)
    bins = np.unique(np.round(frequency * _BAND * n_fft / sample_rate).clip(max=n_fft // 2)).astype(int)
    weights = demixer.response(n_fft)[bins]
    weights = _relative(weights, np.linalg.norm(weights, axis=2, keepdims=True))  # all bins weigh the same
    heard = _free_field(np.asarray(microphones), talkers, angles, bins * sample_rate / n_fft)
    shares = np.linalg.svd(weights.transpose(1, 0, 2), full_matrices=False)[0][..., 0]  # (outputs, bins)
    gains = np.abs(np.einsum("ob,boa->oa", shares.conj(), weights @ heard))
    return _relative(gains, gains.max(axis=1, keepdims=True))


def _relative(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return values / np.where(scale > 0, scale, 1)


def _free_field(
    microphones: np.ndarray, talkers: ArrayLike | None, angles: np.ndarray, frequencies: np.ndarray
) -> np.ndarray:
    """What each microphone hears, relative to their centre: (frequencies, microphones, angles)."""
    centre = microphones.mean(axis=0)
    distance, height = np.full(len(angles), _FAR), np.zeros(len(angles))
    if talkers is not None:
        x, y, z = (np.asarray(talkers) - centre).T
        distance, height = (
            np.interp(angles, np.arctan2(y, x), v, period=2 * np.pi) for v in (np.hypot(x, y), z)
        )
    places = centre + np.stack([distance * np.cos(angles), distance * np.sin(angles), height], axis=1)
    paths = np.linalg.norm(microphones[:, None] - places, axis=2).clip(min=1e-3)
    to_centre = np.hypot(distance, height)
    delays = (paths - to_centre) / SPEED_OF_SOUND
    return to_centre / paths * np.exp(-2j * np.pi * frequencies[:, None, None] * delays)
