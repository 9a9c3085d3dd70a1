"""How many sources there are, when the user has not said."""

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial
from bssworkbench.algorithms.auto.overlap import spectrograms
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.pool import parallel_map

_FRAMES = 5  # over which an output must stand out: about a syllable
_RARELY = 0.08  # of an output's own sound
_MOSTLY = 0.5
_FAINT = 0.125  # of the strongest output's power


def count_sources(excerpt: Excerpt, most: int, fft_size: int) -> int:
    """Separate `most` outputs, and discount the faint ones that hardly ever stand out from the rest.

    A real source, however quiet, has moments and frequencies of its own. Left-over echo sounds only
    with its source, and the microphones' noise is in every output at once.
    """
    from scipy.ndimage import uniform_filter1d

    trial = NarrowbandTrial(fft_size, most)
    while trial.steps < trial.n_steps:
        trial.step(excerpt)
    assert trial.rows is not None
    y = SpectralDemixer(trial.rows[:, :most], fft_size, trial.stft.hop).apply(excerpt.x)
    powers = spectrograms(y, excerpt.sample_rate)
    total = uniform_filter1d(powers.sum(axis=0), _FRAMES, axis=0)

    def prominence(power: np.ndarray) -> float:
        """The share of an output's sound that is twice as strong as all the others together."""
        stands_out = uniform_filter1d(power, _FRAMES, axis=0) > 2 / 3 * total
        weighted = power / excerpt.importance
        return float(weighted.sum(where=stands_out) / (weighted.sum() + 1e-30))

    prominences, strengths = np.array(parallel_map(prominence, powers)), powers.sum(axis=(1, 2))
    if prominences.max() < _MOSTLY:  # the separation itself is in doubt
        return most
    real = (prominences >= _RARELY) | (strengths >= _FAINT * strengths.max())
    return max(int(np.flatnonzero(real)[-1]) + 1, 2)  # the strongest are kept, down to the last real one
