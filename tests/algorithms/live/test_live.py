"""At 4 kHz wherever the rate does not matter, which is four times as quick."""

from copy import deepcopy
from functools import cache

import numpy as np
import pytest
from scipy.signal import butter, resample_poly, sosfiltfilt

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.live.learning import _Iva
from bssworkbench.algorithms.live.limiter import Limiter
from bssworkbench.algorithms.live.memory import Memory
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.bss_eval import bss_eval
from tests.algorithms.trials import start, voices

RATE = 4_000


@cache
def talkers(seconds=14):
    return resample_poly(voices(2, seconds * 16_000), 1, 4)


def heard_at(sources, seats, seed=0):
    """(samples, 2 microphones) from some of three seats, each a direct path and 60 ms of echo."""
    h = 0.1 * np.random.default_rng(seed).normal(size=(2, 3, 240)) * np.exp(-np.arange(240) / 50)
    h[0, [0, 1, 2], [0, 2, 1]] = h[1, [0, 1, 2], [2, 0, 1]] = 1
    return FirMatrix(h[:, seats]).apply(sources)


def sdr(sources, y, first, last):
    return bss_eval(sources[first * RATE : last * RATE], y[first * RATE : last * RATE], taps=300)


@pytest.mark.parametrize(("rate", "latency"), [(RATE, 16), (RATE, 500), (44_100, 32)])
def test_no_output_depends_on_input_beyond_the_latency(rate, latency):
    """Once moved back by the latency, that is: what is played depends on nothing that has yet to arrive."""
    rng = np.random.default_rng(0)
    x = rng.laplace(size=(int(1.5 * rate), 2)) @ [[1, 0.5], [0.4, 1]]
    other, cut = x.copy(), int(1.3 * rate) + 1
    other[cut:] = 100 * rng.normal(size=other[cut:].shape)
    first, second = (start("live", each, sample_rate=rate, latency=latency) for each in (x, other))
    y, changed = first.process(x), second.process(other)
    assert first.state.model and 0.98 * latency < 1000 * first.latency / rate <= latency
    np.testing.assert_array_equal(y[:cut], changed[:cut])
    early = slice(0, rate // 10)  # before it has learnt, the lag is plain to see
    np.testing.assert_allclose(y[first.latency :][early, 0], x[early, 0], atol=1e-4)


def test_it_follows_a_change_of_seat_and_keeps_the_outputs():
    s, moved = talkers(), np.arange(14 * RATE)[:, None] >= 7 * RATE
    x = heard_at(s * ~moved, [0, 1]) + heard_at(s * moved, [2, 1])
    algorithm = start("live", x, sample_rate=RATE, latency=32)
    y = algorithm.process(x)[algorithm.latency :]
    before, after = sdr(s, y, 4, 7), sdr(s, y, 10, 13)
    assert min(*before.sdr, *after.sdr) > 10
    assert list(before.estimate) == list(after.estimate)
    assert algorithm.state.moved_at / RATE == pytest.approx(7, abs=0.6)
    assert "moved" in algorithm.explanation()


def test_a_talker_keeps_their_output_through_more_silence_than_the_memory_holds():
    turns = [(0, 0, 4), (1, 4, 22), (0, 38, 40), (1, 40, 42)]
    s = np.zeros((42 * RATE, 2))
    for talker, first, last in turns:
        s[first * RATE : last * RATE, talker] = np.resize(talkers()[:, talker], (last - first) * RATE)
    x = heard_at(s, [0, 1]) + 0.003 * np.random.default_rng(0).normal(size=s.shape)
    algorithm = start("live", x, sample_rate=RATE)
    y = algorithm.process(x)[algorithm.latency :]
    powers = np.array([y[(last - 2) * RATE : last * RATE].var(axis=0) for *_, last in turns])
    assert list(powers.argmax(axis=1)) in ([0, 1, 0, 1], [1, 0, 1, 0])
    assert (powers[2:].max(axis=1) > 20 * powers[2:].min(axis=1)).all()
    assert not algorithm.state.moved_at and algorithm.tracks()["memory"] < 14


@pytest.mark.parametrize(("seat", "moved"), [(0, False), (2, True)])
def test_an_alarm_cuts_the_memory_only_for_a_voice_from_a_new_place(seat, moved):
    s, second = talkers()[: 10 * RATE], np.arange(10 * RATE)[:, None] / RATE
    x = heard_at(s * np.hstack([second < 4, (second > 4) & (second < 8)]), [0, 1])
    x += heard_at(s[:, :1] * (second > 8), [seat])
    algorithm = start("live", x, sample_rate=RATE)
    algorithm.process(x[: 8 * RATE])
    algorithm.state.n_talkers = 2
    algorithm.state.detector.n_suspect = RATE  # as when poor filters make the outputs coherent
    alarms = iter([0] * (RATE // algorithm.samples_per_update) + [int(0.8 * RATE)])
    algorithm.state.detector.hear = lambda _: next(alarms, 0)
    algorithm.process(x[8 * RATE :])
    assert bool(algorithm.state.moved_at) == moved
    assert (algorithm.tracks()["memory"] > 9) != moved


def test_the_treble_is_separated_too():
    rate, rng = 32_000, np.random.default_rng(0)
    s = rng.normal(size=(3 * rate, 2)) * rng.random((12, 2)).repeat(rate // 4, axis=0) ** 4
    x = s @ [[1, 0.6, 0.9], [1, -0.5, 0.2]] + 1e-4 * rng.normal(size=(len(s), 3))
    algorithm = start("live", x, 2, rate)
    algorithm.process(x)
    high = butter(6, 9_000, "high", fs=rate, output="sos")
    result = algorithm.result()
    for demixer, gains in ((algorithm.demixer(), 1), (result, 1), (result.project_back(1), [0.6, -0.5])):
        y, wanted = (sosfiltfilt(high, each, axis=0) for each in (demixer.apply(x), s * gains))
        assert min(np.var(y - wanted), np.var(y[:, ::-1] - wanted)) < 0.05 * np.var(wanted)


@pytest.mark.parametrize("second", [0, 1], ids=["dead", "duplicated"])
def test_a_useless_channel_gives_finite_outputs(second):
    x = talkers()[: 2 * RATE, :1] * [1, second]
    algorithm = start("live", x, sample_rate=RATE)
    assert np.isfinite(algorithm.process(x)).all() and algorithm.state.model
    assert algorithm.demixer().norm < 1e3


def test_a_copy_made_in_the_middle_of_a_round_goes_on_alike():
    x = heard_at(talkers()[: 2 * RATE], [0, 1])
    first, second = (start("live", x, sample_rate=RATE) for _ in range(2))
    first.process(x[: RATE + 100])
    assert first.state.round
    second.state = deepcopy(first.state)
    np.testing.assert_array_equal(first.process(x), second.process(x))


def test_the_limiter_holds_down_only_what_is_louder_than_the_microphone():
    limiter, blocks = Limiter(2, 16, 0, RATE), np.random.default_rng(0).normal(size=(50, 16))
    y = np.array([limiter.limit(block, np.outer(block, [1, 30])) for block in blocks])
    np.testing.assert_array_equal(y[..., 0], blocks)
    assert np.abs(y[1:, :, 1]).max() < 4 * np.abs(blocks).max()


def test_the_memory_forgets_pauses_first_and_then_the_oldest_of_the_busiest_talker():
    memory = Memory(100, 2)
    for number in range(1, 21):  # talker 1 has the first two pieces, and every fifth is a pause
        memory.add(np.full((150, 1), number, np.float32))
        numbers = memory.joined()[75::150, 0].repeat(15)
        memory.note(np.column_stack([numbers <= 2, (numbers > 2) & (numbers % 5 > 0)]))
    assert list(memory.joined()[75::150, 0]) == [1, 2, 13, 14, 16, 17, 18, 19, 20]


def in_turns(turns):
    """(samples, 3 microphones) of noise in bursts, from the seat given for each piece of the memory."""
    rng, size = np.random.default_rng(0), 3 * RATE // 2
    h = rng.normal(size=(3, 3, 100)) * np.exp(-np.arange(100) / 20)
    s = rng.normal(size=(len(turns) * size, 1)) * rng.random((len(turns) * 10, 1)).repeat(size // 10, axis=0)
    s = s * np.eye(3)[turns].repeat(size, axis=0)
    return FirMatrix(h).apply(s).astype(np.float32) + 0.01 * rng.normal(size=s.shape).astype(np.float32)


def test_a_monologue_leaves_the_others_their_share_of_the_memory_whatever_the_outputs_say():
    turns, memory = [0] * 4 + [1] * 4 + [2] * 20, Memory(RATE, 3)
    for piece in np.split(in_turns(turns), len(turns)):
        memory.add(piece)
        memory.joined()
        memory.note(np.tile([True, False, False], (round(10 * memory.seconds), 1)))
    assert [turns[piece.start // piece.length] for piece in memory._pieces] == turns[:14]
    places = memory.turns()[::15]
    assert len({*places[:4]}) == len({*places[4:8]}) == len({*places[8:13]}) == 1
    assert {*places[:13]} == {0, 1, 2}


@pytest.mark.parametrize("rows", [[0, 1, 2], [2, 0, 1]])
def test_the_turns_guide_each_row_of_iva_to_its_own_talker(rows):
    turns = [0] * 2 + [1] * 2 + [2] * 9
    excerpt = Excerpt(in_turns(turns), RATE)
    iva = _Iva(512, 3, 3, watched=True, turns=np.take(rows, turns).repeat(15))
    for _ in range(2):
        iva.step(excerpt)
    y = iva.demixer.apply(excerpt.x)
    powers = np.array([y[first * RATE : (first + 1) * RATE].var(axis=0) for first in (1, 4, 9)])
    assert (powers[[0, 1, 2], rows] > 0.9 * powers.sum(axis=1)).all()
