import numpy as np
import pytest

from bssworkbench.algorithms._kernels.vectors import aligned, correlate, multiply


@pytest.mark.parametrize("n", [1, 3, 4, 9])
def test_the_products_equal_numpys(n):
    generator = np.random.default_rng(n)
    row, matrix = generator.normal(size=n).astype(np.float32), aligned(generator.normal(size=(n, 50)))
    out = np.ones(37, np.float32)
    multiply(row, matrix, 13, out)
    np.testing.assert_allclose(out, row @ matrix[:, 13:], atol=1e-5)
    out[:] = 1
    correlate(row, matrix[0], out)
    np.testing.assert_allclose(out, 1 + np.correlate(matrix[0], row)[:37], atol=1e-5)
    assert matrix.ctypes.data % 64 == 0
