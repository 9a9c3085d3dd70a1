"""The loop that applies a frequency-domain rule to every tile of bins, on all cores.

A rule is written for one frequency bin. Each of its numbers is really a SIMD vector that holds the 16 bins
of a tile, so the loop over frequency appears nowhere in it.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.simd import VectorArray, as_complex, as_real, complex_empty, real_empty, real_zeros
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import map_tiles

_BLOCK = 160  # microphones times frames whose spectra and outputs fit in the first-level cache together


class Tile(NamedTuple):
    """What a rule is given. From `powers` on, the arrays are scratch space that all tiles reuse."""

    number: int  # its position in any other tiled array
    x: VectorArray  # (microphones, frames): the mixture's spectra
    w: VectorArray  # (outputs, microphones): the demixing matrix, so that y = w x
    noise: VectorArray  # (microphones,): the power of a white noise taken to be added to x
    bin_weight: Any  # the bin's weight in a mean over frequency
    log_det_change: VectorArray  # (1,): add the change of log |det W|² here, times `bin_weight`
    contrast: VectorArray  # (1,): add the source model's part of the cost here, times `bin_weight`
    powers: VectorArray  # (sources, frames)
    phi: VectorArray  # (sources, frames), and a last row of ones if there are more outputs than sources
    scratch: VectorArray  # (4, sources, frames)
    y: VectorArray  # (outputs, a block of frames)
    covariances: VectorArray  # (rows of phi, outputs, outputs)
    matrices: VectorArray  # (4, microphones, microphones)


class Totals(NamedTuple):
    """What a rule has added up, summed over all bins."""

    sums: np.ndarray
    log_det_change: float
    contrast: float


def over_tiles(rule: Callable[..., None]) -> Callable[..., Totals]:
    """Compile `rule(tile, sums, *arguments)` into `run(spectra, w, n_sources, *arguments, sums=shape)`.

    `spectra` has the tiled arrays `x`, `noise` and `bin_weights`, and the `n_frames` to use; `w` is tiled
    too. The rule may add to `sums`, which starts as zeros of the given shape. The totals do not depend on the
    number of threads.
    """
    rule = simd.subroutine(rule)

    @simd.subroutine
    def visit(first: int, stop: int, n_frames: int, arrays: Any) -> None:
        """A function of its own, so that `loop` owns the arrays for as long as they are borrowed."""
        (x, w, noise, bin_weights), reused, arguments = simd.borrowed(arrays)
        for i in range(first, stop):
            rule(Tile(i, x[i, :, :n_frames], w[i], noise[i], bin_weights[i], *reused), *arguments)

    @kernel
    def loop(
        arrays: Any, first: int, stop: int, n_sources: int, n_frames: int, shape: Any, arguments: Any
    ) -> Any:
        tiled = as_complex(arrays[0]), as_complex(arrays[1]), as_real(arrays[2]), as_real(arrays[3])
        _, n_outputs, n_microphones = tiled[1].shape
        sums, log_det_change, contrast = real_zeros(shape), real_zeros((1,)), real_zeros((1,))
        phi = real_empty((min(n_sources + 1, n_outputs), n_frames))
        if n_sources < n_outputs:  # the other outputs are stationary Gaussian noise (Scheibler and Ono, 2019)
            for t in range(n_frames):
                phi[-1, t] = 1.0
        reused = (
            log_det_change,
            contrast,
            real_empty((min(n_sources, n_outputs), n_frames)),
            phi,
            real_empty((4, n_sources, n_frames)),
            complex_empty((n_outputs, max(_BLOCK // n_microphones // 4 * 4, 16))),
            complex_empty((len(phi), n_outputs, n_outputs)),
            complex_empty((4, n_microphones, n_microphones)),
        )
        visit(first, stop, n_frames, (tiled, reused, (sums, *arguments)))
        return simd.totals(sums), simd.total(log_det_change[0]), simd.total(contrast[0])

    def run(
        spectra: Any, w: np.ndarray, n_sources: int, *arguments: Any, sums: Any = (0,), parallel: bool = True
    ) -> Totals:
        arrays = spectra.x, w, spectra.noise, spectra.bin_weights

        def job(tiles: slice) -> Any:
            return loop(arrays, tiles.start, tiles.stop, n_sources, spectra.n_frames, sums, arguments)

        results = map_tiles(job, spectra.x) if parallel else [job(slice(0, len(w)))]
        return Totals(*(sum(terms[1:], terms[0]) for terms in zip(*results, strict=True)))

    return run
