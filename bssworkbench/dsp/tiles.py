"""Per-frequency arrays cut into tiles of 16 bins, one SIMD vector: the layout that the kernels work on.

A real array (..., bins) becomes float32 (tiles, ..., 16); a complex one, (tiles, ..., 2, 16).
A tile holds everything about its bins in one stretch of memory, which stays in cache while it is used.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import VECTOR_SIZE
from bssworkbench.dsp.kernel import kernel

R = TypeVar("R")

_FLOATS_PER_JOB = 2**19  # enough work to hide the cost of handing it to a thread
_HEAD_START = 80_000  # floats that the calling thread works through while another thread wakes up
MOST_JOBS = 32


def n_tiles(n_bins: int) -> int:
    return -(-n_bins // VECTOR_SIZE)


def empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw = np.empty(size + VECTOR_SIZE, np.float32)
    return raw[-raw.ctypes.data // 4 % VECTOR_SIZE :][:size].reshape(shape)


def to_tiles(array: np.ndarray, padding: float = 0.0) -> np.ndarray:
    """Tile (..., bins). `padding` fills the last tile beyond the last bin."""
    *shape, n_bins = array.shape
    parts = (2,) if np.iscomplexobj(array) else ()
    tiles = empty(n_tiles(n_bins), *shape, *parts, VECTOR_SIZE)
    if parts:
        rows = np.ascontiguousarray(array, np.complex64).reshape(1, -1, n_bins)
        scatter(rows, 1.0, tiles.reshape(len(tiles), 1, -1, 2, VECTOR_SIZE), 0)
    else:
        whole = n_bins // VECTOR_SIZE
        tiles[:whole] = np.moveaxis(
            array[..., : whole * VECTOR_SIZE].reshape(*shape, whole, VECTOR_SIZE), -2, 0
        )
        tiles[whole:, ..., : n_bins % VECTOR_SIZE] = array[..., whole * VECTOR_SIZE :]
    tiles[n_bins // VECTOR_SIZE :, ..., n_bins % VECTOR_SIZE :] = padding
    return tiles


def real_from_tiles(tiles: np.ndarray, n_bins: int) -> np.ndarray:
    return np.moveaxis(tiles, 0, -2).reshape(*tiles.shape[1:-1], -1)[..., :n_bins]


def complex_from_tiles(tiles: np.ndarray, n_bins: int) -> np.ndarray:
    array = np.empty((*tiles.shape[1:-2], n_bins), np.complex64)
    _gather(tiles.reshape(len(tiles), -1, 2, VECTOR_SIZE), array.reshape(-1, n_bins))
    return array


def map_tiles(function: Callable[[slice], R], tiles: np.ndarray) -> list[R]:
    """Call `function` on slices of the tiles, on all cores. The slices depend only on the size of `tiles`."""
    return parallel_map(function, _jobs(len(tiles), tiles.size))


@lru_cache(maxsize=64)
def _jobs(n_tiles: int, size: int) -> list[slice]:
    """An even number of jobs. The calling thread takes the first, which is longer by `_HEAD_START`."""
    n_jobs = min(2 * math.ceil(size / _FLOATS_PER_JOB / 2), MOST_JOBS, n_tiles)
    lead = min(n_tiles * _HEAD_START // max(size, 1), n_tiles - n_jobs)
    edges = [0, *(lead + (n_tiles - lead) * job // n_jobs for job in range(1, n_jobs + 1))]
    return list(map(slice, edges, edges[1:]))


@kernel
def scatter(spectra: np.ndarray, gain: float, tiles: np.ndarray, first: int) -> None:
    """Write `gain` times (channels, frames, bins) spectra into tiles, from frame `first` on."""
    n_channels, n_frames, n_bins = spectra.shape
    scale = np.float32(gain)
    for m in range(n_channels):
        for tile in range(len(tiles)):
            width = min(VECTOR_SIZE, n_bins - tile * VECTOR_SIZE)
            for t in range(n_frames):
                source, target = spectra[m, t, tile * VECTOR_SIZE :], tiles[tile, m, first + t]
                for i in range(VECTOR_SIZE):
                    value = source[i] if i < width else np.complex64(0)
                    target[0, i], target[1, i] = scale * value.real, scale * value.imag


@kernel
def _gather(tiles: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        for tile in range(len(tiles)):
            first = max(tile * VECTOR_SIZE, 0)  # spares every index a test for being negative
            for i in range(min(VECTOR_SIZE, rows.shape[1] - first)):
                rows[row, first + i] = complex(tiles[tile, row, 0, i], tiles[tile, row, 1, i])
