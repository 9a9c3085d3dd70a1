import numpy as np
import pytest

from tests.algorithms.trials import RATE, finish, performance, start, voices, worst_sir

AS_PRINTED = {"start": "identity", "normalise": False, "silence_gate": False, "limit_gain": False}
# With a constant step the SIR wanders by 15 dB, so its last value says little about where a rule leads.
ANNEALED = {"step_size": 5e-4, "half_life": 2.5}
MIXING = np.random.default_rng(1).random((4, 4))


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


def test_it_recovers_when_the_mixing_turns_nearly_singular():
    algorithm = finish(start("natural-gradient", voices(4) @ (np.eye(4) + 0.3)))
    mixing = 0.5 + 0.01 * np.eye(4)
    for _ in range(2):
        algorithm.process(voices(4) @ mixing.T)
    assert worst_sir(performance(algorithm, mixing)) > 15
