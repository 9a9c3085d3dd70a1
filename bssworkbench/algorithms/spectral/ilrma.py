"""Independent low-rank matrix analysis (Kitamura, Ono, Sawada, Kameoka and Saruwatari, 2016).

In frequency bin i and frame j the outputs are y = W x. The variance r of source n is a sum of a few spectral
bases t, each with an activation v in time, fitted to |y|² by Itakura-Saito NMF.

Numbers in comments are those of the equations in `RULE`. A compiled function is written for one bin, which
it is given as `tile`, so its arrays are t[n, k], v[n, k, j] and r[n, j]; `over_tiles` runs it on all bins.
Sums over i count each bin by its `bin_weight`, which is the same for all but those with no signal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from bssworkbench._jit.pool import N_THREADS
from bssworkbench._jit.simd import VECTOR_SIZE, VectorArray, as_real, log, maximum, sqrt, subroutine
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms._kernels.tile_loop import Tile, Totals, over_tiles
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral.auxiva import UPDATES, UpdateName, update_setting
from bssworkbench.algorithms.spectral.base import CoupledParameters, SpectralAlgorithm, State
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import setting
from bssworkbench.dsp import tiles

RULE = r"""
For each source, in bin $i$ and frame $j$:
(1) Variance: $r_{ij} = \sum_k t_{ik} v_{kj}$
(2) $V_i = \mathrm{mean}_j (x_{ij} x_{ij}^H / r_{ij})$
(3) $w_i \leftarrow (W_i V_i)^{-1} e$
(4) $w_i \leftarrow w_i / \sqrt{w_i^H V_i w_i}$
(5) $a_{ij} = |y_{ij}|^2 / r_{ij}^2$ and $b_{ij} = 1 / r_{ij}$
(6) $t_{ik} \leftarrow t_{ik} \sqrt{\sum_j a_{ij} v_{kj} / \sum_j b_{ij} v_{kj}}$
(7) $v_{kj} \leftarrow v_{kj} \sqrt{\sum_i a_{ij} t_{ik} / \sum_i b_{ij} t_{ik}}$
IP2 or ISS can take the place of (3), as in AuxIVA.
"""

FLOOR = 1e-8  # the least value of t and v: a multiplicative update could never raise a zero
_JITTER = 0.1  # of the random start: enough to tell the bases apart; more locks in wrong permutations
_FEW_SOURCES = 4


@cache
def iteration(update: Callable[..., None]) -> Callable[..., Totals]:
    """One iteration with one of AuxIVA's `UPDATES` of W."""

    @over_tiles
    def iterate(tile: Tile, sums: VectorArray, bases: np.ndarray, v: np.ndarray, adapt: bool) -> None:
        """Update W if `adapt`, then the bases, and add this bin's terms to the two sums in (7)."""
        t, r, a, b = as_real(bases)[tile.number], tile.scratch[0], tile.scratch[1], tile.phi[: len(v)]
        variances(t, v, r)  # (1)
        if adapt:
            phi = algebra.reciprocal(r, tile.phi)  # (2): V = mean_j(phi x xᴴ), with phi = 1 / r
            update(tile, phi)  # auxiva.iterative_projection: (3) w = (W V)⁻¹ e, (4) w /= sqrt(wᴴ V w)
        y2 = algebra.output_powers(tile, tile.powers)
        gradient_parts(y2, r, a, b)  # (5)
        update_bases(t, v, a, b)  # (6)
        gradient_parts(y2, variances(t, v, r), a, b)  # (1) and (5) with the new bases
        add_activation_terms(t, a, b, tile.bin_weight, sums)  # for (7)
        tile.contrast[0] += tile.bin_weight * contrast(y2, b)

    return iterate


@subroutine
def variances(t: VectorArray, v: np.ndarray, r: VectorArray) -> VectorArray:
    """Fill in r, and return it."""
    for n in range(len(t)):
        algebra.weighted_sum(t[n], v[n], r[n])  # (1): r[n, j] = Σ_k t[n, k] v[n, k, j]
    return r


@subroutine
def gradient_parts(y2: VectorArray, r: VectorArray, a: VectorArray, b: VectorArray) -> None:
    """The derivative of |y|² / r + log r with respect to r is b - a. Results may overwrite operands."""
    for n in range(len(y2)):
        for j in range(y2.shape[1]):
            inverse = 1 / r[n, j]
            a[n, j], b[n, j] = y2[n, j] * inverse * inverse, inverse  # (5)


@subroutine
def update_bases(t: VectorArray, v: np.ndarray, a: VectorArray, b: VectorArray) -> None:
    for n in range(len(t)):
        sum_av, sum_bv = algebra.row_products(v[n], a[n], b[n])  # Σ_j a v and Σ_j b v, for each k
        for k in range(t.shape[1]):
            t[n, k] = maximum(t[n, k] * sqrt(sum_av[k] / sum_bv[k]), FLOOR)  # (6)


@subroutine
def add_activation_terms(
    t: VectorArray, a: VectorArray, b: VectorArray, bin_weight: Any, sums: VectorArray
) -> None:
    for n in range(len(t)):
        for k in range(t.shape[1]):
            basis = bin_weight * t[n, k]
            for j in range(a.shape[1]):
                sums[0, n, k, j] += basis * a[n, j]  # the numerator of (7)
                sums[1, n, k, j] += basis * b[n, j]  # its denominator


def multiplicative_update(v: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The next value of a factor that all bins share. `sums` is the numerator and the denominator."""
    return np.maximum(v * np.sqrt(sums[0] / sums[1]), np.float32(FLOOR))  # (7)


@subroutine
def contrast(y2: VectorArray, b: VectorArray) -> Any:
    """Σ_n mean_j (|y|² / r + log r), from b = 1 / r. It takes one logarithm for every two frames."""
    n_frames = y2.shape[1]
    result = 0.0
    for n in range(len(y2)):
        for pair in range(n_frames // 2):
            even, odd = b[n, 2 * pair], b[n, 2 * pair + 1]
            result += even * y2[n, 2 * pair] + odd * y2[n, 2 * pair + 1] - log(even * odd)
        if n_frames % 2:
            result += b[n, -1] * y2[n, -1] - log(b[n, -1])
    return result / n_frames


def bases_setting(default: int) -> Any:
    return setting(
        default,
        "How many spectral shapes make up each source. A few suit speech; music can use more.",
        low=1,
        high=64,
    )


class Parameters(CoupledParameters):
    bases: int = bases_setting(2)
    update: UpdateName = update_setting()
    seed: int = setting(
        0, "Chooses the random start of the source model.", low=0, high=2**32 - 1, advanced=True, role="seed"
    )


@dataclass
class LowRankState(State):
    bases: np.ndarray  # tiles of (sources, bases, bins)
    activations: np.ndarray  # (sources, bases, frames)


def random_factors(spectra: MixtureSpectra, n: int, n_bases: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Nearly flat bases and activations for n sources to start from."""
    n_activations = n * n_bases * spectra.n_frames
    require_memory(8 * n_activations * (VECTOR_SIZE * N_THREADS + tiles.MOST_JOBS), "the source model")
    rng = np.random.default_rng(seed)
    bases = 1 - _JITTER * rng.random((n, n_bases, spectra.stft.n_bins), np.float32)
    activations = 1 - _JITTER * rng.random((n, n_bases, spectra.n_frames), np.float32)
    return tiles.to_tiles(bases / n_bases, padding=1), activations


class Ilrma(SpectralAlgorithm[Parameters]):
    state: LowRankState
    align_before = (10, 20, 30)

    def _start(self, w: np.ndarray) -> LowRankState:
        p = self.parameters
        return LowRankState(w, *random_factors(self.spectra, self.problem.n_sources, p.bases, p.seed))

    def _iterate(self, adapt: bool) -> None:
        state, v = self.state, self.state.activations
        iterate = iteration(UPDATES[self.parameters.update])
        sums = self._run(iterate, len(v), state.bases, v, adapt, sums=(2, *v.shape))
        state.activations = multiplicative_update(v, sums)  # (7)

    def _align_permutations(self) -> bool:
        """With many sources, single bins are permuted too, so the last alignment is of every bin."""
        state, problem = self.state, self.problem
        if problem.n_sources <= _FEW_SOURCES or state.iteration != self.align_before[-1]:
            return super()._align_permutations()
        align_bins(self.spectra, state.w, problem.n_sources, problem.sample_rate)
        return True


METHOD = Method(
    Parameters,
    Ilrma,
    rule=RULE,
    reference="D. Kitamura, N. Ono, H. Sawada, H. Kameoka and H. Saruwatari, Determined blind source "
    "separation unifying independent vector analysis and nonnegative matrix factorization, "
    "IEEE/ACM TASLP 24(9), 2016",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
