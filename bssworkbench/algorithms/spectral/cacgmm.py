"""Clustering of directions with a complex angular central Gaussian mixture model (Ito et al., 2016).

Speech is sparse, so in most bins of most frames one source dominates, and the direction z of the vector of
microphone spectra is that source's. EM fits a density of directions to each source n, in each bin alone.
The posterior probabilities are the masks. The model is the same after any invertible change of coordinates,
so the spectra are whitened first, which makes single precision enough.

Numbers in comments are those of the equations in `RULE`. A compiled function is written for one bin, though
each of its numbers holds the 16 bins of a tile. Its arrays are z[m, t], B[n, i, j], alpha[n] and gamma[n, t].
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.simd import (
    VectorArray,
    abs2,
    as_complex,
    as_real,
    conj,
    log,
    maximum,
    real,
    subroutine,
)
from bssworkbench.algorithms._kernels import tile_algebra as algebra
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.base import BatchAlgorithm, Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.local_gaussian import covariance_tiles
from bssworkbench.algorithms.demixers.mask import MaskDemixer
from bssworkbench.algorithms.demixers.projection import mixing_matrices
from bssworkbench.algorithms.demixers.wiener import whitening
from bssworkbench.algorithms.permutations import MOST_FRAMES, aligning_order
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.base.settings import setting
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel

RULE = r"""
In each bin alone, with $z = x / \|x\|$ and $M$ microphones:
(1) $q_n = z^H B_n^{-1} z$
(2) Posterior: $\gamma_n \propto \alpha_n / (q_n^M \det B_n)$
(3) $\alpha_n \leftarrow E[\gamma_n]$
(4) $B_n \leftarrow M E[\gamma_n z z^H / q_n] / E[\gamma_n]$
Then permutation alignment, and the mask: $y_n = \gamma_n x$
"""

_LOADING = 1e-5  # added to the diagonal of B, whose mean is 1, to keep it invertible
_TINY = 1e-20


@subroutine
def expectation(
    z: VectorArray, B: VectorArray, alpha: VectorArray, gamma: VectorArray, r: VectorArray
) -> Any:
    """Fill in γ and r = 1 / q, and return the mean log-likelihood, less a constant."""
    (M, n_frames), n_sources = z.shape, len(B)
    priors, likelihood = simd.real_empty((n_sources,)), 0.0
    for n in range(n_sources):
        priors[n] = alpha[n] / algebra.inverse_quadratic_forms(B[n], z, r[n])  # (1), which returns det B_n
    for t in range(n_frames):
        greatest, total = 0.0, 0.0
        for n in range(n_sources):
            r[n, t] = 1 / maximum(r[n, t], 0.1 / M)  # q is at least 1 / M, except in silence
            greatest = maximum(greatest, r[n, t])
        for n in range(n_sources):
            joint, ratio = priors[n], r[n, t] / greatest  # without the ratio, q^M could overflow
            for _ in range(M):
                joint *= ratio  # (2)
            gamma[n, t], total = joint, total + joint
        for n in range(n_sources):
            gamma[n, t] /= total
        likelihood += log(total) + M * log(greatest)
    return likelihood / n_frames


@subroutine
def maximisation(
    z: VectorArray, gamma: VectorArray, r: VectorArray, B: VectorArray, alpha: VectorArray
) -> None:
    """The scale of B_n does not matter, so its trace is set to M in place of the factors of (4)."""
    M, n_frames = z.shape
    for n in range(len(B)):
        alpha[n], trace = simd.mean(gamma[n]) + _TINY, 0.0  # (3)
        for i in range(M):
            for j in range(i + 1):
                value = _TINY if i == j else 0.0
                for t in range(n_frames):
                    value += gamma[n, t] * r[n, t] * (z[i, t] * conj(z[j, t]))  # (4)
                B[n, i, j] = value
            trace += real(B[n, i, i])
        for i in range(M):
            for j in range(i + 1):
                B[n, i, j] = B[n, i, j] * (M / trace) + (_LOADING if i == j else 0.0)


@subroutine
def directions(x: VectorArray, w: VectorArray, z: VectorArray) -> VectorArray:
    """Fill z with the white spectra w x, at unit length, and return it."""
    algebra.matmul(w, x, z)
    for t in range(z.shape[1]):
        power = _TINY
        for m in range(len(z)):
            power += abs2(z[m, t])
        scale = 1 / simd.sqrt(power)
        for m in range(len(z)):
            z[m, t] *= scale
    return z


@kernel
def _over_tiles(arrays: Any, gammas: np.ndarray, likelihoods: np.ndarray, adapt: bool) -> None:
    """One iteration on tiles of (x, w, B, α). `gammas` has room for one tile's γ, or for all."""
    x, w, B, alpha = as_complex(arrays[0]), as_complex(arrays[1]), as_complex(arrays[2]), as_real(arrays[3])
    z, r = simd.complex_empty((w.shape[1], x.shape[2])), simd.real_empty((B.shape[1], x.shape[2]))
    for i in range(len(x)):
        gamma = as_real(gammas)[i % len(gammas)]
        as_real(likelihoods)[i] = expectation(directions(x[i], w[i], z), B[i], alpha[i], gamma, r)
        if adapt:
            maximisation(z, gamma, r, B[i], alpha[i])


def posteriors(x: np.ndarray, w: np.ndarray, b: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """γ as tiles of (sources, frames, bins), from tiles of the spectra, their whitening, B and α."""
    gammas = tiles.empty(len(x), b.shape[1], x.shape[2], simd.VECTOR_SIZE)
    _over_tiles((x, w, b, alpha), gammas, tiles.empty(len(x), simd.VECTOR_SIZE), False)
    return gammas


class Parameters(StftParameters):
    window_seconds: ClassVar = 0.256  # in a longer window, the sources overlap more

    iterations: int = iterations_setting(20)
    seed: int = setting(
        0, "Chooses the random first directions.", low=0, high=2**32 - 1, advanced=True, role="seed"
    )


@dataclass
class State:
    b: np.ndarray  # tiles of (sources, channels, channels, bins), of which only the lower triangles count
    alpha: np.ndarray  # tiles of (sources, bins)
    cost: float = 0.0  # the mean over frequency and time of −log p(z), before the last update


class Cacgmm(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self.spectra = spectra = MixtureSpectra(
            problem.x, parameters.stft(problem.sample_rate, len(problem.x))
        )
        n, m, n_bins = problem.n_sources, min(problem.n_microphones, MAX_SOURCES), spectra.stft.n_bins
        components = spectra.initial(m)
        self.to_white = whitening(spectra.covariances(components) + 0j)[0] @ spectra.matrices(components)
        self._w = spectra.starting_from(self.to_white)
        a = np.random.default_rng(parameters.seed).normal(size=(n, m, 2)).view(complex)
        b = (np.eye(m) + m * a @ a.conj().mT / (a.conj().mT @ a)) / 2
        self.state = State(
            covariance_tiles(np.broadcast_to(b, (n_bins, n, m, m))),
            tiles.to_tiles(np.full((n, n_bins), 1 / n), padding=1),
        )
        self._iterate(adapt=False)

    def step(self) -> None:
        self._iterate(adapt=True)

    def _iterate(self, adapt: bool) -> None:
        spectra, state = self.spectra, self.state
        likelihoods = np.empty_like(spectra.bin_weights)

        def job(run: slice) -> None:
            gamma = tiles.empty(1, self.problem.n_sources, spectra.n_frames, simd.VECTOR_SIZE)
            arrays = spectra.x[run], self._w[run], state.b[run], state.alpha[run]
            _over_tiles(arrays, gamma, likelihoods[run], adapt)

        tiles.map_tiles(job, spectra.x)
        state.cost = -float(np.sum(likelihoods * spectra.bin_weights, dtype=float))

    def tracks(self) -> dict[str, float]:
        return {"cost": self.state.cost}

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> MaskDemixer:
        spectra, state, stft = self.spectra, self.state, self.spectra.stft
        b = tiles.complex_from_tiles(state.b, stft.n_bins).transpose(3, 0, 1, 2)
        b = np.tril(b) + np.tril(b, -1).conj().mT
        alpha = tiles.real_from_tiles(state.alpha, stft.n_bins).T
        from_white = mixing_matrices(self.to_white, spectra.levels)
        principal_directions = from_white @ np.linalg.eigh(b)[1][..., -1].mT / spectra.levels[:, None]
        x = np.ascontiguousarray(spectra.x[:, :, :: -(-spectra.n_frames // MOST_FRAMES)])
        gammas = posteriors(x, self._w, state.b, state.alpha)
        order = aligning_order(gammas, self.problem.sample_rate, principal_directions)
        bins = np.arange(stft.n_bins)[:, None]
        to_white, from_white = self.to_white.astype(np.complex64), from_white.astype(np.complex64)
        return MaskDemixer(
            to_white, from_white, b[bins, order], alpha[bins, order], 0, stft.fft_size, stft.hop
        )


METHOD = Method(
    Parameters,
    Cacgmm,
    rule=RULE,
    reference="N. Ito, S. Araki and T. Nakatani, Complex angular central Gaussian mixture model for "
    "directional statistics in mask-based microphone array signal processing, EUSIPCO 2016",
    mixture="convolutive",
    online=False,
    shape="any",
)
