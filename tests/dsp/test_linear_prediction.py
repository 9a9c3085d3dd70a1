import copy

import numpy as np
import pytest
from scipy.linalg import solve_toeplitz

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.linear_prediction import ResidualFilter, analysis_filter, residual


def coloured(n_samples, seed=0):
    noise = np.random.default_rng(seed).laplace(size=(n_samples, 2))
    return FirMatrix(np.eye(2)[:, :, None] * 0.9 ** np.arange(200)).apply(noise)


@pytest.mark.parametrize("order", [1, 4, 15])
def test_the_filter_solves_the_normal_equations_of_all_channels(order):
    x = coloured(2000)
    r = np.array([np.sum(x[lag:] * x[: len(x) - lag]) for lag in range(order + 1)])
    expected = [1, *-solve_toeplitz(r[:-1], r[1:])]
    np.testing.assert_allclose(analysis_filter(x, order), expected, atol=1e-6)


def test_each_frame_is_filtered_by_its_own_analysis_with_memory_carried_over():
    x = coloured(1024)
    a = analysis_filter(x[512:768] * np.hamming(256)[:, None], 4)
    np.testing.assert_allclose(residual(x, 4, 256)[512:768, 1], np.convolve(x[:, 1], a)[512:768], atol=1e-12)


def test_cutting_and_copying_change_nothing():
    x = coloured(3000)
    whole = ResidualFilter.start(2, 4, 512).process(x)
    stream, pieces = ResidualFilter.start(2, 4, 512), []
    for piece in np.split(x, [0, 1, 511, 512, 1700]):
        stream = copy.deepcopy(stream)
        pieces.append(stream.process(piece))
    np.testing.assert_array_equal(np.concatenate(pieces), whole)


@pytest.mark.parametrize("level", [1e-8, 32768])
def test_level_silence_and_constants_are_harmless(level):
    x = np.concatenate([coloured(1024), np.zeros((2048, 2)), np.ones((1024, 2))])
    scaled = residual(level * x, 4, 512) / level
    np.testing.assert_allclose(scaled, residual(x, 4, 512), atol=1e-6)
    assert not scaled[1100:3072].any()
