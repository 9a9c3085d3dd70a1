"""More sources than microphones: no linear demixer exists, so each bin's directions are clustered by EM."""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.matrix import is_instantaneous
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers import wiener
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.permutations import aligning_order
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.stft import Stft, fft_size_near
from bssworkbench.dsp.tiles import to_tiles

_WINDOW = 0.192  # seconds: a longer one holds more of the echo, but rarely one source alone
_DRY_WINDOW = 0.096  # seconds, for a mixture without delays or echoes
_SEPARATE_STEPS = 4  # with each bin on its own; after them, neighbouring bins are taken to agree
_N_STEPS = 10
_ITERATIONS = 5  # in one step
_CELLS_PER_JOB = 2**14  # bins times frames


@dataclass
class State:
    covariances: np.ndarray  # (bins, sources, microphones, microphones), of the white spectra
    steps: int = 0


class Clustering(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        n, m = problem.n_sources, problem.n_microphones
        excerpt = Excerpt(problem.x, problem.sample_rate)
        require_memory(80 * n * len(excerpt.x), "separating more sources than microphones")
        size = fft_size_near((_DRY_WINDOW if is_instantaneous(excerpt, m) else _WINDOW) * problem.sample_rate)
        self._stft = Stft(size, size // 4)
        self._white = self._stft.analyse(excerpt.x).transpose(2, 0, 1)
        n_bins, _, n_frames = self._white.shape
        width = max(_CELLS_PER_JOB // n_frames, 1)
        self._bin_ranges = [slice(start, start + width) for start in range(0, n_bins, width)]
        self._from_white = excerpt.levels[:, None] * np.concatenate(
            parallel_map(self._whiten, self._bin_ranges)
        )

        # All bins share one random assignment of the frames, so that they tend to start in one order.
        assignment = np.random.default_rng(0).dirichlet([0.3] * n, n_frames).T.astype(np.float32)
        self.state = State(
            np.concatenate(
                parallel_map(lambda bins: _scatter(assignment, self._directions(bins)), self._bin_ranges)
            )
        )

    @property
    def n_steps(self) -> int:
        return _N_STEPS

    def step(self) -> None:
        state = self.state
        prior = wiener.prior(self._likelihoods()) if state.steps >= _SEPARATE_STEPS else None

        def iterate(bins: slice) -> np.ndarray:
            directions, covariances = self._directions(bins), state.covariances[bins]
            expected = np.ones(1, np.float32) if prior is None else prior[bins]
            for _ in range(_ITERATIONS):
                distances, likelihoods = wiener.fit(wiener.normalised(covariances), directions)
                shares = wiener.posterior(likelihoods, expected)  # E step
                covariances = _scatter(shares / distances, directions)  # M step
                if prior is None:
                    expected = shares.mean(axis=2, keepdims=True) + 1e-6
            return covariances

        state.covariances = np.concatenate(parallel_map(iterate, self._bin_ranges))
        state.steps += 1
        if state.steps >= _SEPARATE_STEPS and state.steps % 2 == 0:
            self._align_permutations()

    def demixer(self) -> Demixer:
        return self.result().stationary()

    def result(self) -> wiener.WienerDemixer:
        factors = self._from_white[:, None] @ np.linalg.cholesky(wiener.normalised(self.state.covariances))
        return wiener.WienerDemixer(factors, self._stft.fft_size, self._stft.hop)

    def explanation(self) -> str:
        return (
            f"Chose clustering by direction with a Wiener filter: no fixed filter can part "
            f"{self.problem.n_sources} sources with {self.problem.n_microphones} microphones."
        )

    def _whiten(self, bins: slice) -> np.ndarray:
        """Whiten the spectra of these bins in place, and return the inverse of the whitening matrices."""
        spectra = self._white[bins].astype(complex)
        to_white, from_white = wiener.whitening(spectra @ spectra.conj().mT / spectra.shape[2])
        self._white[bins] = to_white @ spectra
        return from_white

    def _directions(self, bins: slice) -> np.ndarray:
        return wiener.directions(self._white[bins])

    def _likelihoods(self) -> np.ndarray:
        covariances = wiener.normalised(self.state.covariances)
        return np.concatenate(
            parallel_map(
                lambda bins: wiener.fit(covariances[bins], self._directions(bins))[1], self._bin_ranges
            )
        )

    def _align_permutations(self) -> None:
        powers = wiener.posterior(self._likelihoods(), np.ones(1, np.float32))
        powers *= np.linalg.norm(self._white, axis=1, keepdims=True) ** 2
        back = self._from_white / np.linalg.norm(self._from_white, axis=(0, 2))[:, None]
        mixing = back @ np.linalg.eigh(self.state.covariances)[1][..., -1].mT
        order = aligning_order(to_tiles(powers.transpose(1, 2, 0)), self.problem.sample_rate, mixing)
        self.state.covariances = np.take_along_axis(self.state.covariances, order[..., None, None], axis=1)


def _scatter(weights: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """The sums of `wiener.directions` under (..., sources, frames) weights, as complex matrices."""
    sums = (weights @ directions).astype(float).view(complex)
    n = round(np.sqrt(sums.shape[2]))
    return sums.reshape(*sums.shape[:2], n, n)
