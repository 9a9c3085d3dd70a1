import numpy as np
import pytest

from bssworkbench.algorithms._kernels.inverse import invert


@pytest.mark.parametrize("n", [1, 2, 3, 8, 32])
def test_invert_equals_numpys_even_with_a_zero_in_the_corner(n):
    matrix, inverse = np.random.default_rng(n).normal(size=(n, n)), np.empty((n + 1, n))
    matrix[0, 0] *= n == 1
    invert(matrix, inverse)
    np.testing.assert_allclose(inverse[:n], np.linalg.inv(matrix), atol=1e-10)
