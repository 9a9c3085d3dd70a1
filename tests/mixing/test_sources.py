import os

import numpy as np
import pytest
import soundfile
from scipy.stats import kurtosis

from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.mixing.sources import FileSource, SignalSource, VoiceSource, load_sources
from bssworkbench.mixing.system import add_noise

RATE = 16_000


def load(*sources, seconds=1.0, rate=RATE, level=0.1, seed=0):
    return load_sources(sources, round(seconds * rate), rate, level, seed)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.fixture
def stereo(tmp_path):
    x = np.random.default_rng(0).uniform(-0.4, 0.6, (RATE // 2, 2))
    soundfile.write(tmp_path / "two.wav", x, RATE, "FLOAT")
    return tmp_path / "two.wav", x


def test_each_source_has_zero_mean_and_its_level():
    s = load(VoiceSource(name="english"), SignalSource(name="sawtooth", gain_db=-20), rate=10_000)
    assert s.shape == (10_000, 2) and s.dtype == np.float64
    np.testing.assert_allclose(s.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(s.std(axis=0), [0.1, 0.01])


@pytest.mark.parametrize(
    ("name", "excess"),
    [
        ("sine", -1.5),
        ("square", -2),
        ("sawtooth", -1.2),
        ("uniform", -1.2),
        ("gaussian", 0),
        ("laplacian", 3),
    ],
)
def test_signals_have_their_textbook_kurtosis(name, excess):
    assert kurtosis(load(SignalSource(name=name), seconds=30)[:, 0]) == pytest.approx(excess, abs=0.1)


def test_noises_are_seeded_and_independent_of_each_other_and_of_sensor_noise():
    noise = SignalSource(name="gaussian")
    s = load(noise, noise)
    np.testing.assert_array_equal(s, load(noise, noise))
    others = (s[:, 1], load(noise, seed=1)[:, 0], add_noise(np.ones((RATE, 1)), 0, 0)[:, 0])
    assert max(abs(correlation(s[:, 0], other)) for other in others) < 0.04


def test_sensor_noise_is_relative_to_the_mixture():
    x = 300 * load(VoiceSource(name="french"), VoiceSource(name="italian"))
    assert np.std(add_noise(x, -40, 0) - x) == pytest.approx(0.01 * np.std(x), rel=0.02)
    assert add_noise(x, None, 0) is x


def test_a_short_file_starts_where_asked_and_loops(stereo):
    path, x = stereo
    s = load(FileSource(path=path, channel=2, start=0.25), seconds=1.25)[:, 0]
    assert correlation(s, np.tile(x[:, 1], 3)[RATE // 4 :]) == pytest.approx(1)


def test_a_file_keeps_its_pitch_at_another_rate(tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.5 * np.sin(2 * np.pi * 700 * np.arange(88_200) / 44_100), 44_100)
    assert np.abs(np.fft.rfft(load(FileSource(path=tmp_path / "a.wav"))[:, 0])).argmax() == 700


def test_an_edited_file_is_read_again(stereo):
    path, x = stereo
    load(FileSource(path=path), seconds=0.5)
    soundfile.write(path, -x, RATE, "FLOAT")
    os.utime(path, (1, 1))
    assert correlation(load(FileSource(path=path), seconds=0.5)[:, 0], x[:, 0]) == pytest.approx(-1)


def test_unusable_sources_are_named(stereo, tmp_path):
    path, _ = stereo
    soundfile.write(tmp_path / "offset.wav", np.full(RATE, 0.25), RATE)
    soundfile.write(tmp_path / "tiny.wav", [0.1, -0.1, 0.2], RATE)
    for source, message in [
        (FileSource(path=path, channel=3), "two.wav: there is no channel 3"),
        (FileSource(path=path, start=2), "only 0.50 s long"),
        (FileSource(path=tmp_path / "offset.wav"), r"source 2 \(offset\) is silent"),
        (FileSource(path=tmp_path / "tiny.wav"), "too short"),
        (SignalSource(name="sine", frequency=8000), "half the sample rate"),
        (VoiceSource(name="english", gain_db=-6), "sources 1 and 2 are the same signal"),
    ]:
        with pytest.raises(InputError, match=message):
            load(VoiceSource(name="english"), source)
    with pytest.raises(MissingFileError):
        load(FileSource(path=tmp_path / "gone.wav"))
    with pytest.raises(InputError, match="did you mean 'english'"):
        VoiceSource.parse({"name": "englsh"})
