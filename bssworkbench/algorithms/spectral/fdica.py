"""Frequency-domain ICA: each bin is separated alone (Smaragdis, 1998), so each finds its own order.

The update is Ono and Miyabe's (2010) auxiliary-function ICA with a Laplace density.
"""

import numpy as np

from bssworkbench._jit.simd import as_complex, real_zeros, sqrt, total
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms.base import Method, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral.base import SpectralAlgorithm, State, StftParameters
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import sum_tiles


class Parameters(StftParameters):
    iterations: int = iterations_setting(30)
    align: bool = setting(
        True,
        "Put every bin's outputs in the same order. Without this each bin is separated, yet each output is "
        "one source at some frequencies and another at others.",
        label="Align permutations",
        live=True,
    )


class Fdica(SpectralAlgorithm[Parameters]):
    """Its own W is never aligned, so that alignment can be switched off again."""

    def _start(self, w: np.ndarray) -> State:
        return State(w)

    def demixer(self) -> Demixer:
        spectra, w, n_sources = self.spectra, self.state.w, self.problem.n_sources
        if self.parameters.align:
            w = w.copy()
            align_bins(spectra, w, n_sources, self.problem.sample_rate)
        return spectra.demixer(w, n_sources)

    def _sweep(self, adapt: bool) -> None:
        spectra, state, n_sources = self.spectra, self.state, self.problem.n_sources
        state.misfit, log_det_change = sum_tiles(
            lambda run: _sweep(spectra.part(run), state.w[run], n_sources, adapt), spectra.x
        )
        state.log_det += log_det_change


@kernel
def _sweep(
    part: tile_algebra.Part,
    demixers: np.ndarray,
    n_sources: int,
    adapt: bool,
) -> tuple[float, float]:
    """Update each tile, and add its share of the contrast and of the rise in log |det W|²."""
    (x, noise, bin_weights), w = tile_algebra.unpack(part), as_complex(demixers)
    n_frames = x.shape[2]
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    weights, powers = (
        tile_algebra.unit_weights(n_sources, w.shape[1], n_frames),
        real_zeros((n_sources, n_frames)),
    )
    contrast, log_det_change = 0.0, 0.0
    for tile in range(len(x)):
        if adapt:
            tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
            for k in range(n_sources):
                for t in range(n_frames):
                    weights[k, t] = 1 / sqrt(powers[k, t])
            log_det_change += total(
                bin_weights[tile] * tile_algebra.update(x[tile], w[tile], noise[tile], weights, work)
            )
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        magnitudes = 0.0
        for k in range(n_sources):
            for t in range(n_frames):
                magnitudes += sqrt(powers[k, t])
        contrast += 2 * total(bin_weights[tile] * magnitudes) / n_frames
    return contrast, log_det_change


METHOD = Method(
    Parameters,
    Fdica,
    rule="V<sub>k</sub>(f) = ⟨x x<sup>H</sup> / |y<sub>k</sub>(f, t)|⟩<br>"
    + tile_algebra.RULE
    + "<br>Then each bin's outputs are ordered so that their shares of the power rise and fall together.",
    reference="P. Smaragdis, Blind separation of convolved mixtures in the frequency domain, "
    "Neurocomputing 22, 1998; alignment after H. Sawada, S. Araki and S. Makino, ISCAS 2007",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
