import numpy as np
import pytest

from bssworkbench._jit import simd
from bssworkbench.dsp import tiles


@pytest.mark.parametrize("n_bins", [1, 16, 17, 47])
def test_tiling_can_be_undone(n_bins):
    array = (np.random.default_rng(0).normal(size=(3, 5, n_bins, 2)) @ [1, 1j]).astype(np.complex64)
    tiled = tiles.to_tiles(array.real, padding=7)
    assert tiled.ctypes.data % 64 == 0
    assert np.count_nonzero(tiled == 7) == 15 * (-n_bins % simd.VECTOR_SIZE)
    np.testing.assert_array_equal(tiles.real_from_tiles(tiled, n_bins), array.real)
    np.testing.assert_array_equal(tiles.complex_from_tiles(tiles.to_tiles(array), n_bins), array)
