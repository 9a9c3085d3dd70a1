import numpy as np
import pytest

from bssworkbench.evaluation.activity import find_turns

RATE = 8_000
TURNS = [(0.5, 3.0, 0), (2.0, 5.0, 1), (6.0, 8.0, 0)]  # the first two overlap


def conversation():
    rng, s = np.random.default_rng(0), np.zeros((9 * RATE, 2))
    for start, end, source in TURNS:
        turn = s[round(start * RATE) : round(end * RATE), source]
        turn[:] = rng.normal(size=len(turn))
    s[round(6.8 * RATE) : round(7.1 * RATE)] = 0  # a breath, which does not end the turn
    return s


def as_rows(turns):
    return np.array([(turn.start, turn.end, turn.source) for turn in turns])


@pytest.mark.parametrize(("leak", "noise"), [(0, 0), (0.3, 0), (0.2, 0.2)])
def test_turns_are_found_through_leak_and_noise(leak, noise):
    s = conversation()
    y = s + leak * np.roll(s[:, ::-1], 100, axis=0) + noise * np.random.default_rng(1).normal(size=s.shape)
    assert as_rows(find_turns(y * [1e-4, 1], RATE)) == pytest.approx(np.array(TURNS), abs=0.07)


def test_the_offset_gives_the_time_in_the_whole_recording():
    shifted = as_rows(find_turns(conversation(), RATE, 60))
    assert shifted == pytest.approx(np.add(TURNS, [60, 60, 0]), abs=0.07)


def test_a_steady_source_sounds_throughout_and_a_silent_one_never():
    y = np.random.default_rng(0).normal(size=(2 * RATE, 2)) * [0, 1]
    assert as_rows(find_turns(y, RATE)).tolist() == [[0, 2, 1]]
