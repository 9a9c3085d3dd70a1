import threading
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import soxr

from bssworkbench._jit import pool
from bssworkbench.algorithms.auto import METHOD, excerpt
from bssworkbench.algorithms.base import Problem
from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.bss_eval import bss_eval
from bssworkbench.mixing.system import MixingSystem
from tests.algorithms import trials
from tests.algorithms.trials import finish

RATE = 8_000


@cache
def voices(n):
    return soxr.resample(trials.voices(n, 160_000), trials.RATE, RATE)


def room(sources, n_microphones, rt60=0.3):
    """The mixture and its images, through a direct path and a tail of decaying noise 3 dB below it."""
    rng = np.random.default_rng(0)
    n_taps = int(rt60 * RATE)
    taps = rng.normal(size=(n_microphones, sources.shape[1], n_taps)) * np.geomspace(1, 1e-3, n_taps)
    taps *= 0.7 / np.linalg.norm(taps, axis=2, keepdims=True)
    for microphone, source in np.ndindex(taps.shape[:2]):
        taps[microphone, source, 8 + (2 * source - 2) * microphone // 2] += 1
    channel = MixingSystem(FirMatrix(taps))
    return channel.apply(sources), channel.images(sources, 0)


def start(x, n_sources=None, sample_rate=RATE):
    problem = Problem(x, sample_rate, n_sources or x.shape[1], sources_known=n_sources is not None)
    return METHOD.start(METHOD.parameters(), problem)


def sdr(algorithm, images):
    return bss_eval(images, finish(algorithm).result().apply(algorithm.problem.x), taps=256).sdr


@cache
def separated_room():
    x, images = room(voices(2), 2)
    return finish(start(x)), images


def test_beats_auxiva_at_its_best_window_by_3_db():
    auto, images = separated_room()
    rivals = [trials.start("auxiva", auto.problem.x, 2, RATE, fft_size=size) for size in (1024, 2048, 4096)]
    assert sdr(auto, images).mean() > max(sdr(rival, images).mean() for rival in rivals) + 3


def test_outputs_add_up_to_the_first_microphone():
    auto, _ = separated_room()
    x = auto.problem.x
    np.testing.assert_allclose(auto.result().apply(x).sum(axis=1), x[:, 0], atol=1e-3 * x.std())


def test_the_result_separates_other_voices_in_the_same_places():
    x, images = room(voices(4)[:, 2:], 2)
    assert bss_eval(images, separated_room()[0].result().apply(x), taps=256).sdr.min() > 10


def test_the_window_follows_the_room_and_is_named():
    dry = finish(start(room(voices(2), 2, rt60=0.005)[0]))
    assert 4 * dry.result().fft_size <= separated_room()[0].result().fft_size
    assert f"{1000 * dry.result().fft_size // RATE} ms" in dry.explanation()


def test_gain_and_polarity_of_a_microphone_change_nothing():
    auto, images = separated_room()
    np.testing.assert_allclose(sdr(start(auto.problem.x * [1, -1e-3]), images), sdr(auto, images), atol=0.5)


@pytest.mark.parametrize(("noise", "least"), [(0, 30), (0.1, 14)])
def test_an_instantaneous_mixture_gets_a_matrix(noise, least):
    rng = np.random.default_rng(1)
    x = voices(3) @ (np.eye(3) + 0.4) + noise * rng.normal(size=voices(3).shape)
    auto = start(x)
    assert sdr(auto, voices(3)).min() > least
    assert auto.result().filters().n_taps == 1
    assert "one matrix" in auto.explanation()


def test_steady_tones_and_noise_are_separated():
    rng, t = np.random.default_rng(2), np.arange(3 * RATE)
    sources = np.column_stack([np.sin(0.3 * t), np.sign(np.sin(0.11 * t)), rng.uniform(-1, 1, len(t))])
    assert sdr(start(sources @ rng.normal(size=(3, 3))), sources).min() > 25


def test_a_delay_of_one_sample_is_not_taken_for_a_matrix():
    x = voices(2) + 0.7 * np.roll(voices(2)[:, ::-1], 1, axis=0)
    assert sdr(start(x), voices(2)).min() > 25


def test_spare_microphones_are_counted_out_and_put_to_use():
    x, images = room(voices(2), 4)
    auto = start(x)
    assert auto.demixer().filters().n_outputs == 2
    assert sdr(auto, images).mean() > sdr(start(x[:, :2]), images).mean() + 1
    assert "Found 2 sources" in auto.explanation()


@pytest.mark.parametrize("gains", [[1, 1, 1, 1], [1, 1, 0.25]])
def test_no_real_source_is_counted_out(gains):
    x, _ = room(voices(len(gains)) * gains, 4)
    assert start(x).demixer().filters().n_outputs >= len(gains)


def test_a_matrix_is_counted_by_its_rank():
    x = voices(3) * [1, 1, 0.01] @ np.random.default_rng(3).normal(size=(3, 5))
    assert sdr(auto := start(x), voices(3)).min() > 25
    assert auto.result().filters().n_outputs == 3


@pytest.mark.parametrize("panned", [False, True])
def test_more_sources_than_microphones_get_a_wiener_filter(panned):
    x, images = (voices(3) @ [[1, 0.3], [1, 1], [0.3, 1]], voices(3)) if panned else room(voices(3), 2, 0.05)
    auto = start(x * [1e-4, -1], 3)
    assert sdr(auto, images).mean() > bss_eval(images, x[:, [0, 0, 0]], taps=256).sdr.mean() + 8
    assert "Wiener filter" in auto.explanation()


def test_the_wiener_filter_survives_silence_and_a_dead_channel():
    x = np.pad(room(voices(3)[:RATE], 3)[0], [(RATE, 0), (0, 0)])
    for gains in ([1, 1, 1], [1, 0, 1], [0, 0, 0]):
        auto = finish(start(x * gains, 4))
        for demixer in (auto.result(), auto.demixer()):
            y = demixer.apply(x * gains)
            assert np.abs(y).max() < 3 * np.abs(x).max()
            np.testing.assert_allclose(y.sum(axis=1), x[:, 0] * gains[0], atol=0.01 * x.std())


def test_a_long_recording_is_learnt_from_the_pieces_that_hold_every_talker(monkeypatch):
    monkeypatch.setattr(excerpt, "_MOST_SECONDS", 24)
    sources = np.tile(voices(2), (20, 1))
    once = slice(93 * RATE, 97 * RATE)
    sources[: once.start, 1] = sources[once.stop :, 1] = 0
    x, images = room(sources, 2, rt60=0.05)
    y = finish(start(x)).result().apply(x)
    assert bss_eval(images[once], y[once], taps=256).sdr.min() > 10


@pytest.mark.parametrize(("sample_rate", "n_microphones"), [(8_000, 8), (192_000, 2), (8_000, 32)])
def test_one_second_of_any_shape_gives_bounded_outputs(sample_rate, n_microphones):
    rng = np.random.default_rng(4)
    mixing = FirMatrix(rng.normal(size=(n_microphones, 2, 30)))
    x = soxr.resample(mixing.apply(voices(2)[RATE : 2 * RATE]), RATE, sample_rate)
    y = finish(start(x, 2, sample_rate)).result().apply(x)
    assert y.shape == (len(x), 2)
    assert np.abs(y).max() < 3 * np.abs(x).max()
    assert np.std(y.sum(axis=1) - x[:, 0]) < 0.5 * x[:, 0].std()


@pytest.mark.parametrize("gains", [[0, 0, 0], [1, 1, 0], [0, 1, 1]])
def test_dead_channels_give_outputs_that_add_up_to_the_first_microphone(gains):
    x = room(voices(2)[: 2 * RATE], 3)[0] * gains
    y = finish(start(x)).result().apply(x)
    assert np.std(y.sum(axis=1) - x[:, 0]) <= 0.1 * x.std()


def test_resumes_exactly_from_any_step_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(pool, "N_THREADS", 4)
    x = room(voices(2)[: 4 * RATE], 3)[0]
    first, states = start(x, 2), []
    while not first.converged:
        states.append(deepcopy(first.state))
        first.step()
        assert first.demixer().filters().n_outputs == 2
    assert len(states) <= first.n_steps
    monkeypatch.setattr(pool, "N_THREADS", 1)
    for state in (states[0], states[len(states) // 2], states[-7]):
        second = start(x, 2)
        second.state = state
        np.testing.assert_array_equal(finish(second).result().matrices, first.result().matrices)


def test_can_be_cancelled():
    auto, request = start(room(voices(2), 2)[0]), threading.Event()
    request.set()
    with cancellable(request), pytest.raises(Cancelled):
        auto.step()


def test_a_few_samples_are_refused():
    with pytest.raises(InputError, match="100 samples are too few"):
        start(voices(2)[:100])
