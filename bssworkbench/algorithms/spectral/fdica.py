"""Frequency-domain ICA: each bin is separated alone (Smaragdis, 1998), so each finds its own order.

The update is Ono and Miyabe's (2010) auxiliary-function ICA with a Laplace density.
"""

import numpy as np

from bssworkbench._jit.simd import as_complex, real_zeros, sqrt, total
from bssworkbench.algorithms.base import Method, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.spectral import spatial
from bssworkbench.algorithms.spectral.batch import SpectralAlgorithm, State
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import sum_tiles


class Parameters(Framing):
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
        seen, w, n_sources = self.observation, self.state.w, self.problem.n_sources
        if self.parameters.align:
            w = seen.aligned(w, n_sources, self.problem.sample_rate)
        return seen.demixer(w, n_sources)

    def _sweep(self, adapt: bool) -> None:
        seen, state, n_sources = self.observation, self.state, self.problem.n_sources
        state.misfit, rise = sum_tiles(
            lambda run: _sweep(seen.part(run), state.w[run], n_sources, adapt), seen.x
        )
        state.log_det += rise


@kernel
def _sweep(
    part: spatial.Part,
    demixers: np.ndarray,
    n_sources: int,
    adapt: bool,
) -> tuple[float, float]:
    """Update each tile, and add its share of the contrast and of the rise in log |det W|²."""
    (x, noise, votes), w = spatial.unpack(part), as_complex(demixers)
    n_frames = x.shape[2]
    work = spatial.workspace(w.shape[1], w.shape[2])
    weights, powers = spatial.unit_weights(n_sources, w.shape[1], n_frames), real_zeros((n_sources, n_frames))
    contrast, rise = 0.0, 0.0
    for tile in range(len(x)):
        if adapt:
            spatial.output_powers(x[tile], w[tile], noise[tile], powers, work)
            for k in range(n_sources):
                for t in range(n_frames):
                    weights[k, t] = 1 / sqrt(powers[k, t])
            rise += total(votes[tile] * spatial.update(x[tile], w[tile], noise[tile], weights, work))
        spatial.output_powers(x[tile], w[tile], noise[tile], powers, work)
        magnitudes = 0.0
        for k in range(n_sources):
            for t in range(n_frames):
                magnitudes += sqrt(powers[k, t])
        contrast += 2 * total(votes[tile] * magnitudes) / n_frames
    return contrast, rise


METHOD = Method(
    Parameters,
    Fdica,
    rule="V<sub>k</sub>(f) = ⟨x x<sup>H</sup> / |y<sub>k</sub>(f, t)|⟩<br>"
    + spatial.RULE
    + "<br>Then each bin's outputs are ordered so that their shares of the power rise and fall together.",
    reference="P. Smaragdis, Blind separation of convolved mixtures in the frequency domain, "
    "Neurocomputing 22, 1998; alignment after H. Sawada, S. Araki and S. Makino, ISCAS 2007",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
