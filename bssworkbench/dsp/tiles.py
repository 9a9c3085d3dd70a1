"""Per-frequency arrays cut into tiles of `LANES` bins: the layout that frequency-domain kernels work on.

A real array (..., bins) becomes float32 (tiles, ..., LANES); a complex one, (tiles, ..., 2, LANES).
A tile holds everything about its bins in one stretch of memory, which stays in cache while it is used.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import LANES
from bssworkbench.dsp.kernel import kernel

R = TypeVar("R")

_FLOATS_PER_JOB = 2**19  # enough work to hide the cost of handing it to a thread
_HEAD_START = 80_000  # floats
MOST_JOBS = 32


def n_tiles(n_bins: int) -> int:
    return -(-n_bins // LANES)


def empty(*shape: int) -> np.ndarray:
    """A float32 array that starts on a cache line, so that no lanes straddle two."""
    size = math.prod(shape)
    raw = np.empty(size + LANES, np.float32)
    return raw[-raw.ctypes.data // 4 % LANES :][:size].reshape(shape)


def to_tiles(array: np.ndarray, padding: float = 0.0) -> np.ndarray:
    """Tile (..., bins). `padding` fills the lanes beyond the last bin."""
    *shape, n_bins = array.shape
    parts = (2,) if np.iscomplexobj(array) else ()
    tiles = empty(n_tiles(n_bins), *shape, *parts, LANES)
    if parts:
        rows = np.ascontiguousarray(array, np.complex64).reshape(1, -1, n_bins)
        scatter(rows, 1.0, tiles.reshape(len(tiles), 1, -1, 2, LANES), 0)
    else:
        whole = n_bins // LANES
        tiles[:whole] = np.moveaxis(array[..., : whole * LANES].reshape(*shape, whole, LANES), -2, 0)
        tiles[whole:, ..., : n_bins % LANES] = array[..., whole * LANES :]
    tiles[n_bins // LANES :, ..., n_bins % LANES :] = padding
    return tiles


def real_from_tiles(tiles: np.ndarray, n_bins: int) -> np.ndarray:
    return np.moveaxis(tiles, 0, -2).reshape(*tiles.shape[1:-1], -1)[..., :n_bins]


def complex_from_tiles(tiles: np.ndarray, n_bins: int) -> np.ndarray:
    array = np.empty((*tiles.shape[1:-2], n_bins), np.complex64)
    _gather(tiles.reshape(len(tiles), -1, 2, LANES), array.reshape(-1, n_bins))
    return array


def map_tiles(function: Callable[[slice], R], tiles: np.ndarray) -> list[R]:
    """Call `function` on runs of tiles, on all cores. The runs depend only on the size of `tiles`."""
    return parallel_map(function, _runs(len(tiles), tiles.size))


@lru_cache(maxsize=64)
def _runs(n_tiles: int, size: int) -> list[slice]:
    """The first is the caller's, and longer by what a helper loses in waking up."""
    n_jobs = min(2 * math.ceil(size / _FLOATS_PER_JOB / 2), MOST_JOBS, n_tiles)
    lead = min(n_tiles * _HEAD_START // max(size, 1), n_tiles - n_jobs)
    edges = [0, *(lead + (n_tiles - lead) * job // n_jobs for job in range(1, n_jobs + 1))]
    return list(map(slice, edges, edges[1:]))


def sum_tiles(function: Callable[[slice], tuple[Any, ...]], tiles: np.ndarray) -> list[Any]:
    """`map_tiles`, with each element of the results added up in a fixed order."""
    return [sum(terms[1:], terms[0]) for terms in zip(*map_tiles(function, tiles), strict=True)]


@kernel
def scatter(spectra: np.ndarray, gain: float, tiles: np.ndarray, first: int) -> None:
    """Write `gain` times (channels, frames, bins) spectra into tiles, from frame `first` on."""
    n_channels, n_frames, n_bins = spectra.shape
    scale = np.float32(gain)
    for m in range(n_channels):
        for tile in range(len(tiles)):
            width = min(LANES, n_bins - tile * LANES)
            for t in range(n_frames):
                source, target = spectra[m, t, tile * LANES :], tiles[tile, m, first + t]
                for lane in range(LANES):
                    value = source[lane] if lane < width else np.complex64(0)
                    target[0, lane], target[1, lane] = scale * value.real, scale * value.imag


@kernel
def _gather(tiles: np.ndarray, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        for f in range(rows.shape[1]):
            tile, lane = f // LANES, f % LANES
            rows[row, f] = complex(tiles[tile, row, 0, lane], tiles[tile, row, 1, lane])
