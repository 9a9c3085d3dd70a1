"""Each algorithm's own kind of mixture, and a bare loop that runs it, for tests and benchmarks."""

from functools import cache

import numpy as np

from bssworkbench.algorithms.base import OnlineAlgorithm, Problem
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import voice_path
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from bssworkbench.mixing.matrix import MatrixMixing
from bssworkbench.mixing.room import RoomMixing

RATE = 16_000
NEED_NOT_SEPARATE = ("pca", "wpe")  # they only decorrelate and dereverberate


def read_sources(paths, n_samples):
    """(samples, sources), each with zero mean and unit variance."""
    sources = np.column_stack([np.resize(read_audio(path)[0][:, 0], n_samples) for path in paths]).astype(
        float
    )
    return (sources - sources.mean(axis=0)) / sources.std(axis=0)


@cache
def voices(n, n_samples=135_000):
    return read_sources(map(voice_path, ("english", "italian", "french", "librivox")[:n]), n_samples)


def own_mixing(name):
    """For two sources. Time-domain networks get the report's filters, and spectral methods a room."""
    kind = method(name).mixture
    if kind == "instantaneous":
        return MatrixMixing.parse({"values": [[1, 0.6], [0.7, 1]]})
    if kind == "delayed":
        return DelayMixing()
    return FirMixing() if ALGORITHMS[name][0].startswith("convolutive.") else RoomMixing()


def with_silence(signal):
    """Two seconds of digital silence in the middle."""
    return np.insert(signal, [len(signal) // 2] * 2 * RATE, 0, axis=0)


def start(name, x, n_sources=None, sample_rate=RATE, **parameters):
    chosen = method(name)
    return chosen.start(chosen.parameters.parse(parameters), Problem(x, sample_rate, n_sources or x.shape[1]))


def finish(algorithm):
    x = algorithm.problem.x
    if isinstance(algorithm, OnlineAlgorithm):
        total = round(algorithm.parameters.passes * len(x))
        for done in range(0, total, len(x)):
            algorithm.process(x[: total - done])
        return algorithm
    steps = 0
    while steps < algorithm.n_steps and not algorithm.converged:
        algorithm.step()
        steps += 1
    return algorithm


def separate(name, x, n_sources=None, **parameters):
    return finish(start(name, x, n_sources, **parameters)).result().apply(x)


def sir_gain(evaluator, x, outputs):
    """Mean SIR in dB, above that of the microphones when each source is given the one that suits it best."""
    return evaluator.evaluate(outputs).sir.mean() - evaluator.evaluate(x).sir.mean()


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
