"""FastMNMF2 (Sekiguchi, Bando, Nugraha, Yoshii and Kawahara, 2020).

In each frequency bin f, one matrix Q diagonalises the spatial covariances of all sources. Source n reaches
output m of Q x with a gain g_nm that all bins share, so echo longer than the window is modelled and sources
may outnumber microphones. Its variance λ is low-rank, as in ILRMA, with bases w and activations h.

Numbers in comments are those of the equations in `RULE`. A compiled function is written for one bin, which
it is given as `tile`, and Q is `tile.w`; `over_tiles` runs it on all bins. x2 is x̃, y is ỹ, lam is λ,
and ga and gb are Σ_m g a and Σ_m g b. In the class, Q is `state.w`. Sums over f count each bin by its
`bin_weight`, which is the same for all but those with no signal. The paper's rescaling of Q, g and w after
each iteration is left out, since it changes no output.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.simd import VectorArray, as_complex, as_real, real_empty, subroutine
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.tile_loop import Tile, over_tiles
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.spectral import ilrma
from bssworkbench.algorithms.spectral.auxiva import iterative_projection
from bssworkbench.algorithms.spectral.base import SpectralAlgorithm
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import real_from_tiles

RULE = r"""
In bin $f$ and frame $t$, with $\tilde{x}_m = |q_m^H x|^2$:
(1) Source variance: $\lambda_n = \sum_k w_{nkf} h_{nkt}$
(2) Output variance: $\tilde{y}_m = \sum_n g_{nm} \lambda_n$
(3) $V_m = \mathrm{mean}_t (x x^H / \tilde{y}_m)$
(4) $q_m \leftarrow (Q V_m)^{-1} e_m$
(5) $q_m \leftarrow q_m / \sqrt{q_m^H V_m q_m}$
(6) $a_m = \tilde{x}_m / \tilde{y}_m^2$ and $b_m = 1 / \tilde{y}_m$
(7) $w \leftarrow w \sqrt{\sum_{tm} h g a / \sum_{tm} h g b}$
(8) $h \leftarrow h \sqrt{\sum_{fm} w g a / \sum_{fm} w g b}$
(9) $g \leftarrow g \sqrt{\sum_{ft} \lambda a / \sum_{ft} \lambda b}$
(10) Wiener filter: $Q^{-1} \mathrm{diag}(g_n \lambda_n / \tilde{y}) Q x$
"""

_LOUDEST = 1.5  # the most power that an output may bring to a bin, relative to the loudest microphone's
_LEAK = 1e-2  # the gain with which a source starts in outputs other than its own


@over_tiles
def iterate(
    tile: Tile, sums: VectorArray, bases: np.ndarray, h: np.ndarray, g: np.ndarray, adapt: bool, flat: bool
) -> None:
    """Update Q if `adapt`, then the bases unless `flat`, and add this bin's terms to the sums in (8)."""
    w, y, a = as_real(bases)[tile.number], tile.scratch[0][: len(tile.w)], tile.scratch[1][: len(tile.w)]
    b, ga, gb = tile.phi, tile.scratch[2][: len(g)], tile.scratch[3][: len(g)]
    lam = ga  # λ is needed only to find ỹ, so it shares this memory
    variances(w, h, g, lam, y)  # (1) and (2)
    if adapt:
        phi = algebra.reciprocal(y, tile.phi)  # (3): V_m = mean_t(phi[m] x xᴴ), with phi = 1 / ỹ
        iterative_projection(tile, phi)  # AuxIVA's: (4) q_m = (Q V_m)⁻¹ e_m, (5) q_m /= sqrt(q_mᴴ V_m q_m)
    x2 = algebra.output_powers(tile, tile.powers)
    if not flat:
        gradient_parts(x2, y, g, a, b, ga, gb)  # (6)
        ilrma.update_bases(w, h, ga, gb)  # (7): w *= sqrt(Σ_t h ga / Σ_t h gb)
        variances(w, h, g, lam, y)  # (1) and (2) with the new bases
    gradient_parts(x2, y, g, a, b, ga, gb)  # (6)
    ilrma.add_activation_terms(w, ga, gb, tile.bin_weight, sums)  # for (8): Σ_f w ga and Σ_f w gb
    tile.contrast[0] += tile.bin_weight * ilrma.contrast(x2, b)


@subroutine
def variances(w: VectorArray, h: np.ndarray, g: np.ndarray, lam: VectorArray, y: VectorArray) -> None:
    ilrma.variances(w, h, lam)  # (1): lam[n, t] = Σ_k w[n, k] h[n, k, t]
    algebra.matmul(g.T, lam, y)  # (2): y[m, t] = Σ_n g[n, m] lam[n, t]


@subroutine
def gradient_parts(
    x2: VectorArray,
    y: VectorArray,
    g: np.ndarray,
    a: VectorArray,
    b: VectorArray,
    ga: VectorArray,
    gb: VectorArray,
) -> None:
    """Fill in a and b, (outputs, frames), and their sums over m in (7) and (8), (sources, frames)."""
    ilrma.gradient_parts(x2, y, a, b)  # (6): a = x2 / y², b = 1 / y
    algebra.matmul(g, a, ga)
    algebra.matmul(g, b, gb)


@over_tiles
def gain_sums(tile: Tile, sums: VectorArray, bases: np.ndarray, h: np.ndarray, g: np.ndarray) -> None:
    """Add this bin's terms to the two sums in (9)."""
    lam, a, b = tile.scratch[0][: len(g)], algebra.output_powers(tile, tile.powers), tile.phi
    variances(as_real(bases)[tile.number], h, g, lam, b)  # (1) and (2): a holds x̃, and b now holds ỹ
    ilrma.gradient_parts(a, b, a, b)  # (6), in place
    for m in range(len(a)):
        sum_a, sum_b = algebra.row_products(lam, a[m], b[m])
        for n in range(len(lam)):
            sums[0, n, m] += tile.bin_weight * sum_a[n]  # the numerator of (9)
            sums[1, n, m] += tile.bin_weight * sum_b[n]  # its denominator


@kernel
def wiener_filter(outputs: np.ndarray, bases: np.ndarray, h: np.ndarray, g: np.ndarray) -> np.ndarray:
    """(10): the source images at one microphone, as tiles of (sources, frames, bins).

    `outputs` is tiles of z_m = (Q⁻¹)_im (Q x)_m, where i is that microphone and Q⁻¹ is `_bounded_mixing`.
    `LowRankDemixer` forms them, and calls this.
    """
    z, w = as_complex(outputs), as_real(bases)
    n_tiles, n_outputs, n_frames = z.shape
    result = np.empty((n_tiles, len(g), *outputs.shape[2:]), np.float32)
    sources, lam, y = as_complex(result), real_empty((len(g), n_frames)), real_empty((n_outputs, n_frames))
    for tile in range(n_tiles):
        variances(w[tile], h, g, lam, y)
        b = algebra.reciprocal(y, y)
        for n in range(len(g)):
            for t in range(n_frames):
                value = 0.0
                for m in range(n_outputs):
                    value += z[tile, m, t] * (g[n, m] * lam[n, t] * b[m, t])  # (10)
                sources[tile, n, t] = value
    return result


@kernel
def activation_sums(
    powers: np.ndarray, bin_weights: np.ndarray, bases: np.ndarray, h: np.ndarray, g: np.ndarray
) -> np.ndarray:
    """The two sums in (8) for tiles of x̃, with which a finished demixer fits h to any recording."""
    x2, weights, w = as_real(powers), as_real(bin_weights), as_real(bases)
    (a, y), (ga, gb) = real_empty((2, *x2.shape[1:])), real_empty((2, len(g), x2.shape[2]))
    sums = simd.real_zeros((2, *h.shape))
    for tile in range(len(x2)):
        variances(w[tile], h, g, ga, y)
        gradient_parts(x2[tile], y, g, a, y, ga, gb)
        ilrma.add_activation_terms(w[tile], ga, gb, weights[tile], sums)
    return simd.totals(sums)


class Parameters(ilrma.Parameters):
    bases: int = ilrma.bases_setting(8)
    flat_start: int = setting(
        10,
        "Iterations for which the bases are held flat. The model is then that of IVA, which puts all "
        "frequencies in one order before the bases can fit a wrong one.",
        low=0,
        high=1_000,
        unit="iterations",
        advanced=True,
    )


@dataclass
class State(ilrma.LowRankState):
    gains: np.ndarray  # (sources, outputs of w)


class FastMnmf(SpectralAlgorithm[Parameters]):
    state: State
    align_before = (10, 20, 30)

    def _start(self, w: np.ndarray) -> State:
        p, n_sources = self.parameters, self.problem.n_sources
        source, output = np.ogrid[:n_sources, : w.shape[1]]
        own = (source - output) % min(n_sources, w.shape[1]) == 0  # the paper's circular start
        gains = np.where(own, 1, _LEAK).astype(np.float32)
        # Sources beyond the outputs start spread over all of them, each weighted towards a different one.
        surplus = gains[w.shape[1] :]
        surplus[:] = (1 + (len(surplus) - 1) * surplus) / w.shape[1]
        factors = ilrma.random_factors(self.spectra, n_sources, p.bases, p.seed)
        return State(w, *factors, gains)

    def _iterate(self, adapt: bool) -> None:
        state = self.state
        w, h, g = state.bases, state.activations, state.gains
        flat, n_rows = state.iteration < self.parameters.flat_start, max(g.shape)
        sums = self._run(iterate, n_rows, w, h, g, adapt, flat, sums=(2, *h.shape))
        state.activations = h = ilrma.multiplicative_update(h, sums)  # (8): h *= sqrt(sums[0] / sums[1])
        if not flat:
            sums = gain_sums(self.spectra, state.w, n_rows, w, h, g, sums=(2, *g.shape)).sums
            state.gains = ilrma.multiplicative_update(g, sums)  # (9): g *= sqrt(sums[0] / sums[1])

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> LowRankDemixer:
        spectra, state = self.spectra, self.state
        n_bins = spectra.stft.n_bins
        return LowRankDemixer(
            matrices=spectra.matrices(state.w).astype(np.complex64),
            mixing=self._bounded_mixing(),
            gains=state.gains.copy(),
            bases=real_from_tiles(state.bases, n_bins) * state.activations.mean(axis=2, keepdims=True),
            votes=real_from_tiles(spectra.bin_weights, n_bins),
            fft_size=spectra.stft.fft_size,
            hop=spectra.stft.hop,
        )

    def _bounded_mixing(self) -> np.ndarray:
        """Q⁻¹ as (bins, microphones, outputs), scaled down where an output would exceed `_LOUDEST`.

        Where the model gives a few frames a very large variance, outputs can be very large and cancel each
        other in the sum. The Wiener filter would undo that cancellation.
        """
        spectra, w = self.spectra, self.state.w
        n_bins, mixing = spectra.stft.n_bins, spectra.mixing(w)
        outputs = spectra.covariances(w).diagonal(0, 1, 2).real
        loudest = (real_from_tiles(spectra.spectrum, n_bins).T / spectra.power).max(axis=1, keepdims=True)
        excess = np.abs(mixing) ** 2 * (outputs / (_LOUDEST * loudest))[:, None]
        mixing *= (spectra.levels / spectra.gain)[:, None] / np.sqrt(np.maximum(excess, 1))
        return mixing.astype(np.complex64)


METHOD = Method(
    Parameters,
    FastMnmf,
    rule=RULE,
    reference="K. Sekiguchi, Y. Bando, A. A. Nugraha, K. Yoshii and T. Kawahara, Fast multichannel "
    "nonnegative matrix factorization with directivity-aware jointly-diagonalizable spatial covariance "
    "matrices for blind source separation, IEEE/ACM TASLP 28, 2020",
    mixture="convolutive",
    online=False,
    shape="any",
)
