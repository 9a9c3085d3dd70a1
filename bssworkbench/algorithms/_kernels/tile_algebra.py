"""Spatial update rules: kernels on one tile of bins that every frequency-domain algorithm shares.

x is (microphones, frames), w is (outputs, microphones) and y = w x. Each microphone is taken to carry
a faint white `noise` besides x, which keeps w finite where x is silent or its channels are alike.

Covariances are those of y, not of x. They approach diagonal as y separates, so single precision is
enough however close the microphones are.
"""

from typing import Any

import numpy as np

from bssworkbench._jit.simd import (
    VectorArray,
    abs2,
    as_complex,
    as_real,
    complex_zeros,
    conj,
    log,
    maximum,
    real,
    real_zeros,
    sqrt,
    subroutine,
)

Part = tuple[np.ndarray, np.ndarray, np.ndarray]  # the spectra, noise and bin_weights of a run of tiles

RULE = (
    "w<sub>k</sub> ← (W V<sub>k</sub>)<sup>−1</sup> e<sub>k</sub><br>"
    "w<sub>k</sub> ← w<sub>k</sub> / √(w<sub>k</sub><sup>H</sup> V<sub>k</sub> w<sub>k</sub>)"
)

_BLOCK = 160  # microphones times frames whose spectra and outputs stay in the first-level cache together
_SMALLEST_PIVOT = 1e-5  # relative to its diagonal element; below this it is rounding error


@subroutine
def unpack(part: Part) -> tuple[VectorArray, VectorArray, VectorArray]:
    return as_complex(part[0]), as_real(part[1]), as_real(part[2])


@subroutine
def workspace(n_outputs: int, n_microphones: int) -> tuple[VectorArray, VectorArray, VectorArray]:
    """Room for a block of outputs, the covariances and the small matrices of one update."""
    return (
        complex_zeros((n_outputs, max(_BLOCK // n_microphones // 4 * 4, 16))),
        complex_zeros((n_outputs, n_outputs, n_outputs)),
        complex_zeros((4, n_outputs, n_microphones)),
    )


@subroutine
def unit_weights(n_sources: int, n_outputs: int, n_frames: int) -> VectorArray:
    """A row for each source to fill in, and one that stays 1 if there are other outputs.

    Those are then modelled as stationary Gaussian noise (Scheibler and Ono, 2019).
    """
    weights = real_zeros((min(n_sources + 1, n_outputs), n_frames))
    for t in range(n_frames):
        weights[-1, t] = 1.0
    return weights


@subroutine
def demix(x: VectorArray, w: VectorArray, first: int, n_frames: int, y: VectorArray) -> None:
    """y = w x for `n_frames` frames from `first`."""
    first = max(first, 0)  # spares every index a test for being negative
    for k in range(len(w)):
        a, b = w[k, 0], w[k, 1]
        for t in range(n_frames):
            y[k, t] = a * x[0, first + t] + b * x[1, first + t]
        for m in range(3, len(x), 2):  # two at a time halve the stores
            a, b = w[k, m - 1], w[k, m]
            for t in range(n_frames):
                y[k, t] += a * x[m - 1, first + t] + b * x[m, first + t]
        if len(x) % 2:
            a = w[k, -1]
            for t in range(n_frames):
                y[k, t] += a * x[-1, first + t]


@subroutine
def output_powers(x: VectorArray, w: VectorArray, noise: VectorArray, powers: VectorArray, work: Any) -> None:
    """powers[k, t] = |y_k(t)|², for as many outputs as `powers` has rows."""
    y, rows = work[0], w[: len(powers)]
    for first in range(0, x.shape[1], y.shape[1]):
        n_frames = min(y.shape[1], x.shape[1] - first)
        demix(x, rows, first, n_frames, y)
        for k in range(len(powers)):
            floor = 0.0
            for m in range(len(x)):
                floor += noise[m] * abs2(w[k, m])
            row = powers[k, first:]
            for t in range(n_frames):
                row[t] = floor + abs2(y[k, t])


@subroutine
def weighted_covariances(
    x: VectorArray, w: VectorArray, noise: VectorArray, weights: VectorArray, y: VectorArray, v: VectorArray
) -> None:
    """The lower triangles of v[k] = mean over t of weights[k, t] y(t) y(t)ᴴ."""
    n_weights, n_outputs = len(weights), len(w)
    share = np.float32(1 / x.shape[1])
    for k in range(n_weights):
        weight = 0.0
        for t in range(x.shape[1]):
            weight += weights[k, t]
        for i in range(n_outputs):
            for j in range(i + 1):
                floor = 0.0
                for m in range(len(x)):
                    floor += noise[m] * w[i, m] * conj(w[j, m])
                v[k, i, j] = share * weight * floor
    for first in range(0, x.shape[1], y.shape[1]):
        n_frames = min(y.shape[1], x.shape[1] - first)
        demix(x, w, first, n_frames, y)
        for k in range(0, n_weights, 4):
            _accumulate(y, n_frames, weights[k : k + 4, first:], share, v[k:])


@subroutine
def _accumulate(
    y: VectorArray, n_frames: int, weights: VectorArray, share: np.float32, v: VectorArray
) -> None:
    """Add a block to up to four covariances at once, which share each product and fill the pipeline."""
    n = len(weights)
    for i in range(len(y)):
        for j in range(i + 1):
            a, b, c, d = 0.0, 0.0, 0.0, 0.0
            for t in range(n_frames):
                product = y[i, t] * conj(y[j, t])
                a += weights[0, t] * product
                b += weights[min(1, n - 1), t] * product
                if n > 2:
                    c += weights[2, t] * product
                    d += weights[n - 1, t] * product
            sums = a, b, c, d
            for k in range(n):
                v[k, i, j] += share * sums[k]


@subroutine
def solve(v: VectorArray, u: VectorArray, factor: VectorArray) -> Any:
    """Replace u by v⁻¹ u and return uᴴ v⁻¹ u, by Cholesky's method on the lower triangle of v."""
    n = len(v)
    length = 0.0
    for j in range(n):
        pivot, value = real(v[j, j]), u[j]
        for p in range(j):
            pivot -= abs2(factor[j, p])
            value -= factor[j, p] * u[p]
        scale = 1 / sqrt(maximum(pivot, _SMALLEST_PIVOT * real(v[j, j])))
        factor[j, j], u[j] = scale, value * scale
        length += abs2(u[j])
        for i in range(j + 1, n):
            value = v[i, j]
            for p in range(j):
                value -= factor[i, p] * conj(factor[j, p])
            factor[i, j] = value * scale
    for j in range(n - 1, -1, -1):
        value = u[j]
        for i in range(j + 1, n):
            value -= conj(factor[i, j]) * u[i]
        u[j] = value * real(factor[j, j])
    return length


@subroutine
def iterative_projection(v: VectorArray, w: VectorArray, small: VectorArray) -> Any:
    """Ono's (2011) update of each row of w in turn. Returns the rise in log |det w|².

    The new w is T w. Row k of T is uᴴ / sqrt(uᴴ v_k u) with u = (T v_k)⁻¹ e_k, starting from T = I.
    Rows beyond the last covariance share it.
    """
    n, n_microphones = w.shape
    old, factor, columns, u = small[0], small[1], small[2], small[3, 0]  # columns[j] is T⁻¹ e_j
    for i in range(n):
        for m in range(n_microphones):
            old[i, m], columns[i, m] = w[i, m], 1.0 if i == m else 0.0
    log_det_change = 0.0
    for k in range(n):
        for i in range(n):
            u[i] = columns[k, i]
        length = solve(v[min(k, len(v) - 1)], u, factor)
        log_det_change += log(length)
        scale = 1 / sqrt(length)
        for m in range(n_microphones):
            value = 0.0
            for i in range(n):
                value += conj(u[i]) * old[i, m]
            w[k, m] = value * scale
        for j in range(k + 1, n):  # Sherman and Morrison, for the columns still needed
            value = 0.0
            for i in range(n):
                value += conj(u[i]) * columns[j, i]
            for i in range(n):
                columns[j, i] -= value * (scale * scale) * columns[k, i]
    return log_det_change


@subroutine
def update(x: VectorArray, w: VectorArray, noise: VectorArray, weights: VectorArray, work: Any) -> Any:
    """One sweep of `iterative_projection`, given weights[k, t] = 1 / variance."""
    y, v, small = work
    weighted_covariances(x, w, noise, weights, y, v)
    return iterative_projection(v[: len(weights)], w, small)


@subroutine
def project_back(w: VectorArray, levels: np.ndarray, images: VectorArray, work: Any) -> None:
    """The gains that rebuild the first microphone from the outputs: row 1 of w⁻¹ (Murata et al., 2001).

    By modified Gram-Schmidt, which needs no pivoting. If w has fewer rows than columns it is the
    least-squares fit, once each microphone is divided by its level.
    """
    n, n_microphones = w.shape
    q, lower, rest = work[2][0], work[2][1], work[2][2, 0]
    for m in range(n_microphones):
        rest[m] = levels[0] if m == 0 else np.float32(0)
        for i in range(n):
            q[i, m] = levels[m] * w[i, m]
    for j in range(n):
        length = 0.0
        for m in range(n_microphones):
            length += abs2(q[j, m])
        scale = 1 / sqrt(length)
        lower[j, j] = scale
        for m in range(n_microphones):
            q[j, m] *= scale
        for i in range(j + 1, n):
            lower[i, j] = _remove(q[j], q[i])
        images[j] = _remove(q[j], rest)
    for j in range(n - 1, -1, -1):
        for i in range(j + 1, n):
            images[j] -= images[i] * lower[i, j]
        images[j] *= real(lower[j, j])


@subroutine
def _remove(unit: VectorArray, row: VectorArray) -> Any:
    """Take from `row` its part along `unit`, and return how much that was."""
    amount = 0.0
    for m in range(len(row)):
        amount += row[m] * conj(unit[m])
    for m in range(len(row)):
        row[m] -= amount * unit[m]
    return amount
