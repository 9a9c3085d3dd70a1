import numpy as np
import pytest

from bssworkbench.algorithms.demixers.wiener import WienerDemixer

MIXING = np.array([[1, 1, 1], [-1, 0.2, 2]])  # [microphone, source]


def demixer():
    factors = np.zeros((129, 3, 2, 2), complex)
    factors[..., 0] = MIXING.T
    return WienerDemixer(factors, 256, 64)


@pytest.mark.parametrize("level", [1e-4, 32768])
def test_sources_that_take_turns_go_to_their_own_outputs(level):
    turns = np.repeat(np.eye(4, 3), 2_000, axis=0) * (np.arange(8_000)[:, None] % 2_000 < 1_700)
    sources = level * turns * np.random.default_rng(0).normal(size=turns.shape)
    error = demixer().apply(sources @ MIXING.T) - sources
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(sources)


def test_outputs_add_up_to_the_first_microphone():
    x = np.random.default_rng(1).normal(size=(3_000, 2))
    np.testing.assert_allclose(demixer().apply(x).sum(axis=1), x[:, 0], atol=1e-3)


def test_its_stationary_part_is_the_pseudo_inverse():
    filters = demixer().filters()
    np.testing.assert_allclose(filters.taps[..., filters.origin], np.linalg.pinv(MIXING), atol=1e-5)


def test_sources_that_cannot_be_told_apart_share_alike():
    y = WienerDemixer(np.zeros((129, 3, 2, 2)), 256, 64).apply(np.ones((1_000, 2)))
    np.testing.assert_allclose(y, 1 / 3, atol=1e-3)
