import struct
import sys
import threading

import numpy as np
import pytest
import soundfile

from bssworkbench.base import limits
from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.base.errors import InputError, MissingFileError, WorkbenchError
from bssworkbench.io.audio import read_audio, resample
from bssworkbench.io.decoding import open_audio
from tests.io.signals import encode, write_audio

RATE = 48_000


def tones(rate=RATE, seconds=3, n_channels=2):
    t = np.arange(seconds * rate)[:, None] / rate
    return 0.3 * np.sin(2 * np.pi * (200 + 130 * np.arange(n_channels) + 40 * t) * t)


def save(path, container, codec):
    if container == "mp4":
        encode(path, tones(), RATE, container, codec, movflags="faststart")
    else:
        soundfile.write(path, tones(), RATE, codec, format=container)


FORMATS = [
    *[("WAV", codec) for codec in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT", "DOUBLE", "ULAW")],
    *[(container, None) for container in ("WAVEX", "RF64", "W64", "AIFF", "CAF", "FLAC", "MP3")],
    *[("OGG", "VORBIS"), ("OGG", "OPUS"), ("mp4", "aac"), ("mp4", "alac")],
]


@pytest.mark.parametrize(("container", "codec"), FORMATS)
def test_every_format_opens_aligned_under_any_name(tmp_path, container, codec):
    save(tmp_path / "take", container, codec)
    x, rate = read_audio((tmp_path / "take").rename(tmp_path / "Prise n° 1 [é].DAT"))
    assert (rate, x.dtype, x.shape[1]) == (RATE, np.float32, 2)
    assert 0 <= len(x) - 3 * RATE < (1024 if codec == "aac" else 1)
    assert np.std(x[: 3 * RATE] - tones()) < 0.02


@pytest.mark.parametrize(
    ("container", "codec"),
    [*FORMATS, ("WAV", "GSM610"), ("webm", "libopus"), ("matroska", "flac"), ("adts", "aac")],
)
def test_a_stretch_is_that_part_of_the_whole(tmp_path, container, codec):
    path, x = tmp_path / "take", tones(seconds=6, n_channels=1 if codec == "GSM610" else 2)
    if container.islower():
        encode(path, x, RATE, container, codec)
    else:
        soundfile.write(path, x, RATE, codec, format=container)
    whole, start, stop = read_audio(path)[0], 4 * RATE + 123, 5 * RATE
    with open_audio(path) as file:
        stretch = np.vstack(list(file.blocks(start, stop)))
    slack = RATE // 1000 if container in ("webm", "matroska") else 0  # their clock ticks in milliseconds
    errors = [np.std(stretch - whole[start + lag : stop + lag]) for lag in range(-slack, slack + 1)]
    assert min(errors) < (1e-3 if file.lossy else 1e-12)


@pytest.mark.parametrize(("container", "codec"), FORMATS)
def test_a_truncated_file_is_refused(tmp_path, container, codec):
    path = tmp_path / "cut"
    save(path, container, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(InputError, match=r"cut: .*truncated"):
        read_audio(path)


def test_files_that_do_not_state_their_length_are_read_whole(tmp_path):
    soundfile.write(tmp_path / "piped.wav", tones(), RATE)
    data = bytearray((tmp_path / "piped.wav").read_bytes())
    data[4:8] = data[40:44] = struct.pack("<I", 0x7FFFFFFF)
    (tmp_path / "piped.wav").write_bytes(data)
    encode(tmp_path / "bare.mp3", tones(), RATE, "mp3", "libmp3lame", write_xing="0")
    encode(tmp_path / "live.webm", tones(), RATE, "webm", "libopus", live="1")
    for name in ("piped.wav", "bare.mp3", "live.webm"):
        assert len(read_audio(tmp_path / name)[0]) == pytest.approx(3 * RATE, abs=2500)


def test_an_m4a_of_eight_channels_opens(tmp_path):
    encode(tmp_path / "eight.m4a", tones(seconds=1, n_channels=8), RATE, "mp4", "aac")
    assert read_audio(tmp_path / "eight.m4a")[0].shape[1] == 8


@pytest.mark.parametrize("name", ["bad.wav", "bad.mp3", "bad.raw", "bad.m4a"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"Minutes of the meeting\n" * 99, "not audio"), (b"RIFF\0\0", "not audio")],
    ids=["empty", "text", "stub"],
)
def test_what_is_not_audio_is_named(tmp_path, capfd, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_audio(tmp_path / name)
    assert capfd.readouterr().err == ""


def test_a_playlist_is_not_followed(tmp_path):
    soundfile.write(tmp_path / "other.wav", tones(), RATE)
    (tmp_path / "list.m4a").write_text("ffconcat version 1.0\nfile other.wav\n")
    with pytest.raises(InputError, match="not audio"):
        read_audio(tmp_path / "list.m4a")


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(MissingFileError):
        read_audio(tmp_path / "gone.wav")
    with pytest.raises(InputError, match="a folder"):
        read_audio(tmp_path)


@pytest.mark.parametrize(
    ("x", "rate", "cause"),
    [
        (np.zeros((0, 2)), RATE, "no samples"),
        (np.array([[0, 0], [0, np.nan]]), RATE, "channel 2 has NaN"),
        (np.array([[np.inf, 0]]), RATE, "channel 1 has NaN or infinite"),
        (np.zeros((9, 33)), RATE, "33 channels"),
        (np.zeros((9, 2)), 500, "500 Hz"),
    ],
)
def test_unusable_content_is_named(tmp_path, x, rate, cause):
    soundfile.write(tmp_path / "a.wav", x, rate, "FLOAT")
    with pytest.raises(InputError, match=cause):
        read_audio(tmp_path / "a.wav")


def test_the_duration_limit_is_checked_from_the_header(tmp_path, monkeypatch):
    soundfile.write(tmp_path / "a.wav", tones(), RATE)
    monkeypatch.setattr(limits, "MAX_RECORDING_SECONDS", 2)
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(InputError, match="the limit is"):
        read_audio(tmp_path / "a.wav")


def test_reading_can_be_cancelled(tmp_path):
    soundfile.write(tmp_path / "a.wav", tones(), RATE)
    request = threading.Event()
    request.set()
    with cancellable(request), pytest.raises(Cancelled):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize("new_rate", [8_000, 44_100, 96_000])
def test_resampling_keeps_time_and_shape(new_rate):
    y = resample(tones(), RATE, new_rate)
    np.testing.assert_allclose(y[500:-500], tones(new_rate)[500:-500], atol=1e-4)
    np.testing.assert_allclose(resample(tones()[:, 0], RATE, new_rate), y[:, 0], atol=1e-6)


def test_writing_neither_clips_nor_rounds(tmp_path):
    x = (5 * tones()).astype(np.float32)
    write_audio(tmp_path / "new" / "a.wav", x, RATE)
    np.testing.assert_array_equal(read_audio(tmp_path / "new" / "a.wav")[0], x)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only valid names")
def test_a_folder_named_in_an_old_encoding_works(tmp_path):
    write_audio(tmp_path / "caf\udce9" / "a.wav", tones(), RATE)
    assert read_audio(tmp_path / "caf\udce9" / "a.wav")[0].shape == tones().shape


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e300])
def test_a_signal_that_is_not_finite_leaves_the_old_file(tmp_path, bad):
    (tmp_path / "a.wav").write_bytes(b"old")
    with pytest.raises(WorkbenchError, match=r"a\.wav: .*NaN"):
        write_audio(tmp_path / "a.wav", np.array([0, bad]), RATE)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on file size")
def test_a_full_disk_leaves_nothing(tmp_path):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, before[1]))
    try:
        with pytest.raises(WorkbenchError, match=r"cannot write .*a\.wav"):
            write_audio(tmp_path / "a.wav", tones(), RATE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not list(tmp_path.iterdir())
