"""Independent vector analysis by auxiliary functions (Ono, 2011 and 2012).

All bins of a source share one loudness r(t), which ties them together, so no permutation arises.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench._jit.simd import as_complex, real_zeros, total, totals
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.spectral import spatial
from bssworkbench.algorithms.spectral.batch import Coupled, SpectralAlgorithm, State
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import sum_tiles


class Parameters(Coupled):
    model: Literal["laplace", "gauss"] = setting(
        "gauss",
        "The density assumed for a source's spectrum: Laplace, or a Gaussian whose variance changes with "
        "time. The Gaussian usually separates further.",
        label="Source model",
        live=True,
    )


@dataclass
class IvaState(State):
    power: np.ndarray  # (sources, frames): r², each output's mean power over frequency


class AuxIva(SpectralAlgorithm[Parameters]):
    state: IvaState
    mend_before = (20,)

    def _start(self, w: np.ndarray) -> IvaState:
        return IvaState(w, np.ones((self.problem.n_sources, self.observation.n_frames), np.float32))

    def _sweep(self, adapt: bool) -> None:
        seen, state = self.observation, self.state
        variances = np.sqrt(state.power) if self.parameters.model == "laplace" else state.power
        state.power, rise = sum_tiles(
            lambda run: _sweep(seen.part(run), state.w[run], variances, adapt), seen.x
        )
        state.log_det += rise

    def tracks(self) -> dict[str, float]:
        power = self.state.power
        contrast = 2 * np.sqrt(power) if self.parameters.model == "laplace" else np.log(power)
        return {"cost": float(contrast.sum(dtype=float)) / power.shape[1] - self.state.log_det}


@kernel
def _sweep(
    part: spatial.Part,
    demixers: np.ndarray,
    variances: np.ndarray,
    adapt: bool,
) -> tuple[np.ndarray, float]:
    """Update each tile and, while it is in cache, add its share of the next r² and of log |det W|²."""
    (x, noise, votes), w = spatial.unpack(part), as_complex(demixers)
    n_sources, n_frames = variances.shape
    work = spatial.workspace(w.shape[1], w.shape[2])
    weights = spatial.unit_weights(n_sources, w.shape[1], n_frames)
    powers, sums = real_zeros(variances.shape), real_zeros(variances.shape)
    for k in range(n_sources):
        for t in range(n_frames):
            weights[k, t] = 1 / variances[k, t]
    rise = 0.0
    for tile in range(len(x)):
        vote = votes[tile]
        if adapt:
            rise += total(vote * spatial.update(x[tile], w[tile], noise[tile], weights, work))
        spatial.output_powers(x[tile], w[tile], noise[tile], powers, work)
        for k in range(n_sources):
            for t in range(n_frames):
                sums[k, t] += vote * powers[k, t]
    return totals(sums), rise


METHOD = Method(
    Parameters,
    AuxIva,
    rule="r<sub>k</sub><sup>2</sup> = mean<sub>f</sub> |y<sub>k</sub>|<sup>2</sup><br>"
    "φ = 1/r (Laplace) or 1/r<sup>2</sup> (Gauss)<br>"
    "V<sub>k</sub>(f) = ⟨φ(r<sub>k</sub>) x x<sup>H</sup>⟩<br>" + spatial.RULE,
    reference="N. Ono, Stable and fast update rules for independent vector analysis based on auxiliary "
    "function technique, WASPAA 2011",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
