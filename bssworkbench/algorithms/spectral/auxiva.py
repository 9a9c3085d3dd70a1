"""Independent vector analysis by auxiliary functions (Ono, 2011 and 2012).

All bins of a source share one loudness r(t), which ties them together, so no permutation arises.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench.algorithms.base import Method, Problem, iterations_setting
from bssworkbench.algorithms.spectral import spatial
from bssworkbench.algorithms.spectral.batch import SpectralAlgorithm
from bssworkbench.algorithms.spectral.framing import Framing
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.lanes import as_complex, as_real, real_zeros, total, totals
from bssworkbench.dsp.tiles import map_tiles

_EXPONENTS = {"laplace": 0.5, "gauss": 1.0}  # a frame's weight is 1 / (r²) to this power


class Parameters(Framing):
    iterations: int = iterations_setting(50)
    model: Literal["laplace", "gauss"] = setting(
        "gauss",
        "The density assumed for a source's spectrum: Laplace, or a Gaussian whose variance changes with "
        "time. The Gaussian usually separates further.",
        label="Source model",
        live=True,
    )


@dataclass
class State:
    w: np.ndarray  # see Observation
    power: np.ndarray  # (sources, frames): r², each output's mean power over frequency
    log_det: float = 0.0  # the mean over frequency of log |det W|², counted from the start


class AuxIva(SpectralAlgorithm[Parameters]):
    state: State

    def __init__(
        self,
        parameters: Parameters,
        problem: Problem,
        observation: Observation | None = None,
        w: np.ndarray | None = None,
    ) -> None:
        super().__init__(parameters, problem, observation)
        w = self.observation.initial(problem.n_sources) if w is None else w
        self.state = State(w, np.ones((problem.n_sources, self.observation.n_frames), np.float32))
        self._sweep(self.state.power, adapt=False)

    def step(self) -> None:
        self._sweep(self.state.power ** _EXPONENTS[self.parameters.model], adapt=True)

    def tracks(self) -> dict[str, float]:
        power = self.state.power.astype(float)
        contrast = 2 * np.sqrt(power) if self.parameters.model == "laplace" else np.log(power)
        return {"cost": float(contrast.mean(axis=1).sum() - self.state.log_det)}

    def _sweep(self, variances: np.ndarray, adapt: bool) -> None:
        seen, state = self.observation, self.state
        sweeps = map_tiles(lambda run: _sweep(*seen.part(run), state.w[run], variances, adapt), seen.x)
        state.power, rise = map(sum, zip(*sweeps, strict=True))
        state.log_det += rise


@kernel
def _sweep(
    spectra: np.ndarray,
    floors: np.ndarray,
    shares: np.ndarray,
    demixers: np.ndarray,
    variances: np.ndarray,
    adapt: bool,
) -> tuple[np.ndarray, float]:
    """Update each tile and, while it is in cache, add its share of the next r² and of log |det W|²."""
    x, w, noise, votes = as_complex(spectra), as_complex(demixers), as_real(floors), as_real(shares)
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
    rule="V<sub>k</sub>(f) = ⟨φ(r<sub>k</sub>) x x<sup>H</sup>⟩, "
    "r<sub>k</sub><sup>2</sup> = mean<sub>f</sub> |y<sub>k</sub>|<sup>2</sup>, "
    "φ = 1/r (Laplace) or 1/r<sup>2</sup> (Gauss)<br>" + spatial.RULE,
    reference="N. Ono, Stable and fast update rules for independent vector analysis based on auxiliary "
    "function technique, WASPAA 2011",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
