import numpy as np
import pytest

from bssworkbench.algorithms.instantaneous.inverse import invert
from bssworkbench.algorithms.scores import SHAPES, log_density
from tests.algorithms.trials import RATE, finish, performance, start, voices, worst_sir

AS_PRINTED = {"start": "identity", "normalise": False, "silence_gate": False, "limit_gain": False}
# With a constant step the SIR wanders by 15 dB, so its last value says little about where a rule leads.
ANNEALED = {"step_size": 5e-4, "half_life": 2.5}
MIXING = np.random.default_rng(1).random((4, 4))


@pytest.mark.parametrize("name", ["infomax", "natural-gradient"])
@pytest.mark.parametrize("score", ["tanh", "laplacian"])
def test_one_update_follows_the_entropy_gradient(name, score):
    generator = np.random.default_rng(0)
    w, x = generator.normal(size=(3, 3)), generator.normal(size=(1, 3))

    def entropy(w):
        return np.linalg.slogdet(w)[1] + log_density(SHAPES[score], 1.3, w @ x[0]).sum()

    nudges = 1e-6 * np.eye(9).reshape(9, 3, 3)
    gradient = np.reshape([(entropy(w + d) - entropy(w - d)) / 2e-6 for d in nudges], (3, 3))
    algorithm = start(name, x, score=score, alpha=1.3, step_size=0.01, **AS_PRINTED)
    algorithm.state.w[:] = w
    np.testing.assert_allclose(algorithm.process(x), x @ w.T)
    expected = gradient if name == "infomax" else gradient @ w.T @ w
    np.testing.assert_allclose((algorithm.state.w - w) / 0.01, expected, atol=1e-6)


@pytest.mark.parametrize("n", range(1, 9))
def test_invert_equals_numpys_even_with_a_zero_in_the_corner(n):
    matrix, inverse = np.random.default_rng(n).normal(size=(n, n)), np.empty((n, n))
    matrix[0, 0] *= n == 1
    invert(matrix, inverse)
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-10)


def test_the_natural_gradient_is_equivariant():
    """From the same P = W A, its course does not depend on A."""
    ends = []
    for mixing in (MIXING, np.eye(4)):
        algorithm = start("natural-gradient", voices(4)[:RATE] @ mixing.T, score="tanh", **AS_PRINTED)
        algorithm.state.w[:] = (np.eye(4) + 0.3) @ np.linalg.inv(mixing)
        ends.append(finish(algorithm).state.w @ mixing)
    np.testing.assert_allclose(*ends, atol=1e-9)


@pytest.mark.parametrize(
    "parameters", [{}, {"score": "tanh"}, {"score": "extended"}, {"lp_order": 4}, {"start": "identity"}]
)
def test_separates_four_voices(parameters):
    algorithm = finish(start("natural-gradient", voices(4) @ MIXING.T, **ANNEALED, **parameters))
    assert worst_sir(performance(algorithm, MIXING)) > 25


def test_only_the_extended_score_separates_flat_sources_too():
    sources = voices(4).copy()
    sources[:, 1] = np.sqrt(2) * np.sin(0.17 * np.arange(len(sources)))
    sources[:, 2:] = np.random.default_rng(0).uniform(-1.7, 1.7, (len(sources), 2))

    def sir(score):
        algorithm = finish(start("natural-gradient", sources @ MIXING.T, score=score, **ANNEALED))
        return worst_sir(performance(algorithm, MIXING))

    assert sir("extended") > 25
    assert sir("tanh") < 5


def test_annealing_lowers_the_error_floor():
    def sir(**annealing):
        algorithm = finish(start("natural-gradient", voices(4) @ MIXING.T, step_size=5e-4, **annealing))
        return worst_sir(performance(algorithm, MIXING))

    assert sir(half_life=2.5) > sir() + 10


@pytest.mark.parametrize("lp_order", [0, 4])
def test_a_talker_who_is_digitally_silent_for_long_returns_without_a_bang(lp_order):
    sources = voices(4).copy()
    sources[RATE : 7 * RATE, 0] = 0
    x = sources @ MIXING.T
    algorithm = start("natural-gradient", x, step_size=5e-4, lp_order=lp_order)
    heard = algorithm.process(x)
    assert np.abs(heard[7 * RATE :]).max() < 5 * np.abs(heard[:RATE]).max()
    assert worst_sir(performance(algorithm, MIXING)) > 10


def test_the_lp_update_applies_the_demixer_to_the_mixtures_themselves():
    x = voices(4)[:RATE] @ MIXING.T
    algorithm = finish(start("natural-gradient", x, lp_order=4))
    np.testing.assert_allclose(algorithm.process(x, adapt=False), algorithm.demixer().apply(x), atol=1e-9)


def test_it_recovers_when_the_mixing_turns_nearly_singular():
    algorithm = finish(start("natural-gradient", voices(4) @ (np.eye(4) + 0.3)))
    mixing = 0.5 + 0.01 * np.eye(4)
    for _ in range(2):
        algorithm.process(voices(4) @ mixing.T)
    assert worst_sir(performance(algorithm, mixing)) > 15
