"""The battery's promises, for the forms that are not the default."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import pytest

from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.filters import FirMixing
from tests.algorithms.trials import RATE, separate, sir_gain, start, voices, with_silence

FORMS = [("feedforward", {}), ("mdp", {"epsilon": 0.001})]


def mixture():
    return FirMixing().build(2, RATE, 0).apply(voices(2))


@pytest.mark.parametrize("name", ["feedforward", "mdp"])
@pytest.mark.parametrize("level", [1e-5, 3000])
def test_separates_at_any_level_and_through_silence(name, level):
    x = level * with_silence(mixture())
    assert sir_gain(BssEval(with_silence(voices(2))), x, separate(name, x, form="per-sample", passes=8)) >= 10


@pytest.mark.parametrize(("name", "settings"), FORMS)
def test_cutting_and_copying_change_nothing(name, settings):
    x = mixture()[RATE : 2 * RATE]
    whole, cut = (start(name, x, form="per-sample", **settings) for _ in range(2))
    pieces = []
    for first, last in pairwise([0, 0, 1, 2048, 2049, 7001, len(x)]):
        cut.state = deepcopy(cut.state)
        pieces.append(cut.process(x[first:last]))
    np.testing.assert_array_equal(np.concatenate(pieces), whole.process(x))
    np.testing.assert_array_equal(cut.demixer().taps, whole.demixer().taps)


@pytest.mark.parametrize(("name", "settings"), FORMS)
def test_frozen_it_learns_nothing_and_sounds_like_its_demixer(name, settings):
    x = mixture()[RATE : 2 * RATE]
    algorithm = start(name, x, form="per-sample", **settings)
    algorithm.process(x)
    frozen = algorithm.demixer()
    heard = algorithm.process(x, adapt=False)[algorithm.latency :]
    np.testing.assert_array_equal(algorithm.demixer().taps, frozen.taps)
    np.testing.assert_allclose(heard[1000:], frozen.apply(x)[1000 : len(heard)], atol=1e-4)
