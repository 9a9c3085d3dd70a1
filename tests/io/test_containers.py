import sys

import av
import numpy as np
import pytest
import soundfile

from bssworkbench.base.errors import InputError
from bssworkbench.io.audio import read_audio, resample
from bssworkbench.io.decoding import open_audio
from bssworkbench.preprocessing.recording import Recording, load_recording
from tests.io.signals import RATE, encode, encode_tracks, mixture, voices

PCM = "pcm_s24le"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "clip"


def read(path):
    with open_audio(path) as file:
        x = np.vstack(list(file.blocks()))
        return x, file.sample_rate, " ".join(file.notes)


@pytest.mark.parametrize("container", ["mov", "matroska"])
@pytest.mark.parametrize("widths", [(1, 1, 1, 1), (2, 2), (1, 3)])
def test_every_track_is_read_in_order(path, container, widths):
    parts = np.split(mixture(4), np.cumsum(widths)[:-1], axis=1)
    encode_tracks(path, container, [(part, RATE, PCM, 0) for part in parts])
    np.testing.assert_allclose(read_audio(path)[0], mixture(4), atol=1e-6)
    assert f"{len(widths)} audio tracks" in " ".join(load_recording(Recording(files=(path,))).notes)


def test_two_streams_in_an_ogg_file_are_both_read(path):
    s = resample(voices(), RATE, 48_000)
    encode_tracks(path, "ogg", [(s[:, [k]], 48_000, "libopus", 0) for k in (0, 1)])
    assert np.std(read_audio(path)[0] - s) < 0.01


@pytest.mark.parametrize("container", ["mov", "matroska"])
def test_tracks_are_brought_to_one_rate_and_keep_their_place_in_time(path, container):
    s = voices(3)
    fast = resample(s[:, [0]], RATE, 48_000)
    tracks = [(fast, 48_000, PCM, 0), (s[RATE // 2 :, [1]], RATE, PCM, 0.5), (s[:RATE, [2]], RATE, PCM, 0)]
    encode_tracks(path, container, tracks)
    expected = s.copy()
    expected[: RATE // 2, 1] = expected[RATE:, 2] = 0
    x, rate, notes = read(path)
    assert rate == RATE
    assert np.std(x[:, 0] - s[:, 0]) < 1e-3
    np.testing.assert_allclose(x[:, 1:], expected[:, 1:], atol=1e-6)
    for fact in ("track 1 was resampled from 48,000", "track 2 starts 0.5 s late", "track 3 ends 4 s early"):
        assert fact in notes


@pytest.mark.parametrize("codec", ["aac", "ac3", "libopus", "libmp3lame"])
@pytest.mark.parametrize("downmix", [False, True])
def test_another_encoding_of_the_same_sound_is_left_out(path, codec, downmix):
    x = resample(mixture(), RATE, 48_000)
    copy = x.mean(axis=1, keepdims=True) if downmix else x
    encode_tracks(path, "mp4", [(copy, 48_000, codec, 0.013), (x, 48_000, "alac", 0)])
    y, _, notes = read(path)
    np.testing.assert_allclose(y, x, atol=1e-4)
    assert "track 1 is another encoding" in notes


def test_another_microphone_in_another_encoding_is_kept(path):
    x = mixture()
    encode_tracks(path, "mov", [(x[:, [0]], RATE, PCM, 0), (x[:, [1]], RATE, "aac", 0)])
    assert np.std(read_audio(path)[0][: len(x)] - x) < 0.1 * np.std(x)


@pytest.mark.parametrize("first", [True, False])
def test_a_track_with_no_decoder_is_left_out(path, first):
    """As the spatial audio track of an iPhone's video, whose tag is apac."""
    tracks = [(voices(4), RATE, PCM, 0), (mixture(), RATE, "alac", 0)]
    encode_tracks(path, "mov", tracks if first else tracks[::-1])
    assert b"lpcm" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"lpcm", b"apac"))
    x, _, notes = read(path)
    np.testing.assert_allclose(x, mixture(), atol=1e-4)
    assert f"track {1 if first else 2} cannot be decoded" in notes


def test_tracks_past_the_limit_on_channels_are_left_out(path):
    encode_tracks(path, "mov", [(np.full((800, 8), k / 10), RATE, PCM, 0) for k in range(5)])
    x, _, notes = read(path)
    assert x.shape == (800, 32)
    assert "from 5 on are left out" in notes


def test_a_truncated_file_of_two_tracks_is_refused(path):
    encode_tracks(path, "mov", [(mixture(), RATE, PCM, 0)] * 2, movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(InputError, match="truncated"):
        read_audio(path)


@pytest.mark.parametrize("n_channels", [1, 2, 6])
def test_alac_in_caf_is_read_exactly_and_refused_if_truncated(path, n_channels):
    encode(path, voices(n_channels), RATE, "caf", "alac")
    np.testing.assert_allclose(read_audio(path)[0], voices(n_channels), atol=1e-4)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    with pytest.raises(InputError, match="truncated"):
        read_audio(path)


def tones(n_channels):
    """A pitch for each channel, low enough for a subwoofer's."""
    return 0.2 * np.sin(2 * np.pi * (40 + 10 * np.arange(n_channels)) * np.arange(48_000)[:, None] / 48_000)


def pitches(x):
    return list(np.abs(np.fft.rfft(x, 48_000, axis=0)).argmax(axis=0))


@pytest.mark.parametrize("n_channels", range(3, 9))
@pytest.mark.parametrize("codec", ["OPUS", "VORBIS"])
def test_surround_has_one_channel_order_in_ogg_and_webm(path, codec, n_channels):
    soundfile.write(path, tones(n_channels), 48_000, codec, format="OGG")
    with av.open(path) as ogg, av.open(path.with_suffix(".webm"), "w") as webm:
        stream = webm.add_stream_from_template(ogg.streams[0])
        for packet in ogg.demux():
            if packet.size:
                packet.stream = stream
                webm.mux(packet)
    assert pitches(read_audio(path)[0]) == pitches(read_audio(path.with_suffix(".webm"))[0])


@pytest.mark.parametrize("family", ["1", "255"], ids=["surround", "unassigned channels"])
def test_opus_comes_back_in_the_order_that_the_encoder_was_given(path, family):
    with av.open(path, "w", "ogg") as file:
        stream = file.add_stream("libopus", 48_000, layout="5.1", options={"mapping_family": family})
        frame = av.AudioFrame.from_ndarray(tones(6).astype(np.float32).reshape(1, -1), "flt", "5.1")
        frame.sample_rate, frame.pts = 48_000, 0
        file.mux([*stream.encode(frame), *stream.encode(None)])
    assert pitches(read_audio(path)[0]) == pitches(tones(6))


@pytest.mark.parametrize(
    ("container", "codec"), [("mp4", "aac"), ("mp3", "libmp3lame"), ("webm", "libopus"), ("caf", "alac")]
)
def test_tags_need_not_be_utf_8(path, container, codec):
    encode_tracks(path, container, [(tones(2), 48_000, codec, 0)], title="caf?? noir")
    assert b"caf??" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"caf??", b"caf\xe9\xff"))
    assert pitches(read_audio(path)[0]) == [40, 50]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid these names")
@pytest.mark.parametrize("name", ["caf\udce9.m4a", "Talk 12:30.m4a", "file:a.m4a", "100%d.m4a"])
def test_any_name_is_only_a_name(path, monkeypatch, name):
    encode(path, tones(2), 48_000, "mp4", "aac")
    monkeypatch.chdir(path.parent)
    assert pitches(read_audio(path.rename(name))[0]) == [40, 50]
