import numpy as np
import pytest

from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.whitening import nearest_rotation
from tests.algorithms.trials import finish, performance, start, voices, worst_sir

SEPARATING = ["multiple-decorrelation", "sobi", "jade", "fastica"]


@pytest.mark.parametrize("name", SEPARATING)
@pytest.mark.parametrize("n_microphones", [4, 7])
def test_separates_four_voices_despite_offsets_and_unequal_gains(name, n_microphones):
    mixing = (
        np.random.default_rng(2).random((n_microphones, 4)) * np.geomspace(1, 0.01, n_microphones)[:, None]
    )
    algorithm = finish(start(name, voices(4) @ mixing.T + 0.5, 4))
    assert algorithm.converged
    p = performance(algorithm, mixing)
    assert worst_sir(p) > 25
    np.testing.assert_allclose(p.sum(axis=0), mixing[0], atol=1e-6)


@pytest.mark.parametrize("name", SEPARATING)
def test_separates_a_sum_and_a_difference(name):
    """They are white already, so the identity is a stationary point of every criterion."""
    mixing = np.array([[1.0, 1.0], [1.0, -1.0]])
    assert worst_sir(performance(finish(start(name, voices(2) @ mixing.T)), mixing)) > 25


@pytest.mark.parametrize("n", [2, 3, 8])
def test_the_joint_diagonaliser_never_raises_its_cost_and_finds_an_exact_solution(n):
    generator = np.random.default_rng(n)
    rotation = nearest_rotation(generator.normal(size=(n, n)))
    matrices = (rotation * generator.normal(size=(5, 1, n))) @ rotation.T
    algorithm = JointDiagonaliser(None, None, np.eye(n), matrices)
    costs = [algorithm.tracks()["cost"]]
    while not algorithm.converged:
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert np.diff(costs).max() < 1e-15
    np.testing.assert_allclose(np.abs(algorithm.state.rotation @ rotation).max(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "n_sources", "parameters", "message"),
    [
        ("multiple-decorrelation", 4, {"measurements": 13, "spacing": 10_000}, "do not fit"),
        ("multiple-decorrelation", 4, {"window": 1000}, "do not fit"),
        ("multiple-decorrelation", 2, {"solver": "gradient"}, "one microphone per source"),
        ("sobi", 4, {"lag_spacing": 1000}, "lag_spacing"),
    ],
)
def test_impossible_settings_are_named(name, n_sources, parameters, message):
    with pytest.raises(InputError, match=message):
        start(name, voices(4)[:1000], n_sources, **parameters)
