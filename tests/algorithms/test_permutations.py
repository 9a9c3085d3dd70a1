from itertools import permutations

import numpy as np
import pytest

from bssworkbench.algorithms.permutations import _best_orders, _dominances, align_bands, aligning_order
from bssworkbench.dsp.tiles import real_from_tiles, to_tiles
from tests.algorithms.spectral.scenes import finished, room

N_BINS, RATE = 513, 8_000


def test_best_orders_equal_enumeration():
    merits = np.random.default_rng(0).normal(size=(20, 5, 5)).astype(np.float32)
    expected = [max(permutations(range(5)), key=lambda order: m[range(5), order].sum()) for m in merits]
    np.testing.assert_array_equal(_best_orders(merits), expected)


def test_dominance_is_the_standardised_share_of_the_power():
    powers = np.random.default_rng(0).lognormal(0, 1, (3, 50, 20))
    shares = powers / powers.sum(axis=0)
    shares -= shares.mean(axis=1, keepdims=True)
    _dominances(tiled := to_tiles(powers))
    expected = shares / np.linalg.norm(shares, axis=1, keepdims=True)
    np.testing.assert_allclose(real_from_tiles(tiled, 20), expected, atol=5e-3)


def test_a_swapped_range_of_frequencies_is_swapped_back():
    algorithm = finished("auxiva", room()[0])
    right = algorithm.state.w
    assert not align_bands(algorithm.spectra, right, 2)
    w = right.copy()
    w[14:42] = right[14:42, ::-1]
    assert align_bands(algorithm.spectra, w, 2)
    assert np.count_nonzero((w != right).any(axis=(1, 2, 3, 4))) <= 4  # those at the edges of bands


def share_in_order(shuffle, powers, mixing):
    shuffled = np.take_along_axis(powers, shuffle[..., None], 1).astype(np.float32)
    order = aligning_order(
        to_tiles(shuffled.transpose(1, 2, 0)), RATE, np.take_along_axis(mixing, shuffle[:, None], 2)
    )
    return np.unique(np.take_along_axis(shuffle, order, 1), axis=0, return_counts=True)[1].max() / N_BINS


@pytest.mark.parametrize("run", [1, 100])
@pytest.mark.parametrize("n", [2, 4])
def test_loudness_undoes_swaps_of_bins_and_of_whole_ranges(n, run):
    rng = np.random.default_rng(n)
    powers = rng.lognormal(0, 1.5, (n, 200)) * rng.exponential(size=(N_BINS, n, 200))
    shuffle = np.repeat(rng.permuted(np.tile(range(n), (N_BINS, 1)), axis=1), run, axis=0)[:N_BINS]
    assert share_in_order(shuffle, powers, rng.normal(size=(N_BINS, n, n))) == 1


def test_direction_orders_bins_whose_loudness_is_unrelated():
    rng = np.random.default_rng(0)
    phases = np.linspace(0.05, 1.5, N_BINS)[:, None, None] * np.array([[0, 0], [1, -1]])
    shuffle = rng.permuted(np.tile(range(2), (N_BINS, 1)), axis=1)
    assert share_in_order(shuffle, rng.exponential(size=(N_BINS, 2, 200)), np.exp(1j * phases)) > 0.95
