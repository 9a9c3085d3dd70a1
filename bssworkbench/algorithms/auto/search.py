"""Runs the trials, simplest first, and keeps the one whose outputs overlap least."""

from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.algorithms.auto.counting import count_sources
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.matrix import METHODS, MatrixTrial, quadrature
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial
from bssworkbench.algorithms.auto.refinement import RefinementTrial
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.limits import MAX_FFT_SIZE, MAX_SOURCES
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.stft import fft_size_near

Trial = MatrixTrial | NarrowbandTrial | RefinementTrial

_FRESH_WINDOWS = (0.032, 0.064, 0.128, 0.256)  # seconds; each starts from nothing
_GROWN_WINDOWS = (0.384, 0.512, 0.768, 1.024, 1.536)  # each starts from the one before
_COUNTING_WINDOWS = (0.384, 0.512)  # the longer, if the recording allows
_WINDOWS_PER_MICROPHONE = 4  # that the recording must be long, or each bin has too little to learn from
_PATIENCE = 2  # grown windows that may bring nothing before the rest are skipped
_STRETCHES = (1, 2)  # of the best window, for refinement

_MARGIN = 0.05  # dB of overlap that a later trial, having more weights, can gain by chance
_IN_PHASE_MARGIN = 0.75  # the same over a matrix whose outputs are in phase: filters can gain this from noise
_IN_PHASE = 0.005  # the most quadrature that chance explains


@dataclass
class State:
    waiting: list[Trial]  # the first is under way
    shown: FirDemixer | SpectralDemixer  # for the excerpt's level
    best: Trial | None = None
    overlap: float = 0.0  # of the best
    in_phase: bool = False  # the best is a matrix, and its outputs show no sign of delays
    setbacks: int = 0


class Search(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._excerpt = Excerpt(problem.x, problem.sample_rate)
        fresh = self._sizes(_FRESH_WINDOWS) or [fft_size_near(_FRESH_WINDOWS[0] * problem.sample_rate)]
        n = problem.n_sources
        if not problem.sources_known and n > 2:
            n = count_sources(self._excerpt, n, max(fresh + self._sizes(_COUNTING_WINDOWS)))
        self._n_sources = n
        microphones = FirDemixer.from_matrix(np.eye(n, problem.n_microphones))
        trials: list[Trial] = [MatrixTrial(name, microphones) for name in METHODS]
        trials += [NarrowbandTrial(size, n) for size in fresh]
        trials += [NarrowbandTrial(size, n, continues=True) for size in self._sizes(_GROWN_WINDOWS)]
        self._n_steps = sum(trial.n_steps for trial in trials) + len(_STRETCHES) * RefinementTrial.n_steps
        self.state = State(trials, microphones)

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
        elif type(trial) is not type(state.best) and not state.in_phase:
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
        best = self.state.best
        if best is None or (isinstance(best, MatrixTrial) and not self.converged):
            choice = "Trying a single matrix, then filters of growing length."
        elif isinstance(best, MatrixTrial):
            choice = f"Chose {best.name}: filters did no better than a single matrix."
        else:
            method = "IVA" if isinstance(best, NarrowbandTrial) else "IVA with refined filters"
            choice = (
                f"Chose {method} in windows of {1000 * best.fft_size / self.problem.sample_rate:.0f} ms: the "
                "microphones hear delays or echoes, and this length left the outputs overlapping least."
            )
        if self._n_sources == self.problem.n_sources:
            return choice
        return (
            f"{choice} Found {self._n_sources} sources in {self.problem.n_microphones} channels; "
            "the rest seems to be echo and noise."
        )

    def _sizes(self, windows: tuple[float, ...]) -> list[int]:
        """In samples, without those that are too long for the recording."""
        n_rows = min(self.problem.n_microphones, MAX_SOURCES)
        longest = min(self._excerpt.n_audible / _WINDOWS_PER_MICROPHONE / n_rows, MAX_FFT_SIZE)
        wanted = [seconds * self.problem.sample_rate for seconds in windows]
        return [size for size in dict.fromkeys(map(fft_size_near, wanted)) if size <= longest]

    def _judge(self, trial: Trial) -> None:
        state, is_matrix = self.state, isinstance(trial, MatrixTrial)
        y = trial.demixer.apply(self._excerpt.x)
        overlap = self._excerpt.overlap(y)
        margin = _IN_PHASE_MARGIN if state.in_phase and not is_matrix else _MARGIN
        if state.best is None or overlap < state.overlap - margin:
            state.best, state.overlap, state.setbacks = trial, overlap, 0
            state.in_phase = is_matrix and quadrature(y, self._excerpt) < _IN_PHASE
        elif isinstance(trial, NarrowbandTrial) and trial.continues:
            state.setbacks += 1
        state.shown = state.best.demixer

    def _go_on_from(self, trial: NarrowbandTrial) -> None:
        """To the next window or, after the last, to refining the best."""
        state, best = self.state, self.state.best
        if state.waiting and state.setbacks < _PATIENCE:
            if isinstance(following := state.waiting[0], NarrowbandTrial) and following.continues:
                following.rows = trial.rows
        elif isinstance(best, NarrowbandTrial):
            sizes = [k * best.fft_size for k in _STRETCHES if k * best.fft_size <= MAX_FFT_SIZE]
            state.waiting = [RefinementTrial.starting_from(best, size) for size in sizes]
        else:
            state.waiting = []
