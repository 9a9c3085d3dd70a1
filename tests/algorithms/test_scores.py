import numpy as np
import pytest

from bssworkbench.algorithms import scores

U = np.linspace(-20, 20, 4000)


def test_the_fast_tanh_is_accurate_and_saturates():
    u = np.concatenate([U, [0, 1e-300, 1e300, -np.inf]])
    np.testing.assert_allclose([scores.tanh(v) for v in u], np.tanh(u), atol=1e-7)


@pytest.mark.parametrize("shape", scores.SHAPES.values())
def test_the_score_is_the_slope_of_the_log_density(shape):
    slope = (scores.log_density(shape, 1.7, U + 1e-5) - scores.log_density(shape, 1.7, U - 1e-5)) / 2e-5
    np.testing.assert_allclose([scores.phi(shape, 1.7, u) for u in U], slope, atol=1e-6)


@pytest.mark.parametrize("shape", scores.SHAPES.values())
def test_the_density_has_unit_area(shape):
    assert np.trapezoid(scores.density(shape, 1.7, U), U) == pytest.approx(1, abs=1e-3)


def test_squashing_functions_match_their_closed_forms():
    np.testing.assert_allclose(scores.squashing(scores.TANH, 2, U), np.tanh(2 * U), atol=1e-5)
    laplacian = np.sign(U) * (1 - np.exp(-2 * np.abs(U)))
    np.testing.assert_allclose(scores.squashing(scores.LAPLACIAN, 2, U), laplacian, atol=1e-5)


def test_only_the_laplacian_is_matched_and_a_stated_alpha_wins():
    def alpha(name, stated):
        return scores.Score.start(name, stated, 0.035**2, 2, 16_000).alpha

    assert alpha("laplacian", None) == pytest.approx(40.4, abs=0.01)  # the report uses 40
    assert (alpha("tanh", None), alpha("laplacian", 120)) == (1, 120)
