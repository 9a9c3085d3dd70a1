"""One iteration of online IVA on the frames that it remembers."""

from typing import Any

import numpy as np

from bssworkbench._jit.simd import (
    VectorArray,
    as_complex,
    as_real,
    maximum,
    mean,
    real_zeros,
    sqrt,
    subroutine,
    total,
    totals,
    where_positive,
)
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms.spectral.dominance import TINY, find_patterns
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.nmf import combine

_COMMON = 0.1  # how much of a bin's variance comes from its source's loudness over all bins
_SOFTEST = 1e-3  # added to r², whose mean is 1


def closeness(n_tiles: int) -> np.ndarray:
    """[a, b]: how far tile a trusts the order in tile b. Near tiles count most, and so do low ones."""
    require_memory(12 * n_tiles**2, "online-iva with this fft_size")
    tile = np.arange(n_tiles, dtype=np.float32)
    distance = np.abs(tile[:, None] - tile)
    return (distance > 0) / (distance + 2) ** 2.5 / (tile + 4)


@kernel
def measure(
    spectra: np.ndarray,
    floors: np.ndarray,
    shares: np.ndarray,
    demixers: np.ndarray,
    gains: np.ndarray,
    result: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill `result` with each output's power, relative to its mean, and its pattern of dominance.

    Returns r² as (sources, frames), and each tile's summed patterns as (tiles, sources, frames).
    """
    n_tiles, _, n_sources, n_frames, _ = result.shape
    x, noise, bin_weights = as_complex(spectra), as_real(floors), as_real(shares)
    w, images, measured = as_complex(demixers), as_complex(gains), as_real(result)
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    loudness, whole = real_zeros((n_sources, n_frames)), real_zeros((n_frames,))
    profiles = np.empty((n_tiles, n_sources, n_frames), np.float32)
    for tile in range(n_tiles):
        powers, patterns, bin_weight = measured[tile, 0], measured[tile, 1], bin_weights[tile]
        tile_algebra.output_powers(x[tile, :, :n_frames], w[tile], noise[tile], powers, work)
        find_patterns(powers, images[tile], bin_weight, whole, patterns, profiles[tile])
        for k in range(n_sources):
            scale = 1 / mean(powers[k])
            for t in range(n_frames):
                powers[k, t] *= scale
                loudness[k, t] += bin_weight * powers[k, t]
    return totals(loudness), profiles


@kernel
def improve(
    spectra: np.ndarray,
    floors: np.ndarray,
    demixers: np.ndarray,
    gains: np.ndarray,
    levels: np.ndarray,
    measurements: np.ndarray,
    loudness: np.ndarray,
    profiles: np.ndarray,
    trust: np.ndarray,
) -> None:
    """Order each bin's outputs to match the other tiles', update W, and project it back into `gains`."""
    n_tiles, n_sources, n_frames = profiles.shape
    targets = np.empty((n_sources, n_frames), np.float32)
    x, noise, w, images = as_complex(spectra), as_real(floors), as_complex(demixers), as_complex(gains)
    measured = as_real(measurements)
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    weights = tile_algebra.unit_weights(n_sources, w.shape[1], n_frames)
    merits = real_zeros((n_sources, n_sources))
    for tile in range(n_tiles):
        powers, patterns = measured[tile, 0], measured[tile, 1]
        # Not a BLAS product: its threads stall a live stream when the other cores are busy.
        combine(trust[tile], profiles.reshape(n_tiles, targets.size), targets.reshape(targets.size))
        _agreement(patterns, targets, merits)
        for i in range(n_sources):
            for j in range(i):
                advantage = merits[i, j] + merits[j, i] - merits[i, i] - merits[j, j]
                if total(maximum(advantage, 0.0)) > 0:
                    _swap(advantage, merits[i], merits[j])
                    _swap(advantage, powers[i], powers[j])
                    _swap(advantage, w[tile, i], w[tile, j])
        for k in range(n_sources):
            for t in range(n_frames):
                r2 = loudness[k, t] + np.float32(_SOFTEST)
                weights[k, t] = 1 / sqrt(r2 * (powers[k, t] + np.float32(_COMMON) * r2))
        tile_algebra.update(x[tile, :, :n_frames], w[tile], noise[tile], weights, work)
        tile_algebra.project_back(w[tile], levels, images[tile], work)


@subroutine
def _agreement(patterns: VectorArray, targets: np.ndarray, merits: VectorArray) -> None:
    """merits[i, k] is the correlation of output i's pattern with target k."""
    n_sources, n_frames = targets.shape
    for k in range(n_sources):
        length = np.float32(TINY)
        for t in range(n_frames):
            length += targets[k, t] ** 2
        for i in range(0, n_sources, 2):
            other = min(i + 1, n_sources - 1)
            a, b = 0.0, 0.0
            for t in range(n_frames):
                a += patterns[i, t] * targets[k, t]
                b += patterns[other, t] * targets[k, t]
            merits[i, k], merits[other, k] = a / np.sqrt(length), b / np.sqrt(length)


@subroutine
def _swap(advantage: Any, a: VectorArray, b: VectorArray) -> None:
    """Exchange two rows in the lanes where that is an advantage."""
    for i in range(len(a)):
        a[i], b[i] = where_positive(advantage, b[i], a[i]), where_positive(advantage, a[i], b[i])
