import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from bssworkbench.preprocessing.references import load_references
from tests.io.signals import RATE, encode, voices


def images(source, seed):
    """A source at two microphones in a room with a reverberation time of 0.3 s."""
    taps = np.random.default_rng(seed).normal(0, 0.04, (4800, 2)) * np.logspace(0, -3, 4800)[:, None]
    taps[[0, 5], [0, 1]] = 1
    return fftconvolve(source[:, None], taps, axes=0)[: len(source)]


@pytest.fixture
def load(tmp_path):
    def load(microphone, *signals):
        paths = tuple(tmp_path / f"{name}.wav" for name in "abc"[: len(signals)])
        for path, signal in zip(paths, signals, strict=True):
            soundfile.write(path, signal, RATE, "FLOAT")
        return load_references(paths, microphone[:, None].astype(np.float32), RATE, 0)

    return load


@pytest.mark.parametrize("microphone", [0, 1])
def test_a_stereo_image_is_one_source_and_is_taken_at_the_first_microphone_in_use(load, microphone):
    a, b = (images(source, seed) for seed, source in enumerate(voices().T))
    references, names, notes = load((a + b)[:, microphone], a, b)
    assert names == ("a.wav", "b.wav")
    np.testing.assert_allclose(references, np.c_[a[:, microphone], b[:, microphone]], atol=1e-4)
    assert "one source" in notes[0]


def test_a_lone_stereo_file_of_one_voice_is_one_source(load):
    a = images(voices()[:, 0], 0)
    assert load(a[:, 0] + voices()[:, 1], a)[1] == ("a.wav",)


def test_a_panned_and_compressed_voice_is_one_source(tmp_path):
    encode(tmp_path / "a.m4a", voices()[:, [0]] * [1, 0.4], RATE, "mp4", "aac")
    assert load_references((tmp_path / "a.m4a",), voices() @ np.ones((2, 1), "f"), RATE, 0)[1] == ("a.m4a",)


def test_different_voices_in_one_file_are_a_source_each(load):
    s = voices(3)
    references, names, _ = load(s.sum(axis=1), s[:, :2], s[:, 2])
    assert names == ("a.wav, channel 1", "a.wav, channel 2", "b.wav")
    np.testing.assert_allclose(references, s, atol=1e-6)


def test_two_stereo_pairs_in_one_file_are_two_sources(load):
    a, b = (images(source, seed) for seed, source in enumerate(voices().T))
    assert load((a + b)[:, 0], np.c_[a, b])[1] == ("a.wav, channels 1 and 2", "a.wav, channels 3 and 4")


def test_partly_alike_channels_are_two_sources_alone_and_one_among_other_files(load):
    s = voices(3)
    crosstalk = s[:, :2] @ [[1, 0.25], [0.25, 1]]
    assert len(load(s.sum(axis=1), crosstalk)[1]) == 2
    assert load(s.sum(axis=1), crosstalk, s[:, 2])[1] == ("a.wav", "b.wav")
