import numpy as np
import pytest

from bssworkbench.dsp.whitening import mean_and_covariance, whiten


def correlated(n_sources, n_channels):
    generator = np.random.default_rng(n_channels)
    return generator.laplace(size=(40_001, n_sources)) @ generator.random((n_sources, n_channels)) + 3


def test_mean_and_covariance_equal_numpys():
    x = correlated(3, 3)
    mean, covariance = mean_and_covariance(x)
    np.testing.assert_allclose(mean, x.mean(axis=0))
    np.testing.assert_allclose(covariance, np.cov(x.T, bias=True))


@pytest.mark.parametrize(("n_sources", "n_channels"), [(2, 2), (2, 5), (8, 8)])
def test_whitened_signals_are_centred_uncorrelated_and_of_unit_variance(n_sources, n_channels):
    x = correlated(n_sources, n_channels)
    matrix, z = whiten(x, n_sources)
    np.testing.assert_allclose(z, matrix @ (x - x.mean(axis=0)).T, atol=1e-4)
    np.testing.assert_allclose(np.cov(z, bias=True), np.eye(n_sources), atol=1e-4)


@pytest.mark.parametrize("x", [np.zeros((100, 2)), correlated(1, 2)])
def test_silent_or_duplicated_channels_stay_finite(x):
    assert np.isfinite(whiten(x, 2)[1]).all()
