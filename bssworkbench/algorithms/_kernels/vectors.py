"""Single-precision products for inner loops. They take four terms at once, to spare loads and stores."""

import numpy as np

from bssworkbench.dsp.kernel import inline_kernel, kernel


@kernel
def aligned_empty(size: int) -> np.ndarray:
    """A float32 array that starts on a cache line. Otherwise every vector in it would straddle two."""
    spare = np.empty(size + 16, np.float32)
    return spare[-np.int64(spare.ctypes.data) % 64 // 4 :][:size]


def aligned(array: np.ndarray) -> np.ndarray:
    copy = aligned_empty(array.size).reshape(array.shape)
    copy[:] = array
    return copy


@inline_kernel
def dot(a: np.ndarray, b: np.ndarray) -> np.float32:
    """Σ_t a[t] b[t], over the length of a."""
    total = np.float32(0)
    for t in range(len(a)):
        total += a[t] * b[t]
    return total


@inline_kernel
def correlate(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """out[t] += Σ_k a[k] b[t + k]."""
    n_fours = len(a) // 4 * 4
    for k in range(0, n_fours, 4):
        a0, a1, a2, a3, later = a[k], a[k + 1], a[k + 2], a[k + 3], b[k:]
        for t in range(len(out)):
            out[t] += a0 * later[t] + a1 * later[t + 1] + a2 * later[t + 2] + a3 * later[t + 3]
    for k in range(n_fours, len(a)):
        later = b[k:]
        for t in range(len(out)):
            out[t] += a[k] * later[t]


@inline_kernel
def multiply(a: np.ndarray, b: np.ndarray, first: int, out: np.ndarray) -> None:
    """out[t] = Σ_k a[k] b[k, first + t]."""
    n, zero = len(a), np.float32(0)
    for k in range(0, n, 4):
        a0, b0 = a[k], b[k, first:]
        a1, b1 = (a[k + 1], b[k + 1, first:]) if k + 1 < n else (zero, b0)
        a2, b2 = (a[k + 2], b[k + 2, first:]) if k + 2 < n else (zero, b0)
        a3, b3 = (a[k + 3], b[k + 3, first:]) if k + 3 < n else (zero, b0)
        for t in range(len(out)):
            out[t] = (out[t] if k else zero) + a0 * b0[t] + a1 * b1[t] + a2 * b2[t] + a3 * b3[t]
