"""The local Gaussian model (Duong, Vincent and Gribonval, 2010), for any number of sources.

In each bin and frame, source k is Gaussian with covariance v_k R_k. The spatial covariance R_k holds its
direction, echo and mean power; the variance v_k is its power there, over that mean. With Σ = Σ_k v_k R_k and
u = Σ⁻¹ z, the multichannel Wiener filter gives its image as v_k R_k u.

The spectra z are whitened, and are tiles of (channels, frames). Covariances are tiles of (classes, channels,
channels), where a class is a source or, last, the noise. Variances are (classes, frames, tiles, 16).
"""

import numpy as np

from bssworkbench._jit.simd import (
    VECTOR_SIZE,
    VectorArray,
    abs2,
    as_complex,
    as_real,
    complex_empty,
    conj,
    real,
    total,
)
from bssworkbench.dsp.kernel import inline_kernel, kernel

_NEAR_BINS = 3  # on each side of a bin, whose variance is taken to be alike
_NEAR_FRAMES = 0.3  # the weight of the frames before and after
_BAND_PRIOR = 2.0  # the weight of a variance's band, in observations
_FRAME_PRIOR = 3.0  # the weight of a band's whole frame
_NOISE_BIAS = 2.0  # on a frame's estimate of the noise, which the more pliant sources would take over
_FLOOR = 1e-5  # of a variance, relative to the greatest of any class in its frame
TINY = 1e-12


@kernel
def starting_variances(spectra: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The power of z, times each class's (classes, frames) share."""
    z = as_complex(spectra)
    n_tiles, n_channels, n_frames = z.shape
    variances = np.empty((len(shares), n_frames, n_tiles, VECTOR_SIZE), np.float32)
    v = as_real(variances)
    for t in range(n_frames):
        for tile in range(n_tiles):
            power = 0.0
            for m in range(n_channels):
                power += abs2(z[tile, m, t])
            for k in range(len(v)):
                v[k, t, tile] = shares[k, t] / n_channels * power + TINY
    return variances


@inline_kernel
def _solve(z: VectorArray, r: VectorArray, v: VectorArray, inverse: VectorArray, u: VectorArray) -> None:
    """The lower triangle of Σ⁻¹, and u = Σ⁻¹ z, by Gauss-Jordan elimination."""
    n = len(u)
    for i in range(n):
        for j in range(i + 1):
            value = 0.0
            for k in range(len(r)):
                value -= v[k] * r[k, i, j]
            inverse[i, j] = value
    for p in range(n):  # sweeping each pivot turns -Σ into Σ⁻¹
        scale = 1 / real(inverse[p, p])
        for i in range(n):
            u[i] = inverse[i, p] if i >= p else conj(inverse[p, i])
        for i in range(n):
            factor = u[i] * scale
            for j in range(i + 1):
                inverse[i, j] -= factor * conj(u[j])
        for i in range(p):
            inverse[p, i] = conj(u[i]) * scale
        for i in range(p + 1, n):
            inverse[i, p] = u[i] * scale
        inverse[p, p] = 0.0 - scale
    for i in range(n):
        value = 0.0
        for j in range(n):
            value += (inverse[i, j] if j <= i else conj(inverse[j, i])) * z[j]
        u[i] = value


@kernel
def expectations(
    spectra: np.ndarray,
    covariances: np.ndarray,
    variances: np.ndarray,
    first: int,
    last: int,
    evidence: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The two parts of the likelihood's gradient, in tiles `first` to `last`. They are equal at its peak.

    `evidence` is (2, *variances.shape): the power v² uᴴ R u, and the number v tr(Σ⁻¹ R) of channels that it
    is seen in. `sums`, unless empty, is tiles of (2, classes, channels, channels), to whose lower triangles
    Σ_t v u uᴴ and Σ_t v Σ⁻¹ are added.
    """
    z, r, v, out = as_complex(spectra), as_complex(covariances), as_real(variances), as_real(evidence)
    added = as_complex(sums)
    _, n, n_frames = z.shape
    inverse, outer, u = complex_empty((n, n)), complex_empty((n, n)), complex_empty((n,))
    for tile in range(first, last):
        for t in range(n_frames):
            _solve(z[tile, :, t], r[tile], v[:, t, tile], inverse, u)
            for i in range(n):
                for j in range(i + 1):
                    outer[i, j] = u[i] * conj(u[j])
            for k in range(len(v)):
                variance, power, count = v[k, t, tile], 0.0, 0.0
                for i in range(n):
                    for j in range(i + 1):
                        element = conj(r[tile, k, i, j]) * np.float32(1 if i == j else 2)
                        power += real(element * outer[i, j])
                        count += real(element * inverse[i, j])
                        if len(added):
                            added[tile, 0, k, i, j] += variance * outer[i, j]
                            added[tile, 1, k, i, j] += variance * inverse[i, j]
                out[0, k, t, tile], out[1, k, t, tile] = variance * (variance * power), variance * count


@kernel
def update_variances(
    evidence: np.ndarray,
    tile_weights: np.ndarray,
    n_sources: int,
    most_noise: float,
    first: int,
    last: int,
    variances: np.ndarray,
) -> np.ndarray:
    """v = power / count (MacKay's fixed point), in frames `first` to `last`.

    One point is too little to tell by, so its neighbours are pooled with it, and it is drawn towards the
    variance of its band, as that is towards the frame's. The noise has only the frame's, up to
    `most_noise`. Returns the frames' variances, as (classes, frames).
    """
    _, n_classes, n_frames, n_tiles, _ = evidence.shape
    n_bins = n_tiles * VECTOR_SIZE
    rows, v = evidence.reshape(2, n_classes, n_frames, n_bins), variances.reshape(n_classes, n_frames, n_bins)
    pooled = np.zeros((2, n_bins + 2 * _NEAR_BINS), np.float32)
    by_tile, band = np.zeros((2, n_classes, n_tiles + 2), np.float32), np.empty(n_bins, np.float32)
    lanes, band_lanes = as_real(evidence), as_real(band.reshape(n_tiles, VECTOR_SIZE))
    by_frame = np.empty((n_classes, last - first), np.float32)
    for t in range(first, last):
        for k in range(n_classes):
            for part in range(2):
                for tile in range(n_tiles):
                    by_tile[part, k, tile + 1] = total(lanes[part, k, t, tile])
            power, count = np.float32(0), np.float32(0)
            for tile in range(n_tiles):
                power += tile_weights[tile] * by_tile[0, k, tile + 1]
                count += tile_weights[tile] * by_tile[1, k, tile + 1]
            by_frame[k, t - first] = power / (count + TINY)
        floor = np.float32(_FLOOR * by_frame[:, t - first].max() + TINY)
        v[n_sources:, t] = min(_NOISE_BIAS * by_frame[-1, t - first], most_noise) + floor
        for k in range(n_sources):
            for tile in range(n_tiles):
                powers, counts = by_tile[0, k], by_tile[1, k]
                power = powers[tile] + powers[tile + 1] + powers[tile + 2]
                count = counts[tile] + counts[tile + 1] + counts[tile + 2]
                prior = (power + _FRAME_PRIOR * by_frame[k, t - first]) / (count + _FRAME_PRIOR)
                band_lanes[tile] = np.float32(_BAND_PRIOR * prior)
            for part in range(2):
                frames, target = rows[part, k], pooled[part, _NEAR_BINS:]
                before, now, after = frames[max(t - 1, 0)], frames[t], frames[min(t + 1, n_frames - 1)]
                for f in range(n_bins):
                    target[f] = now[f] + np.float32(_NEAR_FRAMES) * (before[f] + after[f])
            powers, counts, target = pooled[0], pooled[1], v[k, t]
            for f in range(n_bins):
                power, count = band[f], np.float32(_BAND_PRIOR)
                for near in range(2 * _NEAR_BINS + 1):
                    power += powers[f + near]
                    count += counts[f + near]
                target[f] = max(power / count, floor)
    return by_frame


@kernel
def wiener_filter(
    spectra: np.ndarray, covariances: np.ndarray, variances: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Tiles of (sources, frames): v_k (rows[k] · u), where rows[k] is a microphone's row of R_k."""
    z, r, v, gains = as_complex(spectra), as_complex(covariances), as_real(variances), as_complex(rows)
    n_tiles, n, n_frames = z.shape
    result = np.empty((n_tiles, gains.shape[1], n_frames, 2, VECTOR_SIZE), np.float32)
    images, inverse, u = as_complex(result), complex_empty((n, n)), complex_empty((n,))
    for tile in range(n_tiles):
        for t in range(n_frames):
            _solve(z[tile, :, t], r[tile], v[:, t, tile], inverse, u)
            for k in range(gains.shape[1]):
                value = 0.0
                for m in range(n):
                    value += gains[tile, k, m] * u[m]
                images[tile, k, t] = v[k, t, tile] * value
    return result
