"""FastMNMF2 (Sekiguchi, Bando, Nugraha, Yoshii and Kawahara, 2020).

One matrix per bin decorrelates the microphones. Every source may reach every one of its outputs, with a
gain common to all bins, so echo longer than the window is modelled and sources may outnumber microphones.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE, as_complex, as_real, mean, real_zeros, total, totals
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.spectral import low_rank
from bssworkbench.algorithms.spectral.base import CoupledParameters, SpectralAlgorithm
from bssworkbench.base.settings import setting
from bssworkbench.dsp import nmf
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import map_tiles, real_from_tiles, sum_tiles

_LOUDEST = 1.5  # the most power that an output may bring to a bin, relative to the loudest microphone's
_LEAK = 1e-2  # the gain with which a source starts in outputs other than its own


class Parameters(CoupledParameters):
    bases: int = low_rank.bases_setting(8)
    flat_start: int = setting(
        10,
        "Iterations for which the bases are held flat. The model is then that of IVA, which puts all "
        "frequencies in one order before the bases can fit a wrong one.",
        low=0,
        high=1_000,
        unit="iterations",
        advanced=True,
    )
    seed: int = low_rank.seed_setting()


@dataclass
class State(low_rank.LowRankState):
    gains: np.ndarray  # (sources, outputs of w)


class FastMnmf(SpectralAlgorithm[Parameters]):
    state: State
    mend_before = (10, 20, 30)

    def _start(self, w: np.ndarray) -> State:
        p, n_sources = self.parameters, self.problem.n_sources
        source, output = np.ogrid[:n_sources, : w.shape[1]]
        own = (source - output) % min(n_sources, w.shape[1]) == 0  # the paper's circular start
        gains = np.where(own, 1, _LEAK).astype(np.float32)
        # A source with no output to itself starts in all of them, not as a twin. Several lean different ways.
        surplus = gains[w.shape[1] :]
        surplus[:] = (1 + (len(surplus) - 1) * surplus) / w.shape[1]
        factors = low_rank.random_factors(self.spectra, n_sources, p.bases, p.seed)
        return State(w, *factors, gains)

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
        """Where the model gives a few frames a vast variance, outputs can be vast and cancel each other."""
        spectra, w = self.spectra, self.state.w
        n_bins, mixing = spectra.stft.n_bins, spectra.mixing(w)
        means = map_tiles(lambda run: _mean_powers(spectra.part(run), w[run]), spectra.x)
        outputs = real_from_tiles(np.concatenate(means), n_bins).T
        loudest = (real_from_tiles(spectra.spectrum, n_bins).T / spectra.power).max(axis=1, keepdims=True)
        excess = np.abs(mixing) ** 2 * (outputs / (_LOUDEST * loudest))[:, None]
        mixing *= (spectra.levels / spectra.gain)[:, None] / np.sqrt(np.maximum(excess, 1))
        return mixing.astype(np.complex64)

    def _sweep(self, adapt: bool) -> None:
        spectra, state = self.spectra, self.state
        flat = state.iteration < self.parameters.flat_start

        def sweep(run: slice) -> tuple[np.ndarray, float, float]:
            return _sweep(spectra.part(run), state.factors(run), state.gains, adapt, flat)

        state.absorb(*sum_tiles(sweep, spectra.x))
        if not flat:
            shares = map_tiles(
                lambda run: _gain_shares(spectra.part(run), state.factors(run), state.gains), spectra.x
            )
            state.gains = nmf.updated(state.gains, np.sum(shares, axis=0))


@kernel
def _sweep(
    part: tile_algebra.Part,
    factors: low_rank.Factors,
    gains: np.ndarray,
    adapt: bool,
    flat: bool,
) -> tuple[np.ndarray, float, float]:
    """Update each tile's W and bases, and gather what `LowRankState.absorb` needs."""
    x, noise, bin_weights = tile_algebra.unpack(part)
    w, bases, activations = low_rank.unpack(factors)
    n_sources, n_bases, n_frames = activations.shape
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    by_output, by_source = real_zeros((4, w.shape[1], n_frames)), real_zeros((2, n_sources, n_frames))
    powers, model, weights = by_output[0], by_output[1], by_output[3]
    up, down = by_source[0], by_source[1]
    sums = real_zeros((2, n_sources, n_bases, n_frames))
    log_det_change, misfit = 0.0, 0.0
    for tile in range(len(x)):
        bin_weight = bin_weights[tile]
        nmf.output_variances(bases[tile], activations, gains, up, model)
        if adapt:
            nmf.invert(model, weights)
            log_det_change += total(
                bin_weight * tile_algebra.update(x[tile], w[tile], noise[tile], weights, work)
            )
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        if not flat:
            nmf.source_gradient(powers, model, gains, by_output[2], weights, up, down)
            nmf.update_bases(bases[tile], activations, up, down)
            nmf.output_variances(bases[tile], activations, gains, up, model)
        nmf.source_gradient(powers, model, gains, by_output[2], weights, up, down)
        nmf.add_activation_shares(bases[tile], bin_weight, up, sums[0])
        nmf.add_activation_shares(bases[tile], bin_weight, down, sums[1])
        misfit += total(bin_weight * low_rank.misfit(powers, weights))
    return totals(sums), log_det_change, misfit


@kernel
def _gain_shares(
    part: tile_algebra.Part,
    factors: low_rank.Factors,
    gains: np.ndarray,
) -> np.ndarray:
    """The gains' shares of the gradient's two parts: (2, sources, outputs)."""
    x, noise, bin_weights = tile_algebra.unpack(part)
    w, bases, activations = low_rank.unpack(factors)
    (n_sources, n_outputs), n_frames = gains.shape, x.shape[2]
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    by_output, variances = real_zeros((2, n_outputs, n_frames)), real_zeros((n_sources, n_frames))
    up, down = by_output[0], by_output[1]
    sums = real_zeros((2, n_sources, n_outputs))
    for tile in range(len(x)):
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], up, work)
        nmf.output_variances(bases[tile], activations, gains, variances, down)
        nmf.gradient(up, down, up, down)
        for m in range(n_outputs):
            for a in range(0, n_sources, 2):
                b = min(a + 1, n_sources - 1)
                parts = nmf.correlate(variances[a], variances[b], up[m], down[m])
                for i in range(2 if a == b else 4):
                    sums[i % 2, a + i // 2, m] += bin_weights[tile] * parts[i]
    return totals(sums)


@kernel
def _mean_powers(part: tile_algebra.Part, demixers: np.ndarray) -> np.ndarray:
    (x, noise, _), w = tile_algebra.unpack(part), as_complex(demixers)
    work, powers = tile_algebra.workspace(w.shape[1], w.shape[2]), real_zeros((w.shape[1], x.shape[2]))
    result = np.empty((len(w), w.shape[1], VECTOR_SIZE), np.float32)
    means = as_real(result)
    for tile in range(len(x)):
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        for k in range(len(powers)):
            means[tile, k] = mean(powers[k])
    return result


METHOD = Method(
    Parameters,
    FastMnmf,
    rule="λ<sub>n</sub> = Σ<sub>b</sub> B<sub>nb</sub>(f) H<sub>nb</sub>(t)<br>"
    "σ<sub>k</sub> = Σ<sub>n</sub> g<sub>nk</sub> λ<sub>n</sub><br>"
    "Fit B, H and g to |y<sub>k</sub>|<sup>2</sup><br>"
    "V<sub>k</sub>(f) = ⟨x x<sup>H</sup> / σ<sub>k</sub>⟩<br>" + tile_algebra.RULE,
    reference="K. Sekiguchi, Y. Bando, A. A. Nugraha, K. Yoshii and T. Kawahara, Fast multichannel "
    "nonnegative matrix factorization with directivity-aware jointly-diagonalizable spatial covariance "
    "matrices for blind source separation, IEEE/ACM TASLP 28, 2020",
    mixture="convolutive",
    online=False,
    shape="any",
)
