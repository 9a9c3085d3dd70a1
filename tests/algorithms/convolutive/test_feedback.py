import numpy as np
import pytest

from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from tests.algorithms.convolutive.networks import AS_PRINTED, OFF_DIAGONAL, log_likelihood, slopes
from tests.algorithms.trials import start


def test_the_demixer_is_the_inverse_of_the_network_in_each_bin():
    rng = np.random.default_rng(0)
    demixer = FeedbackDemixer(1 + rng.random(3), 0.1 * rng.normal(size=(3, 3, 6)) * OFF_DIAGONAL[..., None])
    expected = np.linalg.inv(np.eye(3) - np.fft.rfft(demixer.cross, 256).transpose(2, 0, 1)) * demixer.gains
    np.testing.assert_allclose(demixer.filters().response(256), expected, atol=1e-3)
    x = rng.normal(size=(500, 3))
    np.testing.assert_allclose(demixer.apply(x), demixer.filters().apply(x), atol=1e-2)


@pytest.mark.parametrize(("weight", "lag"), [(1.0, 0), (1.0, 5), (1.01, 40), (30.0, 1)])
def test_an_unstable_network_is_damped(weight, lag):
    cross = np.zeros((2, 2, lag + 1))
    cross[0, 1, lag] = cross[1, 0, lag] = weight
    u = FeedbackDemixer(np.ones(2), cross).apply(np.random.default_rng(0).normal(size=(100_000, 2)))
    assert np.abs(u).max() < 1e4


def test_eqs_12_and_13_climb_the_likelihood_with_past_outputs_held():
    x = np.random.default_rng(1).laplace(size=(200, 3))
    algorithm = start("feedback", x, taps=5, step_size=0.01, lag_zero=False, **AS_PRINTED)
    past = algorithm.process(x[:-1])[::-1][:5]
    before = algorithm.demixer()
    algorithm.process(x[-1:])
    after = algorithm.demixer()

    def objective(gains, cross):  # Eq. 11
        return log_likelihood(gains, gains * x[-1] + np.einsum("ijk,kj->i", cross[..., 1:], past))

    by_gain = slopes(lambda gains: objective(gains, before.cross), before.gains)
    by_tap = slopes(lambda cross: objective(before.gains, cross), before.cross) * OFF_DIAGONAL[..., None]
    np.testing.assert_allclose((after.gains - before.gains) / 0.01, by_gain, atol=1e-6)
    np.testing.assert_allclose((after.cross - before.cross) / 0.01, by_tap, atol=1e-6)
