"""Independent vector analysis by auxiliary functions (Ono, 2011 and 2012).

In frequency bin f and frame t the outputs are y = W x, and row k of the demixing matrix W is w_kᴴ. All bins
of a source share one magnitude r_k(t), which ties them together, so no permutation arises. Here r² is
the mean of |y|² over the bins; Ono takes the sum, which changes only the scale of W.

Numbers in comments are those of the equations in `RULE`. A compiled function is written for one bin, which
it is given as `tile`; `over_tiles` runs it on all of them. The bins' `bin_weight`s are equal and sum to 1,
which makes a sum over them a mean; bins with no signal have 0.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import numpy as np

from bssworkbench._jit.simd import VectorArray, as_real, log, sqrt, subroutine
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms._kernels.tile_loop import Tile, Totals, over_tiles
from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.spectral.base import CoupledParameters, SpectralAlgorithm, State
from bssworkbench.base.settings import setting

RULE = r"""
(1) Source model: $r_k^2 = \mathrm{mean}_f |y_k|^2$
(2) $\varphi(r) = 1/r$ (Laplace) or $1/r^2$ (Gauss)
(3) Weighted covariance: $V_k = E[\varphi(r_k) x x^H]$
(4) Iterative projection: $w_k \leftarrow (W V_k)^{-1} e_k$
(5) Normalisation: $w_k \leftarrow w_k / \sqrt{w_k^H V_k w_k}$
In place of (4), IP2 takes two rows, with $A = W^{-1} [e_k, e_l]$:
(6) $A^H V_k^{-1} A h = \lambda A^H V_l^{-1} A h$, with $\lambda_k \geq \lambda_l$
(7) $w_k \leftarrow V_k^{-1} A h_k$ and $w_l \leftarrow V_l^{-1} A h_l$
Or ISS changes every other row $m$:
(8) $v_m = w_m^H V_m w_k / w_k^H V_m w_k$
(9) $w_m^H \leftarrow w_m^H - v_m w_k^H$
"""


def weighting(r2: np.ndarray, model: str) -> np.ndarray:
    """φ(r) = G'(r) / r for the model's contrast function G, from r² as (sources, frames)."""
    return 1 / np.sqrt(r2) if model == "laplace" else 1 / r2  # (2)


@cache
def iteration(update: Callable[..., None]) -> Callable[..., Totals]:
    """One iteration with one of the `UPDATES`. Only those that are used are compiled."""

    @over_tiles
    def iterate(tile: Tile, r2: VectorArray, phi: np.ndarray, adapt: bool) -> None:
        """Update W if `adapt`, then add this bin's term to the next r²."""
        if adapt:
            update(tile, algebra.copy(phi, tile.phi))  # (3) onwards
        y2 = algebra.output_powers(tile, tile.powers)
        for k in range(len(y2)):
            for t in range(y2.shape[1]):
                r2[k, t] += tile.bin_weight * y2[k, t]  # (1)

    return iterate


@subroutine
def iterative_projection(tile: Tile, phi: VectorArray) -> None:
    """IP: update each row of W in turn, given the weights φ as (sources, frames).

    The equations are applied to the outputs y in place of x. So they update a matrix T, with rows uᴴ, that
    starts as I, and the new W is T W. The result is the same, but the covariances of y are nearly diagonal,
    so single precision is enough however close the microphones are.
    """
    V = algebra.mean_outer_products(tile, phi)  # (3): V[k] = E[φ_k y yᴴ]
    old_w, inverse = algebra.columns_and_identity(tile)  # old_w[m] is W e_m, and inverse[k] is T⁻¹ e_k
    for k in range(len(tile.w)):
        project_row(tile, of_output(V, k), k, old_w, inverse)


@subroutine
def of_output(V: VectorArray, k: int) -> VectorArray:
    """V_k. Outputs beyond the sources all have φ = 1, and share the last V."""
    return V[min(k, len(V) - 1)]


@subroutine
def project_row(tile: Tile, V_k: VectorArray, k: int, old_w: VectorArray, inverse: VectorArray) -> None:
    u, uVu = algebra.solve(tile, V_k, inverse[k])  # (4): u = V_k⁻¹ T⁻¹ e_k = (T V_k)⁻¹ e_k
    scale = 1 / sqrt(uVu)  # (5): uVu is uᴴ V_k u
    for m in range(len(old_w)):
        tile.w[k, m] = algebra.inner(u, old_w[m]) * scale  # row k of T W
    algebra.update_inverse(inverse, k, u, scale)
    tile.log_det_change[0] += tile.bin_weight * log(uVu)


@subroutine
def pairwise_projection(tile: Tile, phi: VectorArray) -> None:
    """IP2 (Ono, 2018): the best two rows at once, for each pair of neighbours. It too works on y.

    Once columns k and l of T⁻¹ have been replaced by A h_k and A h_l, (7) is the same as (4).
    """
    V, n = algebra.mean_outer_products(tile, phi), len(tile.w)  # (3)
    old_w, inverse = algebra.columns_and_identity(tile)
    for k in range(n if n > 2 else 1):
        l = (k + 1) % n  # noqa: E741 - as in the equations
        if l != k:
            V_k, V_l, a_k, a_l = of_output(V, k), of_output(V, l), inverse[k, :n], inverse[l, :n]
            log_det_h = algebra.to_generalised_eigenvectors(tile, V_k, V_l, a_k, a_l)  # (6)
            tile.log_det_change[0] -= tile.bin_weight * log_det_h
        for row in (k, l):
            project_row(tile, of_output(V, row), row, old_w, inverse)  # (7) and (5)


@subroutine
def source_steering(tile: Tile, phi: VectorArray) -> None:
    """ISS (Scheibler and Ono, 2020): take a multiple of each output in turn from all. It inverts nothing."""
    V, n = algebra.mean_outer_products(tile, phi), len(tile.w)  # (3)
    old_w, u = algebra.columns_and_identity(tile)  # row k of T is u[k]ᴴ
    for k in range(n):
        for m in range(n):
            if m != k:
                cross, power = algebra.quadratic_forms(of_output(V, m), u[k], u[m])
                v = cross / power  # the conjugate of (8)
                for i in range(n):
                    u[m, i] -= v * u[k, i]  # (9)
        _, power = algebra.quadratic_forms(of_output(V, k), u[k], u[k])
        for i in range(n):
            u[k, i] /= sqrt(power)  # (5)
        tile.log_det_change[0] -= tile.bin_weight * log(power)
    for k in range(n):
        for m in range(len(old_w)):
            tile.w[k, m] = algebra.inner(u[k, :n], old_w[m])  # T W


UPDATES = {"ip": iterative_projection, "ip2": pairwise_projection, "iss": source_steering}
UpdateName = Literal["ip", "ip2", "iss"]


def update_setting() -> Any:
    return setting(
        "ip",
        "How the demixing matrices are updated. ip (iterative projection) takes a row at a time; ip2 takes "
        "two, and needs fewer iterations; iss (iterative source steering) inverts no matrix.",
        label="Update rule",
    )


def update_demixing(spectra: MixtureSpectra, w: np.ndarray, variances: np.ndarray) -> None:
    """(3) to (5) for any source model: φ = 1 / variances, which are tiles of (sources, frames, bins)."""
    _update_demixing(spectra, w, variances.shape[1], variances)


@over_tiles
def _update_demixing(tile: Tile, _: VectorArray, variances: np.ndarray) -> None:
    iterative_projection(tile, algebra.reciprocal(as_real(variances)[tile.number], tile.phi))


class Parameters(CoupledParameters):
    model: Literal["laplace", "gauss"] = setting(
        "gauss",
        "The density assumed for a source's spectrum: Laplace, or a Gaussian whose variance changes with "
        "time. The Gaussian usually separates further.",
        label="Source model",
        live=True,
    )
    update: UpdateName = update_setting()


@dataclass
class IvaState(State):
    r2: np.ndarray  # (sources, frames)


class AuxIva(SpectralAlgorithm[Parameters]):
    state: IvaState
    align_before = (20,)

    def _start(self, w: np.ndarray) -> IvaState:
        return IvaState(w, np.ones((self.problem.n_sources, self.spectra.n_frames), np.float32))

    def _iterate(self, adapt: bool) -> None:
        phi = weighting(self.state.r2, self.parameters.model)
        iterate = iteration(UPDATES[self.parameters.update])
        self.state.r2 = self._run(iterate, len(phi), phi, adapt, sums=phi.shape)

    def tracks(self) -> dict[str, float]:
        r2 = self.state.r2
        contrast = 2 * np.sqrt(r2) if self.parameters.model == "laplace" else np.log(r2)
        return {"cost": float(contrast.sum(dtype=float)) / r2.shape[1] - self.state.log_det}


METHOD = Method(
    Parameters,
    AuxIva,
    rule=RULE,
    reference="N. Ono, Stable and fast update rules for independent vector analysis based on auxiliary "
    "function technique, WASPAA 2011; IP2: N. Ono, ASJ Spring Meeting 2018; ISS: R. Scheibler and N. Ono, "
    "ICASSP 2020",
    mixture="convolutive",
    online=False,
    shape="extra microphones",
)
