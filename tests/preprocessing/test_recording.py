import tracemalloc

import numpy as np
import pytest
import soundfile

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.io.audio import resample
from bssworkbench.preprocessing import recording
from bssworkbench.preprocessing.channels import ChannelFindings
from bssworkbench.preprocessing.overview import whole_overview
from bssworkbench.preprocessing.recording import Recording, load_array, load_recording
from tests.io.signals import RATE, encode, mixture, voices


@pytest.fixture
def save(tmp_path):
    def save(name, x, rate=RATE, subtype=None):
        if name.endswith(".m4a"):
            encode(tmp_path / name, resample(x, rate, 48_000), 48_000, "mp4", "aac")
        else:
            soundfile.write(tmp_path / name, x, rate, subtype)
        return tmp_path / name

    return save


def load(*files, **settings):
    return load_recording(Recording.parse({"files": files, **settings}))


def reports(loaded):
    return loaded.found(ChannelFindings).reports


def hiss(level, seed=0):
    return level * np.random.default_rng(seed).normal(size=len(voices()))


def microphones_1_cm_apart():
    delays = np.array([[0, 0], [0.3, -0.1]])[..., None]  # 1 cm is 0.47 samples end-on
    return FirMatrix(np.sinc(np.arange(-32, 33) - delays) * np.hanning(65), 32).apply(voices())


def test_a_region_and_channels_are_cut_out_without_dc(save):
    x = mixture(3)
    loaded = load(
        save("a.wav", x + np.array([0.2, 0, -0.3]), subtype="FLOAT"), channels=(3, 1), start=1, end=3
    )
    wanted = x[RATE : 3 * RATE, [2, 0]]
    np.testing.assert_allclose(loaded.x, wanted - wanted.mean(axis=0), atol=1e-6)
    assert (loaded.x.dtype, loaded.used, loaded.duration) == (np.float32, (3, 1), 5)
    assert loaded.notes == ("A DC offset was removed from channels 3, 1.",)
    assert reports(loaded)[1].level == pytest.approx(x[RATE : 3 * RATE, 1].std(), rel=1e-4)
    assert loaded.overview[:, 1, 1].max() == pytest.approx(x[:, 1].max())


@pytest.mark.parametrize("n_files", [1, 2])
def test_only_the_stretch_and_its_context_are_read(save, monkeypatch, n_files):
    monkeypatch.setattr(recording, "CONTEXT", 1)
    x = np.vstack([mixture(), mixture()])
    wanted = x[4 * RATE : 7 * RATE].copy()
    x[[3 * RATE - 1, 8 * RATE]] = np.nan  # which would be refused
    files = [save(f"{k}.wav", part, subtype="FLOAT") for k, part in enumerate(np.hsplit(x, n_files))]
    loaded = load(*files, start=4, end=7)
    np.testing.assert_allclose(loaded.x, wanted - wanted.mean(axis=0), atol=1e-6)
    assert (loaded.first_row, loaded.duration) == (4 * RATE, 10)
    with pytest.raises(InputError, match=r"start: 12 s is past the recording's end at 10\.00 s"):
        load(*files, start=12)


def test_a_stretch_has_the_whole_overview_and_the_timeline_of_separate_recorders(save, monkeypatch):
    monkeypatch.setattr(recording, "CONTEXT", 1)
    path = save("a.wav", mixture())
    np.testing.assert_array_equal(whole_overview(load(path, start=2, end=3)), load(path).overview)
    x = microphones_1_cm_apart()
    files = save("late.wav", x[RATE // 4 :, 0]), save("early.wav", x[1 : -RATE // 4, 1])
    stretch, whole = load(*files, start=2, end=4), load(*files)
    assert stretch.origin == whole.origin > 0
    np.testing.assert_allclose(stretch.x, whole.x[2 * RATE : 4 * RATE], atol=1e-3)


def test_a_file_too_long_to_separate_at_once_gives_a_stretch(save, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STRETCH_SECONDS", 2)
    path = save("a.wav", mixture())
    assert len(load(path, start=3).x) == len(load(path, start=1, end=3).x) == 2 * RATE
    with pytest.raises(InputError, match="choose a stretch"):
        load(path, start=1)


def test_files_of_different_rates_and_lengths_are_brought_together(save):
    x = mixture()
    loaded = load(
        save("left.flac", resample(x[:, 0], RATE, 44_100), 44_100), save("right.wav", x[: 4 * RATE, 1])
    )
    assert loaded.sample_rate == RATE
    assert len(loaded.x) == len(x)
    assert np.std((loaded.x - x)[: 4 * RATE]) < 0.02 * x.std()
    assert np.std((loaded.x - x)[4 * RATE :, 0]) < 0.02 * x.std()
    assert [channel.name for channel in loaded.channels] == ["left.flac", "right.wav"]
    assert "left.flac was resampled" in loaded.notes[0]
    assert "no recording in right.wav from 4.00 to 5.00 s" in loaded.notes[1]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_dead_and_duplicated_channels_are_named_and_left_out(save, subtype):
    a, b = mixture().T
    x = np.c_[0 * a, a, a, 0 * a + 0.1, b, -0.37 * b + 0.01, hiss(2e-4), hiss(6e-6)]
    loaded = load(save("array.wav", x, subtype=subtype))
    problems = ["dead", "", "duplicate of 2", "dead", "", "duplicate of 5", "dead", "dead"]
    assert [report.problem for report in reports(loaded)] == problems
    assert loaded.used == (2, 5)
    assert "Channel 3 is a duplicate of channel 2 and is left out." in loaded.notes


def test_a_chosen_copy_can_stand_in_for_its_original(save):
    path = save("a.wav", mixture()[:, [0, 0, 1]])
    assert load(path, channels=(2, 3)).notes == ()
    assert "was chosen" in load(path, channels=(1, 2, 3)).notes[0]


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.ogg", "a.m4a"])
@pytest.mark.parametrize("gain", [1, -1, 0.5, 0])
def test_what_is_in_effect_mono_is_refused(save, name, gain):
    with pytest.raises(
        InputError, match=rf"in effect mono \(channel 2 is {'a duplicate' if gain else 'dead'}"
    ):
        load(save(name, mixture()[:, :1] * [1, gain]))


@pytest.mark.parametrize("name", ["b.mp3", "b.ogg"])
def test_a_coded_copy_in_another_file_is_a_duplicate(save, name):
    assert reports(load(save("a.wav", mixture()), save(name, mixture()[:, 0])))[2].copy_of == 1


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.m4a"])
def test_channels_that_are_only_alike_are_kept(save, name):
    turns = voices() * (np.arange(5 * RATE)[:, None] // RATE % 2 == [0, 1])
    alike = np.array([[1, 0.95], [0.95, 1]])
    for x in (microphones_1_cm_apart(), voices() @ alike, turns @ alike):
        assert load(save(name, x)).used == (1, 2)


def test_a_nearly_singular_mixture_and_a_quiet_microphone_are_kept():
    noises = np.c_[hiss(1), hiss(1, seed=1)]
    for sources in (voices(), noises, np.c_[voices()[:, 0], hiss(0.05)]):
        for matrix in ([[1, 0.9999], [0.9999, 1]], [[1, 5e-5], [0.5, 1e-4]]):
            assert load_array(sources @ np.array(matrix), RATE).used == (1, 2)


@pytest.mark.parametrize(
    ("x", "settings", "cause"),
    [
        (voices(1), {}, r"a\.wav: mono"),
        (0 * voices(), {}, r"a\.wav: silent"),
        (np.c_[hiss(1e-5), hiss(1e-5, seed=1)], {}, r"a\.wav: silent"),
        (voices()[:5], {}, r"a\.wav: too short: 5 samples"),
        (voices(), {"channels": (1, 3)}, "no channel 3"),
        (voices(), {"channels": (1, 1)}, "1 is chosen twice"),
        (voices(), {"channels": (2,)}, "at least two"),
        (voices(), {"start": 9}, "start: 9 s is past"),
        (voices(), {"start": 2, "end": 1}, "must come after"),
    ],
)
def test_an_unusable_recording_is_refused(save, x, settings, cause):
    with pytest.raises(InputError, match=cause):
        load(save("a.wav", x), **settings)


def test_references_are_aligned_and_a_bad_one_spoils_nothing(save, tmp_path):
    s = voices()
    references = (
        save("late.wav", np.r_[np.zeros(20_000), s[:, 0]]),
        save("silent.wav", np.zeros(RATE)),
        tmp_path / "gone.wav",
        save("early.flac", resample(s[4_000:, [1, 1]], RATE, 48_000), 48_000),
    )
    loaded = load(save("a.wav", mixture()), references=references, start=1)
    assert loaded.references.shape == (4 * RATE, 2)
    for reference, source in zip(loaded.references.T, s[RATE:].T, strict=True):
        likeness = [
            np.corrcoef(reference[:-200], source[lead:][: 4 * RATE - 200])[0, 1] for lead in range(200)
        ]
        assert max(likeness) > 0.99
    assert [("1.250 s earlier" in loaded.notes[0]), ("silent" in loaded.notes[1])] == [True, True]
    assert "gone.wav: no such file" in loaded.notes[2]


def test_aligned_references_are_left_as_they_are(save):
    loaded = load(save("a.wav", mixture()), references=(save("both.wav", voices(), subtype="FLOAT"),))
    np.testing.assert_allclose(loaded.references, voices(), atol=1e-6)
    assert loaded.notes == ()


def test_a_reference_of_someone_else_is_not_moved(save):
    loaded = load(save("a.wav", mixture()), references=(save("other.wav", voices(3)[:, 2]),))
    assert "not found" in loaded.notes[0]


def test_loading_needs_little_more_than_one_copy(save):
    x = np.tile(mixture(4), (40, 1))
    path = save("long.wav", x)
    tracemalloc.start()
    load(path, channels=(1, 2, 4), start=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * 4 * x.size


@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.uint16, np.float32, np.float64])
def test_arrays_of_any_real_type_keep_their_scale(dtype):
    x = (mixture() * 30_000 + 20_000).astype(dtype)
    given = x.copy()
    np.testing.assert_allclose(load_array(x, RATE).x, mixture() * 30_000, atol=1)
    np.testing.assert_array_equal(x, given)


@pytest.mark.parametrize(
    ("x", "rate", "cause"),
    [
        (voices().T, RATE, "transposed"),
        (voices()[:, 0], RATE, "mono"),
        (voices()[:9], RATE, "too short"),
        (voices() * [1, np.nan], RATE, "channel 2 has NaN"),
        (voices() * 1e200, RATE, "cannot be audio"),
        (voices() + 0j, RATE, "real numbers"),
        (voices()[None], RATE, r"shape \(samples, channels\)"),
        ([[1, 2], [3]], RATE, "same length"),
        ("a.wav", RATE, "real numbers"),
        (voices(), 16, "sample_rate: .* 16 Hz"),
        (voices(), "16k", "sample_rate: must be a number"),
        (voices(), float("nan"), "sample_rate: must be a number"),
        (voices(), 16_000.5, "sample_rate: must be a whole number"),
    ],
)
def test_an_unusable_array_is_refused(x, rate, cause):
    with pytest.raises(InputError, match=cause):
        load_array(x, rate)


def test_a_reference_named_twice_counts_once(save):
    reference = save("alice.wav", voices()[:, 0])
    loaded = load(save("a.wav", mixture()), references=(reference, reference))
    assert loaded.reference_names == ("alice.wav",)
    assert "repeats alice.wav" in loaded.notes[0]


def test_a_dead_channel_cannot_be_the_one_that_sets_the_scale(save):
    path = save("a.wav", mixture(3) * [0, 1, 1])
    with pytest.raises(InputError, match="channel 1 is dead, and sources come out as"):
        load(path, channels=(1, 2, 3))
    assert load(path, channels=(2, 1, 3)).used == (2, 1, 3)
