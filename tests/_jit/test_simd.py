import numpy as np
import pytest

from bssworkbench._jit import simd as lanes
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel


@kernel
def evaluate(complex_operands, real_operands, results):
    z, r = lanes.as_complex(complex_operands), lanes.as_real(real_operands)
    out = lanes.as_complex(results)
    for tile in range(len(z)):
        a, b, c = z[tile, 0], z[tile, 1], r[tile]
        out[tile, 0] = a * lanes.conj(b) - 2 * a / c + 1
        out[tile, 1] = lanes.maximum(lanes.real(a), 0.5) - lanes.sqrt(lanes.abs2(b))
        out[tile, 2] = lanes.log(c)
        out[tile, 3] = lanes.where_positive(lanes.real(a), a, b)
    return lanes.totals(r)


def test_lanes_compute_what_numpy_does():
    rng = np.random.default_rng(0)
    a, b = z = rng.normal(size=(2, 160, 2)) @ [1, 1j]
    c = 10 ** rng.uniform(-20, 20, 160)
    results = tiles.empty(10, 4, 2, lanes.VECTOR_SIZE)
    totals = evaluate(tiles.to_tiles(z), tiles.to_tiles(c), results)
    expected = [
        a * b.conj() - 2 * a / c + 1,
        np.maximum(a.real, 0.5) - abs(b),
        np.log(c),
        np.where(a.real > 0, a, b),
    ]
    np.testing.assert_allclose(tiles.complex_from_tiles(results, 160), expected, rtol=2e-6, atol=1e-6)
    np.testing.assert_allclose(totals, c.reshape(10, -1).sum(axis=1), rtol=1e-6)


@pytest.mark.parametrize("n_bins", [1, 16, 17, 47])
def test_tiling_can_be_undone(n_bins):
    array = (np.random.default_rng(0).normal(size=(3, 5, n_bins, 2)) @ [1, 1j]).astype(np.complex64)
    tiled = tiles.to_tiles(array.real, padding=7)
    assert tiled.ctypes.data % 64 == 0
    assert np.count_nonzero(tiled == 7) == 15 * (-n_bins % lanes.VECTOR_SIZE)
    np.testing.assert_array_equal(tiles.real_from_tiles(tiled, n_bins), array.real)
    np.testing.assert_array_equal(tiles.complex_from_tiles(tiles.to_tiles(array), n_bins), array)
