"""The battery's mixtures and its bare loop, with shorter ways to use them in tests and benchmarks."""

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.registry import method
from bssworkbench.evaluation.battery import (
    RATE,
    finish,
    own_mixing,
    read_sources,
    sir_gain,
    voices,
    with_silence,
)

__all__ = ["RATE", "finish", "own_mixing", "read_sources", "sir_gain", "voices", "with_silence"]
NEED_NOT_SEPARATE = ("pca", "wpe")  # they only decorrelate and dereverberate


def start(name, x, n_sources=None, sample_rate=RATE, **parameters):
    chosen = method(name)
    return chosen.start(chosen.parameters.parse(parameters), Problem(x, sample_rate, n_sources or x.shape[1]))


def separate(name, x, n_sources=None, **parameters):
    return finish(start(name, x, n_sources, **parameters)).result().apply(x)


def performance(algorithm, mixing):
    """P = W A, for an instantaneous algorithm."""
    return algorithm.result().filters().taps[..., 0] @ mixing


def worst_sir(p):
    """In dB, for sources of equal power; minus infinity unless every source has an output of its own."""
    power = p**2
    if len(set(power.argmax(axis=1))) < len(p):
        return -np.inf
    wanted = power.max(axis=1)
    return 10 * np.log10(np.min(wanted / (power.sum(axis=1) - wanted)))
