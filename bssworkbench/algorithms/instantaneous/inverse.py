"""The inverse of a small matrix inside a kernel, where a call of LAPACK would cost more than the work."""

import numpy as np

from bssworkbench.dsp.kernel import kernel


@kernel
def invert(matrix: np.ndarray, a: np.ndarray) -> None:
    """Write the inverse to `a`, by Gauss-Jordan elimination. A singular matrix gives non-finite entries."""
    n = len(a)
    for i in range(n):
        for j in range(n):
            a[i, j] = matrix[i, j]
    pivots = 0  # one row number in every 4 bits, which allows up to 15 rows without allocating
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        pivots = 16 * pivots + pivot
        reciprocal = 1 / a[pivot, k]
        a[pivot, k] = 1.0
        for j in range(n):
            a[pivot, j], a[k, j] = a[k, j], a[pivot, j] * reciprocal
        for i in range(n):
            if i != k:
                factor, a[i, k] = a[i, k], 0.0
                for j in range(n):
                    a[i, j] -= factor * a[k, j]
    for k in range(n - 1, -1, -1):
        pivots, pivot = pivots // 16, pivots % 16
        for i in range(n):
            a[i, k], a[i, pivot] = a[i, pivot], a[i, k]
