import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.base.errors import InputError
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.applying import apply_to_files
from bssworkbench.preprocessing.clocks import ClockFindings
from bssworkbench.preprocessing.recording import Recording
from tests.io.signals import RATE, voices
from tests.preprocessing.scenes import (
    SECONDS,
    delayed,
    from_array,
    from_files,
    images,
    recorded,
    room,
    saved,
    side_by_side,
    snr,
)  # fmt: skip

N = SECONDS * RATE


def clocks(loaded):
    return np.array([(clock.start, clock.drift) for clock in loaded.found(ClockFindings).clocks])


def assert_clocks(loaded, *expected, ppm=0.5):
    assert (np.abs(clocks(loaded)[1:] - expected) < [0.002, ppm]).all(), clocks(loaded)


def separated(files):
    algorithm = {"name": "auxiva", "fft_size": 4_096, "iterations": 30}
    return bssworkbench.run(Experiment.parse({"recording": {"files": files}, "algorithm": algorithm})).runs[0]


@pytest.mark.parametrize(("late", "ppm"), [(0.3, 0), (0, 12), (2.5, -200), (1, 200)])
def test_a_recorders_start_and_drift_are_found(tmp_path, late, ppm):
    a, b = room().T
    loaded = from_files(saved(tmp_path, a, recorded(b, late, ppm)))
    assert_clocks(loaded, (late, ppm))
    np.testing.assert_allclose(loaded.x[:, 0], a - a.mean(), atol=1e-6)
    assert "Against a.wav, the recorder of b.wav" in loaded.notes[0]


def test_other_rates_and_lossy_codecs_are_aligned_too(tmp_path):
    a, b = room().T
    soundfile.write(tmp_path / "a.mp3", recorded(a, rate=44_100), 44_100)
    soundfile.write(tmp_path / "b.ogg", recorded(b, 1.5, 70, 22_050), 22_050)
    assert_clocks(from_files([tmp_path / "a.mp3", tmp_path / "b.ogg"]), (1.5, 70), ppm=1)


def test_an_offset_of_minutes_is_found(tmp_path):
    a, b = room().T
    before = 0.02 * np.random.default_rng(1).normal(size=130 * RATE)
    assert_clocks(from_files(saved(tmp_path, np.r_[before, a], recorded(b, 0, 50))), (130, 50))


def test_channels_of_one_array_are_aligned_recorder_by_recorder():
    x = room(4)
    loaded = from_array(side_by_side(x[:, :2], recorded(x[:, 2:], 0.4, -60)))
    assert_clocks(loaded, (0, 0), (0.4, -60), (0.4, -60))
    assert (clocks(loaded)[2] == clocks(loaded)[3]).all()


def test_recorders_that_never_overlap_are_joined_through_a_third(tmp_path):
    a, b, c = room(3, slice(None)).T
    assert_clocks(from_files(saved(tmp_path, a[: 4 * RATE], b[6 * RATE :], c)), (6, 0), (0, 0))


def test_the_outputs_run_from_the_first_recorders_start_to_the_last_ones_end(tmp_path):
    x = room()
    result = separated(saved(tmp_path, x[2 * RATE :, 0], x[: 7 * RATE, 1]))
    assert len(result.sources) == pytest.approx(N, abs=20)
    assert "The outputs begin with the earliest recorder, 2.00" in result.notes[1]
    for part in (slice(100, 2 * RATE), slice(7 * RATE, N - 100)):
        assert result.sources.sum(axis=1)[part].std() > 0.7 * x[part, 0].std()


def test_a_region_and_references_are_on_the_outputs_timeline(tmp_path):
    a, b = room().T
    (reference,) = saved(tmp_path / "true", images()[0, 2 * RATE :, 0])
    loaded = from_files(saved(tmp_path, a[2 * RATE :], b), start=1, end=7, references=[reference])
    first = loaded.origin - RATE
    assert (len(loaded.x), first) == (6 * RATE, pytest.approx(RATE, abs=20))
    assert snr(loaded.x[first:, 0], a[2 * RATE :][: 6 * RATE - first]) > 60
    assert snr(loaded.references[first:, 0], images()[0, 2 * RATE :, 0][: 6 * RATE - first]) > 40


def test_a_stretch_that_only_one_recorder_covers_is_refused(tmp_path):
    a, b = room().T
    with pytest.raises(InputError, match=r"next to nothing of b\.wav from 6 to 8 s"):
        from_files(saved(tmp_path, a, b[: 5 * RATE]), start=6)


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_a_late_leak_is_cancelled_and_the_tracks_keep_their_timing(tmp_path, order):
    far, near = voices(2, SECONDS).T
    x = np.c_[far, near + 0.5 * delayed(images()[0, :N, 0], RATE // 2)][:, order]
    result = bssworkbench.separate(x, RATE, "auxiva", fft_size=4_096, iterations=30)
    assert "501 ms late" in result.notes[0]
    # As good as when the leak is on time.
    prompt = np.c_[far, near + 0.5 * images()[0, :N, 0]][:, order]
    late_db, prompt_db = (
        max(snr(source, (far, near)[order[0]]) for source in each.sources.T)
        for each in (result, bssworkbench.separate(prompt, RATE, "auxiva", fft_size=4_096, iterations=30))
    )
    assert late_db > max(prompt_db - 3, 3)
    np.testing.assert_allclose(result.demixer.apply(x, RATE), result.sources, atol=1e-5)
    result.save(tmp_path, without=True)
    rests = sum(soundfile.read(tmp_path / f"without-{k}.wav")[0] for k in (1, 2))
    np.testing.assert_allclose(rests, x.sum(axis=1), atol=1e-3)


def test_a_file_with_nothing_in_common_is_named_and_kept_whole(tmp_path):
    a, b = room().T
    other = room(part=slice(None), first_voice=2)[:, 0]
    loaded = from_files(saved(tmp_path, a, other, b[RATE:]))
    assert loaded.found(ClockFindings).unrelated == (2,)
    assert "Nothing in common was found between a.wav and b.wav" in loaded.notes[1]
    assert snr(loaded.x[:, 1], other) > 100


def test_a_recorders_other_channels_follow_it_or_are_found_dead(tmp_path):
    a, b = room().T
    other, hiss = room(first_voice=2)[:, 0], 1e-4 * np.random.default_rng(1).normal(size=N)
    loaded = from_files(saved(tmp_path, a, np.c_[b, other, hiss][2 * RATE :]))
    assert loaded.used == (1, 2, 3)
    assert_clocks(loaded, (2, 0), (2, 0))


def test_one_recorder_is_left_exactly_as_it_is():
    t = np.arange(N) / RATE
    tones = np.c_[np.sin(2 * np.pi * 440 * t), np.sign(np.sin(2 * np.pi * 300 * t + 0.1))]
    turns = images()[:, :N] * (t // 4 == np.arange(2)[:, None])[..., None]
    for x in (room(4), turns.sum(axis=0), voices(3, SECONDS), tones):
        loaded = from_array(x, dc={"enabled": False})
        assert loaded.notes == ()
        np.testing.assert_array_equal(loaded.x, x)


def test_a_talker_who_walks_is_not_taken_for_drift():
    """The direct sound slips as it would at 20 ppm, but the echoes change."""
    talker, random = voices(2, SECONDS)[:, 0], np.random.default_rng(0)
    x = side_by_side(talker, recorded(talker, 0, 20))
    for part in np.array_split(x, 8):
        for channel in part.T:
            channel += np.convolve(channel, 0.012 * random.normal(size=1_000))[: len(channel)]
    assert from_array(x).notes == ()


def test_what_is_known_replaces_the_estimate(tmp_path):
    x = room(3)
    files = saved(tmp_path, x[:, 0], recorded(x[:, 1:], 1, 30))
    assert_clocks(from_files(files, {"clocks": {"known": [{"channel": 2, "drift": 5}]}}), (1, 5), (1, 5))
    assert_clocks(from_files(files, {"clocks": {"enabled": False}}), (0, 0), (0, 0))
    with pytest.raises(InputError, match="channel 1 should be one in use, and not the first"):
        from_files(files, {"clocks": {"known": [{"channel": 1, "start": 5}]}})


@pytest.mark.parametrize("first_take", [(0.5, 40), (0, 0)])
def test_a_demixer_fits_a_take_with_other_offsets(tmp_path, first_take):
    a, b = room().T
    files = saved(tmp_path / "one", a, recorded(b, *first_take))
    result = separated(files)
    result.save(tmp_path / "out")

    def applied(files, name):
        apply_to_files(tmp_path / "out/demixer.mat", Recording(files=files), tmp_path / name, False, False)
        return np.column_stack([soundfile.read(tmp_path / name / f"source-{k}.wav")[0] for k in (1, 2)])

    np.testing.assert_allclose(applied(files, "same"), result.sources, atol=1e-6)

    def middle_error(loaded):
        start, ppm = clocks(loaded)[1]
        return start - 1.25 - 1e-6 * (ppm + 90) * 3.4

    # One talker is now much louder, which moves the blind estimate of the offset to that talker's delay.
    first, second = images()[:, 2 * RATE :] * np.array([1, 0.2])[:, None, None]
    a, b = (first + second).T
    files = saved(tmp_path / "two", a, recorded(b, 1.25, -90))
    learnt = clocks(result.state.scene.recording)[1, 0] - first_take[0]  # the delay that the demixer expects
    stages = bssworkbench.load_demixer(tmp_path / "out/demixer.npz").preprocessing.model_dump()
    assert abs(middle_error(from_files(files)) - learnt) * RATE > 2
    assert abs(middle_error(from_files(files, stages)) - learnt) * RATE < 0.3
    assert max(snr(y[2 * RATE :], first[2 * RATE :, 0]) for y in applied(files, "other").T) > 13
