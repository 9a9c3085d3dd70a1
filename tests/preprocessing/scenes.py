"""Talkers in a room, as separate recorders and odd channels give them."""

from functools import cache

import numpy as np
import soundfile
import soxr
from scipy.signal import fftconvolve

from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import Recording, load_array, load_recording
from tests.io.signals import RATE, voices

SECONDS = 8


@cache
def images(n_microphones=2, first_voice=0):
    """(2 talkers, samples, microphones): a direct path, and 60 ms of echo that is 8 dB weaker."""
    random = np.random.default_rng(n_microphones)
    responses = (
        random.normal(size=(2, 1_000, n_microphones)) * 0.028 * np.exp(-np.arange(1_000) / 400)[:, None]
    )
    for m in range(n_microphones):
        responses[0, 10 + 3 * m, m] = responses[1, 20 - 2 * m, m] = 1
    talkers = voices(4, SECONDS + 2).T[first_voice : first_voice + 2]
    return np.array([fftconvolve(s[:, None], h)[: len(s)] for s, h in zip(talkers, responses, strict=True)])


def room(n_microphones=2, part=slice(0, SECONDS * RATE), first_voice=0):
    x = images(n_microphones, first_voice).sum(axis=0)[part]
    return x + 2e-4 * np.random.default_rng(first_voice).normal(size=x.shape)


def recorded(x, late=0.0, ppm=0.0, rate=RATE):
    """As a recorder gives it that begins `late` seconds after the sound, with a clock that is `ppm` fast."""
    return soxr.resample(x, RATE, rate * (1 + 1e-6 * ppm), "VHQ")[round(late * rate * (1 + 1e-6 * ppm)) :]


def delayed(signal, n):
    return np.r_[np.zeros(n), signal[: len(signal) - n]]


def faulty_recorders():
    """Two files' signals, with a late start and drift, clipping, a dead stretch and a dead channel."""
    x = room(3)
    first = np.c_[x[:, 0].clip(-3 * x.std(), 3 * x.std()), x[:, 1], np.zeros(len(x))]
    first[2 * RATE : 3 * RATE, 1] = 0
    return first, recorded(x[:, 2], 0.3, 80)


def side_by_side(*channels):
    return np.column_stack([channel[: min(map(len, channels))] for channel in channels])


def saved(folder, *signals):
    paths = [folder / f"{name}.wav" for name in "abcd"[: len(signals)]]
    folder.mkdir(exist_ok=True)
    for path, signal in zip(paths, signals, strict=True):
        soundfile.write(path, signal, RATE, "FLOAT")
    return paths


def from_files(files, stages=None, **settings):
    return load_recording(Recording.parse({"files": files, **settings}), Preprocessing.parse(stages or {}))


def from_array(x, channels=None, **stages):
    return load_array(x, RATE, channels, Preprocessing.parse(stages))


def snr(estimate, truth):
    return 10 * np.log10(np.var(truth) / np.var(estimate - truth))
