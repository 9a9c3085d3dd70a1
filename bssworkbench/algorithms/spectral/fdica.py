"""Frequency-domain ICA: each bin is separated alone (Smaragdis, 1998), so each finds its own order.

The update is Ono and Miyabe's (2010) auxiliary-function ICA with a Laplace density. Numbers in comments are
those of the equations in `RULE`.
"""

import numpy as np

from bssworkbench._jit.simd import VectorArray, sqrt
from bssworkbench.algorithms._kernels.tile_algebra import output_powers
from bssworkbench.algorithms._kernels.tile_loop import Tile, over_tiles
from bssworkbench.algorithms.base import Method, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral.auxiva import iterative_projection
from bssworkbench.algorithms.spectral.base import SpectralAlgorithm, State, StftParameters
from bssworkbench.base.settings import setting

RULE = r"""
In each bin alone:
(1) $V_k = E[x x^H / |y_k|]$
(2) $w_k \leftarrow (W V_k)^{-1} e_k$
(3) $w_k \leftarrow w_k / \sqrt{w_k^H V_k w_k}$
Then permutation alignment puts every bin's outputs in the same order.
"""


@over_tiles
def iterate(tile: Tile, _: VectorArray, adapt: bool) -> None:
    """Update W if `adapt`, then add up the contrast, Σ_k E[2 |y_k|]."""
    if adapt:
        y2 = output_powers(tile, tile.powers)
        for k in range(len(y2)):
            for t in range(y2.shape[1]):
                tile.phi[k, t] = 1 / sqrt(y2[k, t])  # the weight in (1)
        iterative_projection(tile, tile.phi)  # (1) to (3)
    y2, magnitudes = output_powers(tile, tile.powers), 0.0
    for k in range(len(y2)):
        for t in range(y2.shape[1]):
            magnitudes += sqrt(y2[k, t])
    tile.contrast[0] += tile.bin_weight * 2 * magnitudes / y2.shape[1]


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

    def _iterate(self, adapt: bool) -> None:
        self._run(iterate, self.problem.n_sources, adapt)


METHOD = Method(
    Parameters,
    Fdica,
    rule=RULE,
    reference="P. Smaragdis, Blind separation of convolved mixtures in the frequency domain, "
    "Neurocomputing 22, 1998; alignment after H. Sawada, S. Araki and S. Makino, ISCAS 2007",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
