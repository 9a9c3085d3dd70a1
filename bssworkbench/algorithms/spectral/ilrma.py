"""Independent low-rank matrix analysis (Kitamura, Ono, Sawada, Kameoka and Saruwatari, 2016).

Each source's spectrogram is a sum of a few spectral shapes, each with its own loudness in time.
"""

import numpy as np

from bssworkbench._jit.simd import real_zeros, total, totals
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral import low_rank
from bssworkbench.algorithms.spectral.base import CoupledParameters, SpectralAlgorithm
from bssworkbench.dsp import nmf
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import sum_tiles

_FEW_SOURCES = 4


class Parameters(CoupledParameters):
    bases: int = low_rank.bases_setting(2)
    seed: int = low_rank.seed_setting()


class Ilrma(SpectralAlgorithm[Parameters]):
    state: low_rank.LowRankState
    mend_before = (10, 20, 30)

    def _start(self, w: np.ndarray) -> low_rank.LowRankState:
        p = self.parameters
        return low_rank.LowRankState(
            w, *low_rank.random_factors(self.spectra, self.problem.n_sources, p.bases, p.seed)
        )

    def _mend(self) -> bool:
        """Among many sources single bins go astray too, so the last look orders every bin."""
        state, problem = self.state, self.problem
        if problem.n_sources <= _FEW_SOURCES or state.iteration != self.mend_before[-1]:
            return super()._mend()
        align_bins(self.spectra, state.w, problem.n_sources, problem.sample_rate)
        return True

    def _sweep(self, adapt: bool) -> None:
        spectra, state = self.spectra, self.state
        state.absorb(*sum_tiles(lambda run: _sweep(spectra.part(run), state.factors(run), adapt), spectra.x))


@kernel
def _sweep(
    part: tile_algebra.Part, factors: low_rank.Factors, adapt: bool
) -> tuple[np.ndarray, float, float]:
    """Update each tile's W and bases, and gather what `LowRankState.absorb` needs."""
    x, noise, bin_weights = tile_algebra.unpack(part)
    w, bases, activations = low_rank.unpack(factors)
    n_sources, n_bases, n_frames = activations.shape
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    weights = tile_algebra.unit_weights(n_sources, w.shape[1], n_frames)
    rows = real_zeros((3, n_sources, n_frames))
    powers, model, up, down = rows[0], rows[1], rows[2], weights[:n_sources]
    sums = real_zeros((2, n_sources, n_bases, n_frames))
    log_det_change, misfit = 0.0, 0.0
    for tile in range(len(x)):
        bin_weight = bin_weights[tile]
        nmf.variances(bases[tile], activations, model)
        if adapt:
            nmf.invert(model, down)
            log_det_change += total(
                bin_weight * tile_algebra.update(x[tile], w[tile], noise[tile], weights, work)
            )
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        nmf.gradient(powers, model, up, down)
        nmf.update_bases(bases[tile], activations, up, down)
        nmf.variances(bases[tile], activations, model)
        nmf.gradient(powers, model, up, down)
        nmf.add_activation_shares(bases[tile], bin_weight, up, sums[0])
        nmf.add_activation_shares(bases[tile], bin_weight, down, sums[1])
        misfit += total(bin_weight * low_rank.misfit(powers, down))
    return totals(sums), log_det_change, misfit


METHOD = Method(
    Parameters,
    Ilrma,
    rule="λ<sub>k</sub> = Σ<sub>b</sub> B<sub>kb</sub>(f) H<sub>kb</sub>(t)<br>"
    "Fit B and H to |y<sub>k</sub>|<sup>2</sup><br>"
    "V<sub>k</sub>(f) = ⟨x x<sup>H</sup> / λ<sub>k</sub>⟩<br>" + tile_algebra.RULE,
    reference="D. Kitamura, N. Ono, H. Sawada, H. Kameoka and H. Saruwatari, Determined blind source "
    "separation unifying independent vector analysis and nonnegative matrix factorization, "
    "IEEE/ACM TASLP 24(9), 2016",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
