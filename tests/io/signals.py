"""Signals and files for tests of recordings."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from bssworkbench.base.saving import replacing
from bssworkbench.io.audio import read_audio, write_wav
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
    encode_tracks(path, container, [(x, rate, codec, 0)], **options)


def encode_tracks(path, container, tracks, title="", **options):
    """Each track is (samples, channels), its rate, its codec and its start in seconds."""
    layouts = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
    with av.open(str(path), "w", container, options=options) as file:
        streams = [file.add_stream(codec, rate, layout=layouts[x.shape[1]]) for x, rate, codec, _ in tracks]
        for each in (file, *streams) if title else ():
            each.metadata["title"] = title
        for stream, (x, rate, _, start) in zip(streams, tracks, strict=True):
            frame = av.AudioFrame.from_ndarray(x.astype("f").reshape(1, -1), "flt", layouts[x.shape[1]])
            frame.sample_rate, frame.pts, frame.time_base = rate, round(start * rate), Fraction(1, rate)
            file.mux([*stream.encode(frame), *stream.encode(None)])


def write_audio(path, x, rate):
    with replacing(path) as scratch:
        write_wav(scratch, x, rate)
