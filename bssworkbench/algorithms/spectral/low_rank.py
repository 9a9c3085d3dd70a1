"""The low-rank source model that ILRMA and FastMNMF share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench._jit.pool import N_THREADS
from bssworkbench._jit.simd import VECTOR_SIZE, VectorArray, as_complex, as_real, log, subroutine
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.spectral.base import State
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import setting
from bssworkbench.dsp import nmf, tiles

Factors = tuple[np.ndarray, np.ndarray, np.ndarray]  # w and bases of a run of tiles, and the activations

_JITTER = 0.1  # enough to tell the bases apart; a rougher start locks in more wrong permutations


def bases_setting(default: int) -> Any:
    return setting(
        default,
        "How many spectral shapes make up each source. A few suit speech; music can use more.",
        low=1,
        high=64,
    )


def seed_setting() -> Any:
    return setting(
        0, "Chooses the random start of the source model.", low=0, high=2**32 - 1, advanced=True, role="seed"
    )


@dataclass
class LowRankState(State):
    bases: np.ndarray  # tiles of (sources, bases, bins)
    activations: np.ndarray  # (sources, bases, frames)

    def factors(self, run: slice) -> Factors:
        return self.w[run], self.bases[run], self.activations

    def absorb(self, shares: np.ndarray, log_det_change: float, misfit: float) -> None:
        """Finish an iteration, given what the tiles add up to."""
        self.misfit = misfit
        self.activations = nmf.updated(self.activations, shares)
        self.log_det += log_det_change


def random_factors(
    spectra: MixtureSpectra, n_sources: int, n_bases: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Bases and activations to start from."""
    n_activations = n_sources * n_bases * spectra.n_frames
    require_memory(8 * n_activations * (VECTOR_SIZE * N_THREADS + tiles.MOST_JOBS), "the source model")
    rng = np.random.default_rng(seed)
    bases = 1 - _JITTER * rng.random((n_sources, n_bases, spectra.stft.n_bins), np.float32)
    activations = 1 - _JITTER * rng.random((n_sources, n_bases, spectra.n_frames), np.float32)
    return tiles.to_tiles(bases / n_bases, padding=1), activations


@subroutine
def unpack(factors: Factors) -> tuple[VectorArray, VectorArray, np.ndarray]:
    return as_complex(factors[0]), as_real(factors[1]), factors[2]


@subroutine
def misfit(powers: VectorArray, inverse_model: VectorArray) -> Any:
    """The mean over time of Σ powers / model + log model, with one logarithm for every two frames."""
    n_frames = powers.shape[1]
    result = 0.0
    for n in range(len(powers)):
        for pair in range(n_frames // 2):
            a, b = inverse_model[n, 2 * pair], inverse_model[n, 2 * pair + 1]
            result += a * powers[n, 2 * pair] + b * powers[n, 2 * pair + 1] - log(a * b)
        if n_frames % 2:
            result += inverse_model[n, -1] * powers[n, -1] - log(inverse_model[n, -1])
    return result / n_frames
