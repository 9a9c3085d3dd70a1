"""Linear algebra on one tile of bins, for the frequency-domain rules. Loops are unrolled for speed.

Powers and covariances include the tile's faint `noise`, which keeps W finite where x is silent or its
channels are alike. A function that is given `out` fills it and returns it.
"""

from typing import Any

import numpy as np

from bssworkbench._jit.simd import (
    VectorArray,
    abs2,
    complex_empty,
    conj,
    log,
    maximum,
    real,
    real_empty,
    sqrt,
    subroutine,
    where_positive,
)
from bssworkbench.algorithms._kernels.tile_loop import Tile

_SMALLEST_PIVOT = 1e-5  # relative to its diagonal element; below this it is rounding error
_ROUNDING = 1e-6  # of a sum in single precision, relative to its terms


@subroutine
def copy(a: np.ndarray, out: VectorArray) -> VectorArray:
    """out[i, t] = a[i, t] in every bin. Any further rows of `out` are left as they are."""
    for i in range(len(a)):
        for t in range(a.shape[1]):
            out[i, t] = a[i, t]
    return out


@subroutine
def reciprocal(a: VectorArray, out: VectorArray) -> VectorArray:
    """out[i, t] = 1 / a[i, t]. Any further rows of `out` are left as they are."""
    for i in range(len(a)):
        for t in range(a.shape[1]):
            out[i, t] = 1 / a[i, t]
    return out


@subroutine
def inner(a: VectorArray, b: VectorArray) -> Any:
    """aᴴ b."""
    result = 0.0
    for i in range(len(a)):
        result += conj(a[i]) * b[i]
    return result


@subroutine
def weighted_sum(weights: VectorArray, rows: VectorArray, out: VectorArray) -> None:
    """out[t] = Σ_k weights[k] rows[k, t], two rows at a time to halve the stores."""
    n_first = 2 - len(rows) % 2
    a, b = weights[0], weights[n_first - 1] * np.float32(n_first - 1)
    for t in range(len(out)):
        out[t] = a * rows[0, t] + b * rows[n_first - 1, t]
    for k in range(n_first, len(rows), 2):
        a, b, row_a, row_b = weights[k], weights[k + 1], rows[k], rows[k + 1]
        for t in range(len(out)):
            out[t] += a * row_a[t] + b * row_b[t]


@subroutine
def matmul(a: np.ndarray, b: VectorArray, out: VectorArray) -> VectorArray:
    """out = a b."""
    for i in range(len(a)):
        weighted_sum(a[i], b, out[i])
    return out


@subroutine
def row_products(rows: VectorArray, p: VectorArray, q: VectorArray) -> tuple[VectorArray, VectorArray]:
    """Σ_t rows[k, t] p[t] and Σ_t rows[k, t] q[t], for each k. Four sums at once fill the pipeline."""
    out = real_empty((2, len(rows)))
    for k in range(0, len(rows), 2):
        other = min(k + 1, len(rows) - 1)
        a, b = rows[k], rows[other]
        ap, aq, bp, bq = 0.0, 0.0, 0.0, 0.0
        for t in range(len(p)):
            ap += a[t] * p[t]
            aq += a[t] * q[t]
            bp += b[t] * p[t]
            bq += b[t] * q[t]
        out[0, k], out[1, k], out[0, other], out[1, other] = ap, aq, bp, bq
    return out[0], out[1]


@subroutine
def _demix(x: VectorArray, w: VectorArray, first: int, y: VectorArray) -> int:
    """Fill y with w x from frame `first` on, and return how many frames that is."""
    first = max(first, 0)  # spares every index a test for being negative
    n_frames = min(y.shape[1], x.shape[1] - first)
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
    return n_frames


@subroutine
def output_powers(tile: Tile, out: VectorArray) -> VectorArray:
    """out[k, t] = |y_k(t)|², for as many outputs as `out` has rows."""
    x, w, noise, y = tile.x, tile.w[: len(out)], tile.noise, tile.y
    for first in range(0, x.shape[1], y.shape[1]):
        n_frames = _demix(x, w, first, y)
        for k in range(len(out)):
            floor = 0.0
            for m in range(len(x)):
                floor += noise[m] * abs2(w[k, m])
            row = out[k, first:]
            for t in range(n_frames):
                row[t] = floor + abs2(y[k, t])
    return out


@subroutine
def mean_outer_products(tile: Tile, weights: VectorArray) -> VectorArray:
    """For each k, the lower triangle of the mean over t of weights[k, t] y(t) y(t)ᴴ."""
    x, w, noise, y, out = tile.x, tile.w, tile.noise, tile.y, tile.covariances
    scale = np.float32(1 / x.shape[1])
    for k in range(len(weights)):
        weight = 0.0
        for t in range(x.shape[1]):
            weight += weights[k, t]
        for i in range(len(w)):
            for j in range(i + 1):
                floor = 0.0
                for m in range(len(x)):
                    floor += noise[m] * w[i, m] * conj(w[j, m])
                out[k, i, j] = scale * weight * floor
    for first in range(0, x.shape[1], y.shape[1]):
        n_frames = _demix(x, w, first, y)
        for k in range(0, len(weights), 4):
            _accumulate(y, n_frames, weights[k : k + 4, first:], scale, out[k:])
    return out


@subroutine
def _accumulate(y: VectorArray, n_frames: int, weights: VectorArray, scale: float, out: VectorArray) -> None:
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
                out[k, i, j] += scale * sums[k]


@subroutine
def _cholesky_column(v: VectorArray, j: int, factor: VectorArray) -> Any:
    """Fill in column j of L, where v = L Lᴴ. The diagonal holds 1 / L_jj, which it returns."""
    pivot = real(v[j, j])
    for p in range(j):
        pivot -= abs2(factor[j, p])
    factor[j, j] = scale = 1 / sqrt(maximum(pivot, _SMALLEST_PIVOT * real(v[j, j])))
    for i in range(j + 1, len(v)):
        value = v[i, j]
        for p in range(j):
            value -= factor[i, p] * conj(factor[j, p])
        factor[i, j] = value * scale
    return factor[j, j]


@subroutine
def solve(tile: Tile, v: VectorArray, b: VectorArray) -> tuple[VectorArray, Any]:
    """u = v⁻¹ b and uᴴ v u, by Cholesky's method on the lower triangle of v."""
    n, factor, u = len(v), tile.matrices[2], tile.matrices[3, 0][: len(v)]
    norm = 0.0
    for j in range(n):
        value = b[j]
        for p in range(j):
            value -= factor[j, p] * u[p]
        u[j] = value * real(_cholesky_column(v, j, factor))
        norm += abs2(u[j])
    for j in range(n - 1, -1, -1):
        value = u[j]
        for i in range(j + 1, n):
            value -= conj(factor[i, j]) * u[i]
        u[j] = value * real(factor[j, j])
    return u, norm


@subroutine
def inverse_quadratic_forms(v: VectorArray, z: VectorArray, out: VectorArray) -> Any:
    """out[t] = z(t)ᴴ v⁻¹ z(t) = |L⁻¹ z(t)|², for v = L Lᴴ given as its lower triangle. It returns det v."""
    n = len(v)
    factor, u, determinant = complex_empty((n, n)), complex_empty((n,)), 1.0
    for j in range(n):
        determinant /= abs2(_cholesky_column(v, j, factor))
    for t in range(len(out)):
        norm = 0.0
        for j in range(n):
            value = z[j, t]
            for p in range(j):
                value -= factor[j, p] * u[p]
            u[j] = value = value * real(factor[j, j])
            norm += abs2(value)
        out[t] = norm
    return determinant


@subroutine
def columns_and_identity(tile: Tile) -> tuple[VectorArray, VectorArray]:
    """A copy of the columns of w, and an identity matrix."""
    w, columns, identity = tile.w, tile.matrices[0], tile.matrices[1]
    for i in range(len(w)):
        for m in range(w.shape[1]):
            columns[m, i], identity[i, m] = w[i, m], 1.0 if i == m else 0.0
    return columns, identity


@subroutine
def update_inverse(columns: VectorArray, k: int, u: VectorArray, scale: Any) -> None:
    """Sherman and Morrison's update of the columns of T⁻¹, when row k of T becomes `scale` uᴴ.

    `scale` must be 1 / √(uᴴ columns[k]).
    """
    for j in range(len(u)):
        if j != k:
            value = inner(u, columns[j])
            for i in range(len(u)):
                columns[j, i] -= value * (scale * scale) * columns[k, i]
    for i in range(len(u)):
        columns[k, i] *= scale


@subroutine
def quadratic_forms(v: VectorArray, a: VectorArray, b: VectorArray) -> tuple[Any, Any]:
    """aᴴ v b and aᴴ v a, from the lower triangle of v, whose diagonal is raised by its rounding error."""
    cross, power = 0.0, 0.0
    for j in range(len(v)):
        value = conj(a[j]) * (real(v[j, j]) * (1 + _ROUNDING))  # element j of aᴴ v
        for i in range(j):
            value += conj(a[i] * v[j, i])
        for i in range(j + 1, len(v)):
            value += conj(a[i]) * v[i, j]
        cross += value * b[j]
        power += real(value * a[j])
    return cross, power


@subroutine
def to_generalised_eigenvectors(
    tile: Tile, first: VectorArray, second: VectorArray, a: VectorArray, b: VectorArray
) -> Any:
    """Replace A = [a, b] by A H, and return log |det H|².

    The columns of H solve Aᴴ first⁻¹ A h = λ Aᴴ second⁻¹ A h, with the greater λ first. Gram-Schmidt makes
    the matrix on the right I, and a rotation then makes the one on the left diagonal.
    """
    u, aa = solve(tile, second, a)
    along = inner(u, b) / aa
    for i in range(len(a)):
        a[i], b[i] = a[i] / sqrt(aa), b[i] - along * a[i]
    _, bb = solve(tile, second, b)
    for i in range(len(a)):
        b[i] /= sqrt(bb)
    _, q = solve(tile, first, b)
    u, p = solve(tile, first, a)
    gap, cross = (p - q) / (p + q), 2 * inner(u, b) / (p + q)
    radius, zero = sqrt(gap * gap + abs2(cross)) + _ROUNDING, 0 * cross
    cos, sin = (
        where_positive(gap, zero + radius + gap, cross),
        where_positive(gap, conj(cross), zero + radius - gap),
    )
    scale = 1 / sqrt(abs2(cos) + abs2(sin))
    for i in range(len(a)):
        a[i], b[i] = scale * (cos * a[i] + sin * b[i]), scale * (conj(cos) * b[i] - conj(sin) * a[i])
    return 0 - log(aa) - log(bb)


@subroutine
def project_back(tile: Tile, levels: np.ndarray, microphone: int, out: VectorArray) -> VectorArray:
    """The gains that rebuild a microphone from the outputs: its row of w⁻¹ (Murata et al., 2001).

    By modified Gram-Schmidt, which needs no pivoting. If w has fewer rows than columns it is the
    least-squares fit, once each microphone is divided by its level.
    """
    n, n_microphones = tile.w.shape
    q, lower, rest = tile.matrices[0], tile.matrices[1], tile.matrices[2, 0]
    for m in range(n_microphones):
        rest[m] = levels[m] if m == microphone else np.float32(0)
        for i in range(n):
            q[i, m] = levels[m] * tile.w[i, m]
    for j in range(n):
        lower[j, j] = scale = 1 / sqrt(real(inner(q[j], q[j])))
        for m in range(n_microphones):
            q[j, m] *= scale
        for i in range(j + 1, n):
            lower[i, j] = _remove(q[j], q[i])
        out[j] = _remove(q[j], rest)
    for j in range(n - 1, -1, -1):
        for i in range(j + 1, n):
            out[j] -= out[i] * lower[i, j]
        out[j] *= real(lower[j, j])
    return out


@subroutine
def _remove(unit: VectorArray, row: VectorArray) -> Any:
    """Subtract from `row` its component along `unit`, and return that component's coefficient."""
    amount = inner(unit, row)
    for m in range(len(row)):
        row[m] -= amount * unit[m]
    return amount
