"""Independent vector analysis by auxiliary functions (Ono, 2011 and 2012).

All bins of a source share one loudness r(t), which ties them together, so no permutation arises.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench._jit.simd import as_complex, as_real, real_zeros, total, totals
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.spectral.base import CoupledParameters, SpectralAlgorithm, State
from bssworkbench.base.settings import setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.tiles import map_tiles, sum_tiles


class Parameters(CoupledParameters):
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
        return IvaState(w, np.ones((self.problem.n_sources, self.spectra.n_frames), np.float32))

    def _sweep(self, adapt: bool) -> None:
        spectra, state = self.spectra, self.state
        variances = np.sqrt(state.power) if self.parameters.model == "laplace" else state.power
        state.power, log_det_change = sum_tiles(
            lambda run: _sweep(spectra.part(run), state.w[run], variances, adapt), spectra.x
        )
        state.log_det += log_det_change

    def tracks(self) -> dict[str, float]:
        power = self.state.power
        contrast = 2 * np.sqrt(power) if self.parameters.model == "laplace" else np.log(power)
        return {"cost": float(contrast.sum(dtype=float)) / power.shape[1] - self.state.log_det}


@kernel
def _sweep(
    part: tile_algebra.Part,
    demixers: np.ndarray,
    variances: np.ndarray,
    adapt: bool,
) -> tuple[np.ndarray, float]:
    """Update each tile and, while it is in cache, add its share of the next r² and of log |det W|²."""
    (x, noise, bin_weights), w = tile_algebra.unpack(part), as_complex(demixers)
    n_sources, n_frames = variances.shape
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    weights = tile_algebra.unit_weights(n_sources, w.shape[1], n_frames)
    powers, sums = real_zeros(variances.shape), real_zeros(variances.shape)
    for k in range(n_sources):
        for t in range(n_frames):
            weights[k, t] = 1 / variances[k, t]
    log_det_change = 0.0
    for tile in range(len(x)):
        bin_weight = bin_weights[tile]
        if adapt:
            log_det_change += total(
                bin_weight * tile_algebra.update(x[tile], w[tile], noise[tile], weights, work)
            )
        tile_algebra.output_powers(x[tile], w[tile], noise[tile], powers, work)
        for k in range(n_sources):
            for t in range(n_frames):
                sums[k, t] += bin_weight * powers[k, t]
    return totals(sums), log_det_change


def update_demixing(spectra: MixtureSpectra, w: np.ndarray, variances: np.ndarray) -> None:
    """Iterative projection on `w`, given tiles of (sources, frames, bins) variances > 0."""
    map_tiles(lambda run: _update(spectra.x[run], w[run], spectra.noise[run], variances[run]), spectra.x)


@kernel
def _update(spectra: np.ndarray, demixers: np.ndarray, floors: np.ndarray, model: np.ndarray) -> None:
    x, w, noise, variances = as_complex(spectra), as_complex(demixers), as_real(floors), as_real(model)
    _, n_sources, n_frames = variances.shape
    work = tile_algebra.workspace(w.shape[1], w.shape[2])
    weights = tile_algebra.unit_weights(n_sources, w.shape[1], n_frames)
    for tile in range(len(x)):
        for k in range(n_sources):
            for t in range(n_frames):
                weights[k, t] = 1 / variances[tile, k, t]
        tile_algebra.update(x[tile], w[tile], noise[tile], weights, work)


METHOD = Method(
    Parameters,
    AuxIva,
    rule="r<sub>k</sub><sup>2</sup> = mean<sub>f</sub> |y<sub>k</sub>|<sup>2</sup><br>"
    "φ = 1/r (Laplace) or 1/r<sup>2</sup> (Gauss)<br>"
    "V<sub>k</sub>(f) = ⟨φ(r<sub>k</sub>) x x<sup>H</sup>⟩<br>" + tile_algebra.RULE,
    reference="N. Ono, Stable and fast update rules for independent vector analysis based on auxiliary "
    "function technique, WASPAA 2011",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
