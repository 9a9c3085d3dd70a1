import numpy as np
import pytest
import soundfile

import bssworkbench
from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.directions import find_talkers
from bssworkbench.algorithms.base import Problem
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.io.audio import read_audio
from bssworkbench.io.voices import voice_path
from bssworkbench.metrics.bss_eval import bss_eval
from tests.algorithms.auto.test_auto import RATE, room, sdr, start, voices
from tests.algorithms.trials import finish
from tests.preprocessing.scenes import recorded, side_by_side


def survey(x, sample_rate=RATE):
    return Survey.of(Problem(x, sample_rate, x.shape[1], sources_known=False))


def placed(sources, delays, n_microphones=2):
    """(sources, samples, microphones): a delay from each microphone to the next, and a tail of echo."""
    rng, microphones = np.random.default_rng(0), np.arange(n_microphones)
    images = []
    for source, delay in zip(sources.T, delays, strict=True):
        taps = rng.normal(size=(n_microphones, 1, 1_600)) * np.geomspace(1, 1e-3, 1_600)
        taps *= 0.5 / np.linalg.norm(taps, axis=2, keepdims=True)
        taps[microphones, 0, 20 + delay * microphones] += 1
        images.append(FirMatrix(taps).apply(source[:, None]))
    return np.array(images)


def in_turn(n, seconds=1.25):
    """The bundled voices, over again if need be, each speaking twice."""
    length = int(seconds * RATE)
    turns = np.arange(2 * n * length) // length % n
    speech = np.resize(voices(4), (len(turns), 4))[:, np.arange(n) % 4]
    return speech * (turns[:, None] == np.arange(n))


def diffuse_noise(n_samples, n_microphones, spacing):
    """At unit level, with the coherence of sound from all directions along a line of microphones."""
    distances = spacing * np.subtract.outer(range(n_microphones), range(n_microphones))
    frequencies = np.fft.rfftfreq(n_samples, 1 / RATE)[:, None, None]
    values, vectors = np.linalg.eigh(np.sinc(2 * frequencies * distances / 343))
    white = np.fft.rfft(np.random.default_rng(1).normal(size=(n_samples, n_microphones)), axis=0)
    root = vectors * np.sqrt(values.clip(0))[:, None] @ vectors.mT
    return np.fft.irfft((root @ white[..., None])[..., 0], n_samples, axis=0)


@pytest.mark.parametrize(("n", "n_microphones"), [(1, 2), (1, 6), (2, 2), (3, 2), (2, 3), (3, 4)])
def test_talkers_are_counted_whatever_the_number_of_microphones(n, n_microphones):
    assert survey(placed(voices(n), (-3, 3, 0)[:n], n_microphones).sum(axis=0)).n_sources == n


def test_their_delays_are_found_through_an_inverted_microphone():
    x = placed(voices(3), (-3, 0, 3)).sum(axis=0) * [1, -1]
    delays = sorted(np.diff(talker.delays)[0] for talker in find_talkers(x / x.std(), RATE))
    assert delays == pytest.approx([-3, 0, 3], abs=0.3)


@pytest.mark.parametrize("pans", [[[1, 0.6], [0.5, 1]], [[1, -0.4], [0.6, 1]], [[1, 0.2], [1, 1], [0.2, 1]]])
def test_panned_voices_are_counted(pans):
    assert survey(voices(len(pans)) @ pans).n_sources == len(pans)


def test_a_fan_is_a_source_but_noise_from_all_directions_is_not():
    fan = np.random.default_rng(2).normal(size=len(voices(1)))
    talker, hum = placed(np.column_stack([voices(1), 0.4 * fan]), (-3, 3))
    assert survey(talker + hum).n_sources == 2
    assert survey(talker + 0.4 * diffuse_noise(len(fan), 2, 0.1)).n_sources == 1


def test_a_talker_who_edges_along_is_one_source():
    thirds = np.arange(len(voices(1)))[:, None] * 3 // len(voices(1)) == np.arange(3)
    x = placed(voices(1) * thirds, (-1, 0, 1)).sum(axis=0)
    (talker,) = find_talkers(x / x.std(), 2 * RATE)  # a sample is then a step of a few degrees
    assert talker.moves


@pytest.mark.parametrize("ppm", [100, 400])
def test_a_drifting_clock_adds_no_sources(ppm):
    a, b = placed(voices(2), (-3, 3)).sum(axis=0).T
    assert survey(side_by_side(a, recorded(b, 0, ppm))).n_heard == 2


def test_talkers_who_speak_in_the_order_of_their_seats_are_no_drift():
    x = placed(in_turn(5, seconds=2)[: 10 * RATE], range(-8, 9, 4)).sum(axis=0)
    assert survey(x).n_heard == 5


def test_more_sources_than_the_limit_are_reported():
    found = survey(placed(in_turn(9), range(-16, 17, 4)).sum(axis=0))
    assert (found.n_sources, found.n_heard) == (8, 9)
    assert "At least 9 sources were heard, but the limit is 8" in found.explanation()


def test_four_who_take_turns_on_stereo_are_separated():
    images = placed(in_turn(4, seconds=2), (-6, -2, 2, 6))
    assert sdr(start(images.sum(axis=0)), images[..., 0].T).min() > 15


def test_a_faint_talker_keeps_an_output_that_louder_echo_would_take():
    x, images = room(voices(2) * [1, 0.2], 4)
    faint = bss_eval(images, x[:, [0, 0]], taps=256).sdr[1]
    assert sdr(start(x), images)[1] > faint + 15


@pytest.mark.parametrize("n", [1, 2])
def test_diffuse_noise_is_removed_and_left_in_the_rest(n, tmp_path):
    images = 0.05 * placed(voices(n), (-1, 1)[:n], 4)
    clean = images.sum(axis=0)
    x = clean + 0.5 * clean.std() * diffuse_noise(len(clean), 4, 0.08)
    result = bssworkbench.separate(x, RATE, microphone=1)
    before, after = (bss_eval(images[..., 0].T, y, taps=256).sdr for y in (x[:, [0] * n], result.sources))
    assert np.min(after - before) > 12.5
    result.save(tmp_path)
    rest = soundfile.read(tmp_path / "rest.wav")[0]
    np.testing.assert_allclose(result.sources.sum(axis=1) + rest, x[:, 0] - x[:, 0].mean(), atol=1e-5)


def test_a_lone_talker_in_a_quiet_room_is_left_as_it_is(tmp_path):
    x = 0.05 * placed(voices(1), [2], 3)[0]
    result = bssworkbench.separate(x, RATE, n_sources=1, microphone=1)
    np.testing.assert_allclose(result.sources[:, 0], x[:, 0], atol=1e-2 * x.std())
    result.save(tmp_path)
    assert not (tmp_path / "rest.wav").exists()


@pytest.mark.parametrize("best", [0, 2])
def test_a_lone_talker_is_given_at_the_microphone_with_the_least_noise(best):
    clean = placed(voices(1), [2], 3)[0]
    levels = np.where(np.arange(3) == best, 0.02, 0.03) * clean.std(axis=0)
    x = (clean + levels * np.random.default_rng(0).normal(size=clean.shape)) * [1, 0.1, 3]
    sources = bssworkbench.separate(x, RATE, n_sources=1).sources
    np.testing.assert_allclose(sources[:, 0], x[:, best], atol=1e-2 * x[:, best].std())


@pytest.mark.parametrize(("beats", "seconds"), [(75, 20), (72, 5)])
def test_a_matrix_mixture_of_heartbeat_and_hum_has_no_echoes(beats, seconds):
    t = np.arange(1_000 * seconds) / 1_000
    phase = (t * beats / 60 % 1)[:, None]
    heart = np.exp(-(((phase - [0.3, 0.33, 0.6]) / [0.012, 0.012, 0.05]) ** 2)) @ [1, -0.2, 0.3]
    for shift in range(6):
        sources = np.column_stack([heart, np.sin(2 * np.pi * 50 * t + shift), np.sin(2 * np.pi * 0.3 * t)])
        mixing = np.random.default_rng(shift).normal(size=(3, 3))
        assert survey(sources / sources.std(axis=0) @ mixing, 1_000).instantaneous


def test_recorders_that_are_not_lined_up_are_not_said_to_be_in_phase():
    x = room(voices(2), 2)[0]
    x[:, 1] = np.roll(x[:, 1], RATE)
    assert "not lined up" in finish(start(x)).explanation()


@pytest.mark.parametrize("told", range(1, 9))
def test_a_count_that_is_given_is_obeyed_even_if_wrong(told):
    x = placed(voices(2)[: 3 * RATE], (-3, 3), 3).sum(axis=0)
    auto = start(x, told)
    auto.step()
    assert auto.demixer().shape == (told, 3)
    assert ("At least 2 sources were heard, but you asked for 1" in auto.explanation()) == (told == 1)


@pytest.mark.parametrize("leak", [0.15, 0.25])
def test_a_faint_leak_between_close_microphones_is_a_room_unless_it_has_no_delay(leak):
    s = np.column_stack([read_audio(voice_path(name))[0][: 9 * RATE, 0] for name in ("french", "librivox")])
    s /= s.std(axis=0)
    late = s + leak * np.roll(s[:, ::-1], 65, axis=0) * [1, 0.3]
    assert not survey(late).instantaneous
    assert survey(s + leak * s[:, ::-1]).instantaneous
    y = bssworkbench.separate(late, RATE).sources
    assert np.std(y[:, 0] - s[:, 0]) < leak / 3
