"""Experiments and recordings of unfamiliar voices, for timing what users do."""

import numpy as np
import soundfile

from bssworkbench.experiment.schema import Experiment
from bssworkbench.io.audio import read_audio, resample
from bssworkbench.mixing.kinds import default_mixing


def voices(data, n):
    paths = np.random.default_rng(77).choice(sorted((data / "speech").glob("*.flac")), n, replace=False)
    return [{"kind": "file", "path": path.absolute()} for path in paths]


def experiment(data, algorithm, n, kind, seconds):
    table = {"sources": voices(data, n), "mixing": default_mixing(kind, n), "duration": seconds}
    return Experiment.parse({**table, "algorithm": {"name": algorithm}})


def write_meeting(data, path, n, seconds, rate):
    """`n` talkers and microphones in a room. Each talker says clips in an order of their own."""
    clips = [read_audio(clip)[0][:, 0] for clip in sorted((data / "speech").glob("*.flac"))]
    rng, sources = np.random.default_rng(78), []
    for talker in range(n):
        own = clips[talker::n]
        said = np.concatenate([own[k] for k in rng.integers(len(own), size=seconds // 10 + 1)])
        sources.append(resample(said[: seconds * 16_000] / said.std(), 16_000, rate))
    channel = default_mixing("room", n).changed(rt60=0.3).build(n, rate, 0)
    x = channel.apply(np.stack(sources, axis=1))
    soundfile.write(path, 0.9 * x / np.abs(x).max(), rate, "PCM_24")
    return path
