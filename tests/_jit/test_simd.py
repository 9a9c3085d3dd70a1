import numpy as np

from bssworkbench._jit import simd
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel


@kernel
def evaluate(complex_operands, real_operands, results):
    z, r = simd.as_complex(complex_operands), simd.as_real(real_operands)
    out = simd.as_complex(results)
    for tile in range(len(z)):
        a, b, c = z[tile, 0], z[tile, 1], r[tile]
        out[tile, 0] = a * simd.conj(b) - 2 * a / c + 1
        out[tile, 1] = simd.maximum(simd.real(a), 0.5) - simd.sqrt(simd.abs2(b))
        out[tile, 2] = simd.log(c)
        out[tile, 3] = simd.where_positive(simd.real(a), a, b)
    return simd.totals(r)


def test_vectors_compute_what_numpy_does():
    rng = np.random.default_rng(0)
    a, b = z = rng.normal(size=(2, 160, 2)) @ [1, 1j]
    c = 10 ** rng.uniform(-20, 20, 160)
    results = tiles.empty(10, 4, 2, simd.VECTOR_SIZE)
    totals = evaluate(tiles.to_tiles(z), tiles.to_tiles(c), results)
    expected = [
        a * b.conj() - 2 * a / c + 1,
        np.maximum(a.real, 0.5) - abs(b),
        np.log(c),
        np.where(a.real > 0, a, b),
    ]
    np.testing.assert_allclose(tiles.complex_from_tiles(results, 160), expected, rtol=2e-6, atol=1e-6)
    np.testing.assert_allclose(totals, c.reshape(10, -1).sum(axis=1), rtol=1e-6)
