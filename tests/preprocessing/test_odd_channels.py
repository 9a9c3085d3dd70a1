import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve, lfilter

import bssworkbench
from bssworkbench.base.errors import InputError
from bssworkbench.preprocessing.clipping import ClippingFindings
from bssworkbench.preprocessing.derived import DerivedFindings
from bssworkbench.preprocessing.dropouts import DropoutFindings
from tests.io.signals import RATE, voices
from tests.preprocessing.scenes import SECONDS, delayed, from_array, from_files, images, room, saved, snr

N = SECONDS * RATE


def loudness(signal):
    return np.sqrt(fftconvolve(signal**2, np.hanning(1_600) / 800, "same").clip(0)) / signal.std()


def derived(loaded):
    return [(each.channel, each.kind) for each in loaded.found(DerivedFindings).channels]


def dead(loaded):
    found = loaded.found(DropoutFindings).dead
    return [(each.channel, round(each.start, 1), round(each.end, 1)) for each in found]


@pytest.mark.parametrize("limited", [False, True])
def test_mix_tracks_are_left_out_and_the_microphones_kept(limited):
    x = room()
    mixes = x @ [[0.8, 0.3], [0.3, 0.8]]
    mixes /= np.maximum(loudness(mixes[:, 0]) / 2, 1)[:, None] ** limited
    assert derived(from_array(np.c_[mixes, x])) == [(1, "mix"), (2, "mix")]
    assert from_array(np.c_[x, mixes[:, 0]]).notes == (
        "Channel 3 is a mix of channels 1, 2 and is left out.",
    )
    assert from_array(np.c_[mixes, x], (1, 2, 3)).used == (1, 2, 3)


def test_in_a_lossy_file_mix_tracks_are_left_out_and_close_microphones_kept(tmp_path):
    x, (a, b) = room(), voices(2, SECONDS).T
    close = np.column_stack([delayed(a, i) + delayed(b, j) for i, j in [(1, 1), (0, 2), (2, 0), (2, 1)]])
    for name, signals in [("mixes", np.c_[x @ [[0.8, 0.3], [0.3, 0.8]], x]), ("close", close)]:
        soundfile.write(tmp_path / f"{name}.ogg", signals, RATE)
    assert derived(from_files([tmp_path / "mixes.ogg"])) == [(1, "mix"), (2, "mix")]
    assert derived(from_files([tmp_path / "close.ogg"])) == []


@pytest.mark.parametrize("delay", [0, 800])
@pytest.mark.parametrize("process", [lambda s: s / (loudness(s) + 0.3), lambda s: lfilter([1, -0.5], 1, s)])
def test_an_arrays_processed_channel_is_left_out(process, delay):
    x = room(4)
    loaded = from_array(np.c_[delayed(process(x.mean(axis=1)), delay), x])
    assert derived(loaded) == [(1, "processed")]
    assert loaded.x.shape == x.shape


@pytest.mark.parametrize("delay", [3, 2_000, 24_000])
def test_a_delayed_copy_is_left_out(delay):
    a, b = room().T
    assert derived(from_array(np.c_[0.5 * delayed(a, delay), a, b])) == [(1, "copy")]
    with pytest.raises(InputError, match=r"in effect mono \(channel 2 is a copy of channel 1, .* ms late\)"):
        from_array(np.c_[a, delayed(a, delay)])


def test_of_two_files_the_excerpt_is_the_copy(tmp_path):
    x = room()
    assert derived(from_files(saved(tmp_path, x[8_000:, 0], x))) == [(1, "copy")]


def test_channels_that_add_a_voice_or_belong_to_a_matrix_mixture_are_kept():
    a, b = room().T
    remark = voices(3, SECONDS)[:, 2] * (np.arange(N) > N - RATE // 2)
    spare = voices(2, SECONDS) @ [[0.5, 1, 0.2], [0.5, 0.3, 1]]
    for x in (np.c_[a, b, delayed(a, 50) + remark], np.c_[a, b, a + b + remark], spare):
        assert from_array(x).used == (1, 2, 3)


@pytest.mark.parametrize("hiss", [0, 1e-4])
def test_a_channel_that_dies_is_predicted_from_the_others(hiss):
    x, gap = room(3), slice(5 * RATE, 7 * RATE)
    faulty = x.copy()
    faulty[gap, 0] = hiss * np.random.default_rng(1).normal(size=2 * RATE)
    loaded = from_array(faulty)
    assert dead(loaded) == [(1, 5, 7)]
    assert snr(loaded.x[gap, 0], x[gap, 0]) > 10
    assert not loaded.for_learning()[gap].any()
    assert snr(loaded.for_learning()[: 4 * RATE], x[: 4 * RATE]) > 40


def test_a_long_dropout_does_not_spoil_the_rest():
    x, live = room(part=slice(None)), slice(0, 6 * RATE - 1_000)
    x[6 * RATE :, 1] = 0
    sources = bssworkbench.separate(x, RATE, "auxiva", fft_size=4_096, iterations=30).sources
    for image in images()[:, live, 0]:
        assert max(snr(source, image) for source in sources[live].T) > 8
    assert snr(sources.sum(axis=1), x[:, 0]) > 40


def test_a_spare_channel_that_is_nearly_always_dead_is_left_out():
    x = room(3)
    x[RATE:, 1] = 0
    result = bssworkbench.separate(x, RATE, "auxiva", iterations=3)
    assert result.demixer.channels == (1, 3)
    np.testing.assert_allclose(result.demixer.apply(x, RATE), result.sources, atol=1e-5)


def test_silences_that_are_no_fault_are_left_alone():
    turns = voices(2, SECONDS) * (np.arange(N)[:, None] // (2 * RATE) % 2 == [0, 1])
    close = (images()[:, :N] * np.array([[1, 0.1], [0.1, 1]])[:, None]).sum(axis=0)
    gated = np.column_stack([channel * (loudness(channel) > 0.3) for channel in close.T])
    muted = room() * (np.arange(N)[:, None] // RATE != 3)
    for x in (turns, turns @ [[1, 0.5], [0, 1]], gated, muted):
        assert dead(from_array(x)) == []


@pytest.mark.parametrize("n_tracks", [2, 3])
def test_an_isolated_talker_who_begins_late_is_not_filled_with_the_others(n_tracks):
    tracks = voices(n_tracks, SECONDS)
    t = np.arange(len(tracks)) / RATE
    tracks = tracks / tracks.std(axis=0) + 0.2 * np.sin(2 * np.pi * t[:, None] * [310, 470, 590][:n_tracks])
    tracks[: 2 * RATE, 0] = 0
    x = tracks @ (np.eye(n_tracks) + 0.005) + 0.01 * np.random.default_rng(0).normal(size=tracks.shape)
    loaded = from_array(x)
    assert dead(loaded) == []
    assert snr(loaded.x[:, 0], x[:, 0]) > 60


def test_known_dropouts_replace_those_found():
    x = room(3)
    x[5 * RATE :, 1] = 0
    assert dead(from_array(x, dropouts={"known": []})) == []
    stated = from_array(x, dropouts={"known": [{"channel": 3, "start": 1, "end": 2}]})
    assert dead(stated) == [(3, 1, 2)]
    assert snr(stated.x[RATE : 2 * RATE, 2], x[RATE : 2 * RATE, 2]) < 60


@pytest.mark.parametrize("n_channels", [2, 3])
@pytest.mark.parametrize("sides", [(-1, 1), (-9, 1)])
def test_clipped_peaks_are_restored_and_nothing_else_changes(sides, n_channels):
    x = room(n_channels)
    clipped = x.clip(*np.quantile(np.abs(x), 0.99) * np.array(sides))
    loaded = from_array(clipped, dc={"enabled": False})
    assert snr(loaded.x, x) > snr(clipped, x) + 7
    intact = np.abs(clipped) < 0.99 * clipped.max()
    np.testing.assert_array_equal(loaded.x[intact], clipped[intact])
    assert loaded.found(ClippingFindings).shares == pytest.approx(np.mean(x != clipped, axis=0), rel=0.05)
    assert loaded.notes[0].startswith("Clipping was repaired in channels 1, 2")


def test_clipping_that_is_too_heavy_is_only_named():
    x = room().clip(-0.02, 0.02)
    loaded = from_array(x, dc={"enabled": False})
    assert "beyond repair" in loaded.notes[0]
    np.testing.assert_array_equal(loaded.x, x)


def test_known_levels_find_clipping_that_has_no_flat_tops():
    x = room()
    blurred = x.clip(-0.2, 0.2) + 1e-3 * np.random.default_rng(1).normal(size=x.shape)
    assert from_array(blurred).notes == ()
    known = [{"channel": k, "low": -0.197, "high": 0.197} for k in (1, 2)]
    assert snr(from_array(blurred, clipping={"known": known}).x, x) > snr(blurred, x) + 5


def test_signals_whose_extremes_are_natural_are_not_taken_for_clipped():
    t, random = np.arange(N) / RATE, np.random.default_rng(0)
    waves = np.c_[np.sin(2 * np.pi * 50 * t), np.sign(np.sin(2 * np.pi * 173 * t)), random.uniform(-1, 1, N)]
    for x in (waves, np.rint(100 * room()), np.tanh(8 * room())):
        assert from_array(x).found(ClippingFindings).levels == ()
