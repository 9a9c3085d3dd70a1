"""When each output dominates its bin: the clue to which outputs of different bins are one source.

This is Sawada, Araki and Makino's (2007) measure, summed over tiles so that it is cheap enough to use
between iterations.
"""

from typing import Any

import numpy as np

from bssworkbench._jit.simd import (
    VectorArray,
    abs2,
    as_complex,
    complex_zeros,
    mean,
    real_zeros,
    sqrt,
    subroutine,
    total,
)
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.permutations import range_order
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import map_tiles

TINY = 1e-30
_QUIET = 1e-3  # of a bin's mean power: below it, no output is said to dominate
_BANDS = 32
_KNEE = 5  # tiles; bands are about even below it and widen in proportion above


def mend_ranges(spectra: MixtureSpectra, w: np.ndarray, n_sources: int) -> bool:
    """Reorder the rows of `w` over any range of tiles that disagrees with the rest. True if one did."""
    n = min(n_sources, w.shape[1])
    profiles = np.concatenate(
        map_tiles(lambda run: _profiles(spectra.part(run), w[run], spectra.levels, n), spectra.x)
    )
    edges = np.unique(np.round(np.geomspace(_KNEE, _KNEE + len(w), _BANDS + 1) - _KNEE).astype(int))
    order = np.repeat(range_order(np.add.reduceat(profiles, edges[:-1])), np.diff(edges), axis=0)
    w[:, :n] = w[np.arange(len(w))[:, None], order]
    return bool(np.any(order != np.arange(n)))


@kernel
def _profiles(
    part: tile_algebra.Part,
    demixers: np.ndarray,
    levels: np.ndarray,
    n: int,
) -> np.ndarray:
    (x, noise, bin_weights), w = tile_algebra.unpack(part), as_complex(demixers)
    work, images = tile_algebra.workspace(w.shape[1], w.shape[2]), complex_zeros((w.shape[1],))
    powers, whole = real_zeros((n, x.shape[2])), real_zeros((x.shape[2],))
    profiles = np.empty((len(x), n, x.shape[2]), np.float32)
    for tile in range(len(x)):
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        tile_algebra.project_back(w[tile], levels, images, work)
        find_patterns(powers, images, bin_weights[tile], whole, powers, profiles[tile])
    return profiles


@subroutine
def find_patterns(
    powers: VectorArray,
    images: VectorArray,
    bin_weight: Any,
    whole: VectorArray,
    patterns: VectorArray,
    profile: np.ndarray,
) -> None:
    """Each output's share of the power at the first microphone, centred and of unit length over time.

    `profile` is their sum over the tile's bins. `whole` is a row to work in.
    """
    n_sources, n_frames = powers.shape
    for t in range(n_frames):
        whole[t] = TINY
    for k in range(n_sources):
        gain = abs2(images[k])
        for t in range(n_frames):
            patterns[k, t] = gain * powers[k, t]
            whole[t] += patterns[k, t]
    quiet = _QUIET * mean(whole)
    for t in range(n_frames):
        whole[t] = 1 / (whole[t] + quiet)
    for k in range(n_sources):
        first, second = 0.0, 0.0
        for t in range(n_frames):
            share = patterns[k, t] * whole[t]
            patterns[k, t], first, second = share, first + share, second + share * share
        centre = first / n_frames
        scale = 1 / sqrt(second * (1 + 1e-4) - first * centre + TINY)  # the excess covers rounding
        for t in range(n_frames):
            patterns[k, t] = scale * (patterns[k, t] - centre)
            profile[k, t] = total(bin_weight * patterns[k, t])
