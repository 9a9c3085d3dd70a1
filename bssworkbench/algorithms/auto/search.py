"""Runs the trials, simplest first, and keeps the one whose outputs overlap least."""

from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.matrix import METHODS, MatrixTrial, is_instantaneous, rank
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial, count_sources
from bssworkbench.algorithms.auto.refinement import RefinementTrial
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.limits import MAX_FFT_SIZE, MAX_SOURCES
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.stft import fft_size_near

Trial = MatrixTrial | NarrowbandTrial | RefinementTrial

_WINDOWS = (0.032, 0.064, 0.128, 0.256, 0.384, 0.512, 0.768, 1.024, 1.536)  # seconds
_N_FRESH = 4  # so many start from nothing; each longer one starts from the one before
_COUNTING_WINDOWS = (0.256, 0.384, 0.512)  # the longest that suits; if none does, nothing is left out
_SPARE_ROWS = 2  # the most that are separated beyond the sources; more would leave too little data for each
_WINDOWS_PER_MICROPHONE = 4  # that the recording must be long, or each bin has too little to learn from
_PATIENCE = 2  # longer windows that may bring nothing before the rest are skipped
_STRETCHES = (1, 2)  # of the best window, for refinement
_MARGIN = 0.05  # dB of overlap that a later trial, having more weights, can gain by chance


@dataclass
class State:
    waiting: list[Trial]  # the first is under way
    shown: FirDemixer | SpectralDemixer  # for the excerpt's level
    best: Trial | None = None
    overlap: float = 0.0  # of the best
    setbacks: int = 0


class Search(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._excerpt = Excerpt(problem.x, problem.sample_rate)
        self._n_sources = problem.n_sources
        n_signals = min(problem.n_microphones, MAX_SOURCES, max(rank(self._excerpt), 2))
        if is_instantaneous(self._excerpt, n_signals):
            if not problem.sources_known:
                self._n_sources = min(problem.n_sources, n_signals)
            trials: list[Trial] = [MatrixTrial(name, self._microphones()) for name in METHODS]
            self._n_steps = len(trials)
        else:
            sizes = self._sizes(_COUNTING_WINDOWS, problem.n_sources)
            if not problem.sources_known and problem.n_sources > 2 and sizes:
                self._n_sources = count_sources(self._excerpt, problem.n_sources, sizes[-1])
            trials = self._ladder()
            self._n_steps = sum(trial.n_steps for trial in trials) + len(_STRETCHES) * RefinementTrial.n_steps
        self.state = State(trials, self._microphones())

    @property
    def n_steps(self) -> int:
        return self._n_steps

    @property
    def converged(self) -> bool:
        return not self.state.waiting

    def step(self) -> None:
        state = self.state
        trial = state.waiting[0]
        trial.step(self._excerpt)
        if trial.steps == trial.n_steps:
            self._judge(state.waiting.pop(0))
            if isinstance(trial, NarrowbandTrial):
                self._go_on_from(trial)
        elif type(trial) is not type(state.best):
            state.shown = trial.demixer  # a new kind of trial is worth watching; its rivals are not

    def demixer(self) -> Demixer:
        shown, levels = self.state.shown, self._excerpt.levels
        gains = (levels[0] / levels).astype(np.float32)
        if isinstance(shown, FirDemixer):
            return FirDemixer(shown.taps * gains[:, None])
        return replace(shown, matrices=shown.matrices * gains)

    def result(self) -> Demixer:
        return self.demixer()

    def tracks(self) -> dict[str, float]:
        return {"overlap": self.state.overlap}

    def explanation(self) -> str:
        best, count = self.state.best, ""
        if self._n_sources < self.problem.n_sources:
            count = f" Only {self._n_sources} sources stand out from echo and noise."
        if best is None:
            return f"Trying methods and settings, to keep those whose outputs overlap least.{count}"
        if isinstance(best, MatrixTrial):
            return (
                f"Chose {best.name}: every sound is in phase at all microphones, so one matrix is enough, "
                f"and this method's outputs overlap least.{count}"
            )
        method = "IVA" if isinstance(best, NarrowbandTrial) else "IVA with refined filters"
        return (
            f"Chose {method} in windows of {1000 * best.fft_size / self.problem.sample_rate:.0f} ms: the "
            f"microphones hear delays or echoes, and at this length the outputs overlap least.{count}"
        )

    def _microphones(self) -> FirDemixer:
        return FirDemixer.from_matrix(np.eye(self._n_sources, self.problem.n_microphones))

    def _ladder(self) -> list[Trial]:
        n_rows = min(self._n_sources + _SPARE_ROWS, self.problem.n_microphones, MAX_SOURCES)
        sizes = self._sizes(_WINDOWS, n_rows) or [fft_size_near(_WINDOWS[0] * self.problem.sample_rate)]
        return [
            NarrowbandTrial(size, self._n_sources, n_rows, continues=k >= _N_FRESH)
            for k, size in enumerate(sizes)
        ]

    def _sizes(self, windows: tuple[float, ...], n_rows: int) -> list[int]:
        """In samples, without those that are too long for the recording."""
        longest = min(self._excerpt.n_audible / _WINDOWS_PER_MICROPHONE / n_rows, MAX_FFT_SIZE)
        sizes = sorted({fft_size_near(seconds * self.problem.sample_rate) for seconds in windows})
        return [size for size in sizes if size <= longest]

    def _judge(self, trial: Trial) -> None:
        state = self.state
        overlap = self._excerpt.overlap(trial.demixer)
        if state.best is None or overlap < state.overlap - _MARGIN:
            state.best, state.overlap, state.setbacks = trial, overlap, 0
        elif isinstance(trial, NarrowbandTrial) and trial.continues:
            state.setbacks += 1
        state.shown = state.best.demixer

    def _go_on_from(self, trial: NarrowbandTrial) -> None:
        """To the next window or, after the last, to refining the best."""
        state = self.state
        if state.waiting and state.setbacks < _PATIENCE:
            if isinstance(following := state.waiting[0], NarrowbandTrial) and following.continues:
                following.rows = trial.rows
            return
        best = state.best
        assert isinstance(best, NarrowbandTrial)
        sizes = [k * best.fft_size for k in _STRETCHES if k * best.fft_size <= MAX_FFT_SIZE]
        state.waiting = [RefinementTrial.starting_from(best, size) for size in sizes]
