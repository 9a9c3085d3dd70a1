import numpy as np
import pytest
from scipy.signal import lfilter

from bssworkbench.experiment.run.live_input import check_input
from bssworkbench.experiment.scene import build_scene
from tests.experiment.examples import experiment

RATE = 16_000


@pytest.fixture(scope="module")
def room():
    return build_scene(experiment(mixing={"kind": "room", "rt60": 0.2}))


def hiss(x, level=1e-5):
    return x + np.random.default_rng(0).normal(0, level, x.shape)


def test_two_microphones_differ_even_while_one_person_talks(room):
    alone = room.truth.mixing.apply(room.sources.samples * [1, 0])
    assert [check_input(hiss(x), RATE).outcome for x in (room.x, alone)] == ["good", "good"]


@pytest.mark.parametrize(
    ("fault", "outcome", "words"),
    [
        (lambda x: 0 * x, "unusable", "muted"),
        (lambda x: x * [1, 0], "unusable", "Channel 2 is dead"),
        (lambda x: x[:, [0, 0]] * [1, 0.5], "unusable", "one processed signal twice"),
        (lambda x: x[:, [0, 1, 0]], "unusable", "Use fewer channels"),
        (lambda x: hiss(np.c_[x[:, 0], lfilter([0, 0.6, 0.3], 1, x[:, 0])]), "doubtful", "nearly one signal"),
        (lambda x: (x * [1, 40]).clip(-1, 1), "doubtful", "Channel 2 is clipping"),
        (lambda x: hiss(0 * x, 1e-4), "doubtful", "very quiet"),
    ],
)
def test_a_fault_is_named_with_advice(room, fault, outcome, words):
    check = check_input(fault(room.x), RATE)
    assert check.outcome == outcome and words in str(check) and check.advice
