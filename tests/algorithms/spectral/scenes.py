"""Voices in a simulated room, and the shortest way to separate them."""

from functools import cache

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.registry import method
from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import voice_path
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.room import RoomMixing

RATE = 16_000
BATCH = ("auxiva", "ilrma", "fastmnmf", "fdica")
LEFT, RIGHT, AHEAD = (2.1, 2.9, 1.4), (4.0, 2.8, 1.4), (3.1, 3.2, 1.4)


@cache
def room(talkers=(LEFT, RIGHT), n_microphones=2, seconds=8, rt60=0.15):
    """(the mixture, each voice at the first microphone)."""
    names = ("english", "italian", "french")[: len(talkers)]
    sources = np.column_stack([read_audio(voice_path(name))[0][: seconds * RATE, 0] for name in names])
    microphones = [(2.9 + 0.1 * k, 1.9, 1.2) for k in range(n_microphones)]
    channel = RoomMixing(rt60=rt60, talkers=talkers, microphones=microphones).build(len(talkers), RATE, 0)
    sources = 0.1 * sources / sources.std(axis=0)
    return channel.apply(sources), channel.images(sources, 0)


def start(name, x, n_sources=2, rate=RATE, **parameters):
    return method(name).start(method(name).parameters.parse(parameters), Problem(x, rate, n_sources))


def finished(name, x, n_sources=2, rate=RATE, **parameters):
    algorithm = start(name, x, n_sources, rate, **parameters)
    if method(name).online:
        algorithm.process(x)
    else:
        for _ in range(algorithm.n_steps):
            algorithm.step()
    return algorithm


def separate(name, x, *arguments, **parameters):
    return finished(name, x, *arguments, **parameters).result().apply(x)


def gain(images, y, measure="sdr"):
    """The mean rise in SDR or SIR over the first microphone, in dB."""
    scorer = BssEval(images)
    before = scorer.pairs(images.sum(axis=1, keepdims=True))[0].mean()
    return getattr(scorer.evaluate(y), measure).mean() - before
