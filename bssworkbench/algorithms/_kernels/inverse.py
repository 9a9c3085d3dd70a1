"""The inverse of a small matrix inside a kernel, where a call of LAPACK would cost more than the work."""

import numpy as np

from bssworkbench.dsp.kernel import inline_kernel


@inline_kernel
def invert(matrix: np.ndarray, a: np.ndarray) -> None:
    """Write the inverse to a[:n], by Gauss-Jordan elimination. a[n] records the row swaps.

    A singular matrix gives non-finite entries.
    """
    n = len(matrix)
    for i in range(n):
        for j in range(n):
            a[i, j] = matrix[i, j]
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(a[i, k]) > abs(a[pivot, k]):
                pivot = i
        reciprocal = 1 / a[pivot, k]
        a[n, k], a[pivot, k] = pivot, 1.0
        for j in range(n):
            a[pivot, j], a[k, j] = a[k, j], a[pivot, j] * reciprocal
        for i in range(n):
            if i != k:
                factor, a[i, k] = a[i, k], 0.0
                for j in range(n):
                    a[i, j] -= factor * a[k, j]
    for k in range(n - 1, -1, -1):
        pivot = int(a[n, k])
        for i in range(n):
            a[i, k], a[i, pivot] = a[i, pivot], a[i, k]
