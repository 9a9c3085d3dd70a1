"""Bundled voices in a made-up room: a direct sound, then noise that dies away."""

from functools import cache

import numpy as np
from scipy.signal import fftconvolve

from bssworkbench.metrics.bss_eval import BssEval
from tests.algorithms.trials import RATE, voices


def dry(talkers=1):
    return 0.03 * voices(talkers)[: 4 * RATE]


@cache
def reverberant(microphones=2, talkers=1):
    return in_room(dry(talkers), microphones)


def in_room(sources, microphones, rt60=0.5):
    talkers = sources.shape[1]
    rng, t = np.random.default_rng(0), np.arange(round(rt60 * RATE)) / RATE
    h = 0.035 * rng.normal(size=(microphones, talkers, len(t))) * 1e-3 ** (t / rt60)
    for m, j in np.ndindex(microphones, talkers):
        h[m, j, 20 + m * (3 - 6 * j)] = 1
    x = fftconvolve(h, sources.T[None], axes=2).sum(axis=1).T[: len(sources)]
    return x + 0.01 * x.std() * rng.normal(size=x.shape)


def sdr(y, talkers=1):
    """Against the dry voices, each at the output that has it best."""
    return BssEval(dry(talkers)).pairs(y)[0].max(axis=1).mean()
