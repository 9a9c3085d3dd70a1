import numpy as np
import pytest

from bssworkbench.base.errors import InputError
from tests.algorithms.convolutive.networks import AS_PRINTED, OFF_DIAGONAL, log_likelihood, slopes
from tests.algorithms.trials import start, voices


def test_eqs_7_to_9_climb_the_likelihood_with_past_outputs_held():
    rng = np.random.default_rng(2)
    x = rng.laplace(size=(1, 3))
    algorithm = start("adaptive-delay", x, initial_delay=9, step_size=0.01, delay_step=0.1, **AS_PRINTED)
    state = algorithm.state

    def past_output(delay):  # a smooth signal for each output, so that a delay need not be whole
        return np.sin(0.02 * delay + np.arange(3))

    state.past[:] = past_output(np.arange(state.past.shape[1], 0, -1)[:, None]).T
    state.weights[:] = rng.normal(size=(3, 3)) * OFF_DIAGONAL, rng.integers(3, 30, (3, 3))
    gains, paths = state.gains.copy(), state.weights.copy()

    def objective(gains, paths):  # Eq. 6
        return log_likelihood(
            gains, gains * x[0] + (OFF_DIAGONAL * paths[0] * past_output(paths[1])).sum(axis=1)
        )

    algorithm.process(x)
    steps = np.array([0.01, 0.1])[:, None, None]
    by_path = slopes(lambda paths: objective(gains, paths), paths)
    np.testing.assert_allclose((state.weights - paths) / steps, by_path, rtol=1e-3, atol=1e-8)
    np.testing.assert_allclose((state.gains - gains) / 0.01, slopes(lambda g: objective(g, paths), gains))


def test_a_start_beyond_the_longest_delay_is_refused():
    with pytest.raises(InputError, match=r"initial_delay.*longest_delay"):
        start("adaptive-delay", voices(2), initial_delay=50, longest_delay=20)
