"""Recognising a mixture without delays or echoes, and finding the single matrix that it needs."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.registry import method
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.spectrograms import short_stft
from bssworkbench.dsp.whitening import mean_and_covariance, whiten

# Between them they tell sources apart by distribution, by changing loudness and by spectrum.
METHODS = ("fastica", "multiple-decorrelation", "sobi")
# For data that is not sound. It converges on real EEG, where FastICA may never settle.
FOR_DATA = "picard"
_NEARLY_GAUSSIAN = 0.5  # excess kurtosis
_MOST_SAMPLES = 50_000  # that it is measured on
_MOST_ITERATIONS = 30  # each converges in about ten if the mixture suits it
_ROUNDING = 1e-7  # an eigenvalue below this, relative to the largest, is rounding error
_IN_PHASE = 0.008  # the share of power out of phase that chance explains
_CHANCE = 1.5  # besides this over the number of frames
_UNMIXED = 0.01  # the share of an output that chance takes from other channels


@dataclass
class MatrixTrial:
    """Runs the instantaneous algorithm `name` to the end in one step. Outputs are ordered loudest first."""

    n_steps: ClassVar[int] = 1

    name: str
    demixer: FirDemixer
    steps: int = 0

    def step(self, excerpt: Excerpt) -> None:
        chosen = method(self.name)
        problem = Problem(excerpt.x, excerpt.sample_rate, len(self.demixer.taps))
        algorithm = chosen.start(chosen.parameters(), problem)
        assert isinstance(algorithm, BatchAlgorithm)
        for _ in range(_MOST_ITERATIONS):
            check_cancelled()
            if not algorithm.converged:
                algorithm.step()
        loudest_first = np.argsort(-algorithm.result().apply(excerpt.x).var(axis=0))
        demixer = FirDemixer(algorithm.demixer().filters().taps[loudest_first]).project_back(0)
        assert isinstance(demixer, FirDemixer)
        self.demixer = demixer
        self.steps += 1


@dataclass
class DataState:
    ica: Any  # the state of the ICA
    steps: int = 0
    final: FirDemixer | None = None


class DataIca(BatchAlgorithm[Any]):
    """For data that is not sound: one matrix, by ICA, with no search for rooms, talkers or noise."""

    state: DataState

    def __init__(self, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._ica = _start_ica(problem)
        self.state = DataState(self._ica.state)

    @property
    def n_steps(self) -> int:
        return self._ica.n_steps

    def step(self) -> None:
        self._ica.state = self.state.ica
        self._ica.step()
        self.state = DataState(self._ica.state, self.state.steps + 1)
        if self._ica.converged or self.state.steps == self.n_steps:
            w = retry_gaussian_rows(self._ica.demixer().filters().taps[..., 0], self.problem)
            self.state.final = FirDemixer.from_matrix(w)

    @property
    def converged(self) -> bool:
        self._ica.state = self.state.ica
        return self.state.final is not None and self._ica.converged

    def demixer(self) -> Demixer:
        self._ica.state = self.state.ica
        return self.state.final or self._ica.demixer()

    def tracks(self) -> dict[str, float]:
        self._ica.state = self.state.ica
        return self._ica.tracks()

    def explanation(self) -> str:
        count = self.problem.n_sources
        return f"This is not sound in a room, so ICA (Picard) finds one matrix, for {count} components."


def _start_ica(problem: Problem) -> BatchAlgorithm[Any]:
    chosen = method(FOR_DATA)
    ica = chosen.start(chosen.parameters(), problem)
    assert isinstance(ica, BatchAlgorithm)
    return ica


def retry_gaussian_rows(w: np.ndarray, problem: Problem) -> np.ndarray:
    """W, with the rows whose outputs are nearly Gaussian separated afresh, if that finds sources in them.

    Among hundreds of components, dozens can settle on blends that chance makes slightly sub-Gaussian. On
    their own, with fewer directions for chance to offer, they come apart.
    """

    def kurtoses(rows: np.ndarray) -> np.ndarray:
        outputs = (y - y.mean() for y in rows @ problem.x[:: len(problem.x) // _MOST_SAMPLES + 1].T)
        return np.array([np.mean(np.square(y * y)) / np.mean(y * y) ** 2 - 3 for y in outputs])

    doubtful = np.flatnonzero(np.abs(kurtoses(w)) < _NEARLY_GAUSSIAN)
    if len(doubtful) < 2:
        return w
    ica = _start_ica(replace(problem, x=problem.x @ w[doubtful].T, n_sources=len(doubtful)))
    for _ in range(ica.n_steps):
        check_cancelled()
        if not ica.converged:
            ica.step()
    rows = ica.demixer().filters().taps[..., 0] @ w[doubtful]
    if np.abs(kurtoses(rows)).mean() > _NEARLY_GAUSSIAN:
        w = w.copy()
        w[doubtful] = rows
    return w


def rank(excerpt: Excerpt) -> int:
    """How many independent signals the channels hold."""
    variances = np.linalg.eigvalsh(mean_and_covariance(excerpt.x)[1])
    return int(np.count_nonzero(variances > _ROUNDING * variances[-1]))


def is_instantaneous(excerpt: Excerpt, n_signals: int, close: bool = False) -> bool:
    """Whether the cross-spectra of the first `n_signals` principal components are real.

    A matrix keeps every source in phase at all microphones, so cross-spectra are real however much noise
    there is; delays and echoes make them complex. The imaginary parts of two halves of the frames are
    multiplied, not squared, so that chance averages out. They are measured against the bin's whole power:
    periodic signals, like a heartbeat and hum, do not average out, but are seldom strong in the same bin.
    No allowance is made for those if each talker has a `close` microphone, since a leak is that faint too.
    """
    stft, white = short_stft(excerpt.sample_rate), whiten(excerpt.x, n_signals)[1].T

    def cross_spectra(frames: slice) -> np.ndarray:
        spectra = np.ascontiguousarray(stft.analyse_block(white, frames).transpose(2, 0, 1))
        return np.array([half @ half.conj().mT for half in np.array_split(spectra, 2, axis=2)])

    halves = np.sum(parallel_map(cross_spectra, stft.blocks(len(white))), axis=0, dtype=complex)
    powers = halves.real.diagonal(0, 2, 3).mean(axis=(0, 2))
    shares = np.sum(halves[0].imag * halves[1].imag, axis=2).mean(axis=1) / (powers**2 + 1e-30)
    chance = _IN_PHASE * (not close) + _CHANCE * stft.hop / max(excerpt.n_audible, 1)
    return bool(np.average(shares, weights=excerpt.bin_weights) < chance)


def leaves_unmixed(demixer: FirDemixer) -> bool:
    """Whether every output of a matrix for channels of unit level is just one of the channels."""
    squares = demixer.taps[..., 0] ** 2
    return bool(np.all(squares.max(axis=1) >= (1 - _UNMIXED) * squares.sum(axis=1)))
