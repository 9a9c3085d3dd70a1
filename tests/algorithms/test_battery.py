"""What every registered algorithm promises, with its default parameters."""

from copy import deepcopy
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from bssworkbench._jit import pool
from bssworkbench.algorithms.base import OnlineAlgorithm, Problem
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.experiment.schema import AlgorithmConfig
from bssworkbench.metrics.bss_eval import BssEval
from tests.algorithms.trials import (
    NEED_NOT_SEPARATE,
    RATE,
    own_mixing,
    separate,
    sir_gain,
    start,
    voices,
    with_silence,
)

every_algorithm = pytest.mark.parametrize("name", ALGORITHMS)
separating = pytest.mark.parametrize("name", [name for name in ALGORITHMS if name not in NEED_NOT_SEPARATE])
online = pytest.mark.parametrize("name", [name for name in ALGORITHMS if method(name).online])


@cache
def channel(mixing):
    return mixing.build(2, RATE, 0)


@cache
def evaluator(gap):
    return BssEval(with_silence(voices(2)) if gap else voices(2))


def mixture(name):
    return channel(own_mixing(name)).apply(0.035 * voices(2))


def excerpt(name):
    return mixture(name)[RATE : 3 * RATE]


@cache
def outputs(name):
    return separate(name, mixture(name))


def advance(algorithm, steps=3):
    """Take a few steps, and return what the demixer then makes of the mixture."""
    x = algorithm.problem.x
    for _ in range(steps):
        if isinstance(algorithm, OnlineAlgorithm):
            algorithm.process(x[:7001])
        elif not algorithm.converged:
            algorithm.step()
    return algorithm.demixer().apply(x)


@separating
def test_separates_its_own_kind_of_mixture(name):
    assert sir_gain(evaluator(gap=False), mixture(name), outputs(name)) >= 10


@every_algorithm
@pytest.mark.parametrize("peak", [1e-4, 32768])
def test_works_at_any_level_and_through_digital_silence(name, peak):
    x = with_silence(mixture(name))
    x = (x * (peak / np.abs(x).max())).astype(np.float32)
    y = separate(name, x)
    assert peak / 10 < np.abs(y).max() < 10 * peak
    assert name in NEED_NOT_SEPARATE or sir_gain(evaluator(gap=True), x, y) >= 10


@separating
def test_outputs_are_aligned_and_as_loud_as_at_the_first_microphone(name):
    path = channel(own_mixing(name))
    images = path.images(0.035 * voices(2), 0)
    if name == "mdp":  # by its principle, source i as microphone i hears it
        images[:, 1] = path.images(0.035 * voices(2), 1)[:, 1]
    # A constant step leaves infomax with cross-talk at −15 dB, which would be measured here as a wrong scale.
    y = separate(name, mixture(name), half_life=4) if name == "infomax" else outputs(name)
    assert y.shape == images.shape
    for image in images.T:
        output = y[:, np.argmax(np.abs(image @ y))]
        fits = [output @ np.roll(image, lag) / (image @ image) for lag in range(-64, 65)]
        assert np.argmax(fits) == 64
        assert fits[64] == pytest.approx(1, abs=0.25)


@every_algorithm
def test_repeats_exactly_on_any_number_of_threads_and_leaves_its_input_alone(name, monkeypatch):
    x = excerpt(name)
    results = []
    for n_threads in (1, 4):
        monkeypatch.setattr(pool, "N_THREADS", n_threads)
        results.append(advance(start(name, x)))
    assert results[0].std() > 0  # false for silence and for NaN, which would also compare equal
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(x, excerpt(name))


@every_algorithm
def test_resumes_exactly_from_a_copy_of_its_state(name):
    first, second = start(name, excerpt(name)), start(name, excerpt(name))
    advance(first, 1)
    saved = deepcopy(first.state)
    expected = advance(first)
    assert expected.std() > 0
    for algorithm in (first, second):
        algorithm.state = deepcopy(saved)
        np.testing.assert_array_equal(advance(algorithm), expected)


@every_algorithm
def test_a_demixer_does_not_change_once_it_is_handed_out(name):
    algorithm = start(name, excerpt(name))
    demixer = algorithm.demixer()
    before = demixer.apply(excerpt(name))
    advance(algorithm)
    np.testing.assert_array_equal(demixer.apply(excerpt(name)), before)
    assert all(np.isfinite(value) for value in algorithm.tracks().values())


@online
def test_how_the_input_is_cut_changes_nothing(name):
    x = excerpt(name)
    whole, cut = start(name, x), start(name, x)
    edges = [0, 0, 1, 2, *np.sort(np.random.default_rng(0).integers(2, len(x), 40)), len(x)]
    heard = np.concatenate([cut.process(x[a:b]) for a, b in pairwise(edges)])
    np.testing.assert_array_equal(heard, whole.process(x))
    np.testing.assert_array_equal(cut.demixer().filters().taps, whole.demixer().filters().taps)


@online
def test_frozen_it_learns_nothing_and_sounds_like_its_demixer(name):
    x = excerpt(name)
    algorithm = start(name, x)
    algorithm.process(x)
    frozen = algorithm.demixer()
    heard = algorithm.process(x, adapt=False)[algorithm.latency :]
    np.testing.assert_array_equal(algorithm.demixer().filters().taps, frozen.filters().taps)
    settled = slice(RATE // 2, RATE)
    expected = frozen.apply(x)[settled]
    assert np.linalg.norm(heard[settled] - expected) < 0.1 * np.linalg.norm(expected)


@every_algorithm
def test_it_says_truly_whether_it_is_online_with_any_choice_of_form(name):
    declared = method(name).parameters.declarations()
    problem = Problem(mixture(name), RATE, 2)
    for parameters in [{}, *({each.name: value} for each in declared for value in each.choices)]:
        config = AlgorithmConfig.of(name, **parameters)
        started = config.method.start(config.parameters, problem)
        assert config.online == isinstance(started, OnlineAlgorithm)
