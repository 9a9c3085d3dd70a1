"""Signals and files for tests of recordings."""

from functools import cache

import av
import numpy as np

from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import voice_path

RATE = 16_000


@cache
def voices(n=2, seconds=5):
    """(samples, n) real voices at 16 kHz, each with RMS 0.05."""
    names = ("english", "italian", "french", "librivox", "russian", "cards")[:n]
    sources = np.hstack([read_audio(voice_path(name))[0][: seconds * RATE] for name in names]).astype(float)
    sources = 0.05 * (sources - sources.mean(axis=0)) / sources.std(axis=0)
    sources.flags.writeable = False
    return sources


def mixture(n=2, seconds=5):
    """An instantaneous mixture of `voices`."""
    return voices(n, seconds) @ (np.eye(n) + np.random.default_rng(0).uniform(0.3, 0.7, (n, n))).T / 2


def encode(path, x, rate, container, codec, **options):
    with av.open(str(path), "w", container, options=options) as file:
        layout = {2: "stereo", 8: "7.1"}[x.shape[1]]
        stream = file.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(x.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
