import numpy as np
import pytest
import soundfile

from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.mixing.measured import MeasuredMixing

H = np.random.default_rng(0).normal(size=(3, 6, 50)) * 0.1


def taps(files, n_sources=2, rate=16_000, **chosen):
    return MeasuredMixing(files=files, **chosen).build(n_sources, rate, 0).filters.taps


def normalised(h):
    return h / np.sqrt(np.square(h).sum(axis=2).mean())


@pytest.fixture
def npz(tmp_path):
    np.savez(tmp_path / "room.npz", h=H, fs=16_000)
    return tmp_path / "room.npz"


def test_microphones_and_positions_are_chosen_or_spread(npz):
    np.testing.assert_allclose(
        taps([npz], microphones=(3, 1), sources=(6, 2)), normalised(H[[2, 0]][:, [5, 1]])
    )
    np.testing.assert_allclose(taps([npz]), normalised(H[:2, [1, 4]]))


def test_audio_files_are_one_position_each_and_may_differ_in_length(tmp_path):
    files = [tmp_path / "left.wav", tmp_path / "right.WAV"]
    soundfile.write(files[0], H[:2, 0].T, 16_000, "FLOAT")
    soundfile.write(files[1], H[:2, 1, :30].T, 16_000, "FLOAT")
    expected = H[:2, :2].copy()
    expected[:, 1, 30:] = 0
    np.testing.assert_allclose(taps(files), normalised(expected), atol=1e-6)


@pytest.mark.parametrize("rate", [10_000, 44_100])
def test_resampling_keeps_the_relative_frequency_responses(npz, rate):
    def relative(h, fs):
        response = h @ np.exp(-2j * np.pi * 1500 * np.arange(h.shape[2]) / fs)
        return response / response[0, 0]

    np.testing.assert_allclose(
        relative(taps([npz], rate=rate), rate), relative(taps([npz]), 16_000), rtol=0.01
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"h": H}, "fs"),
        ({"h": H[0], "fs": 16_000}, r"h is float64 \(6, 50\)"),
        ({"h": np.array([{"a": 1}]), "fs": 16_000}, "cannot be read"),
        ({"h": H, "fs": 0}, "sample rate"),
        ({"h": H * np.nan, "fs": 16_000}, "NaN"),
        ({"h": H * 0, "fs": 16_000}, "all zero"),
        ({"h": H[[0, 0]], "fs": 16_000}, "singular"),
        ({"h": H[:1], "fs": 16_000}, "microphone 2 is needed"),
        ({"h": H[:, :1], "fs": 16_000}, "position 2 is needed"),
        ({"h": np.ones((2, 2, 70_000), np.int8), "fs": 16_000}, "the limit is"),
    ],
)
def test_unusable_responses_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=f"bad.npz: .*{message}"):
        taps([tmp_path / "bad.npz"])


def test_truncated_and_missing_files(npz):
    npz.write_bytes(npz.read_bytes()[:500])
    with pytest.raises(InputError, match="cannot be read"):
        taps([npz])
    npz.unlink()
    with pytest.raises(MissingFileError):
        taps([npz])
