import numpy as np
import pytest

from bssworkbench.algorithms.instantaneous.multiple_decorrelation import Parameters, covariances
from tests.algorithms.trials import start, voices

MIXING = np.random.default_rng(1).random((4, 4))


def test_eq_4_descends_the_gradient_of_the_squared_error():
    x = voices(3) @ MIXING[:3, :3].T
    algorithm = start(
        "multiple-decorrelation", x, solver="gradient", step_size=1e-4, measurements=13, spacing=9000
    )
    algorithm.step()
    a, w = algorithm.state.a.copy(), np.linalg.inv(algorithm.state.a)
    r = np.array([x[t : t + 400].T @ x[t : t + 400] / 400 for t in range(0, 13 * 9000, 9000)])
    powers = (w @ r @ w.T) * np.eye(3)  # Eq. 3

    def cost(a):
        return np.sum((r - a @ powers @ a.T) ** 2)

    nudges = 1e-6 * np.eye(9).reshape(9, 3, 3)
    gradient = np.reshape([(cost(a + d) - cost(a - d)) / 2e-6 for d in nudges], (3, 3))
    assert algorithm.tracks()["cost"] == pytest.approx(cost(a))
    algorithm.step()
    np.testing.assert_allclose((algorithm.state.a - a) / 1e-4, -gradient / 4 * (1 - np.eye(3)), atol=1e-6)


def test_automatic_measurements_reach_the_end_of_the_signal():
    x = np.zeros((2, 4000))
    x[0, -1] = 20
    np.testing.assert_array_equal(covariances(x, Parameters())[:, 0, 0], [0] * 9 + [1])
