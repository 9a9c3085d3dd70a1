"""Runs the trials in turn and keeps the one whose outputs overlap least."""

from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.matrix import METHODS, MatrixTrial
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial
from bssworkbench.algorithms.auto.refinement import RefinementTrial
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.stft import fft_size_near

Trial = MatrixTrial | NarrowbandTrial | RefinementTrial

_WINDOWS = (1.024, 0.768, 0.512, 0.384, 0.256, 0.128, 0.064, 0.032)  # seconds
_WINDOWS_PER_MICROPHONE = 4  # that the recording must be long, or each bin has too little to learn from
_PATIENCE = 2  # shorter windows that may do worse than the best before the rest are skipped
_STRETCHES = (1, 2)  # of the best window, for refinement
_MATRIX_BONUS = 0.1  # dB: filters have so many more weights that they gain this much by chance


@dataclass
class State:
    waiting: list[Trial]  # the first is under way
    shown: Demixer  # for the excerpt's level
    best: Trial | None = None
    overlap: float = 0.0  # of the best
    setbacks: int = 0
    n_windows: int = 0  # how many have been tried


class Search(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._excerpt = Excerpt(problem.x, problem.sample_rate)
        n = problem.n_sources
        microphones = FirDemixer.from_matrix(np.eye(n, problem.n_microphones))
        trials: list[Trial] = [MatrixTrial(name, microphones) for name in METHODS]
        trials += [NarrowbandTrial(size, n) for size in self._window_sizes()]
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
            state.waiting.pop(0)
            self._judge(trial)

    def _judge(self, trial: Trial) -> None:
        state = self.state
        overlap = self._excerpt.overlap(trial.demixer)
        bonus = _MATRIX_BONUS * isinstance(state.best, MatrixTrial) * (not isinstance(trial, MatrixTrial))
        if state.best is None or overlap < state.overlap - bonus:
            state.best, state.overlap, state.shown, state.setbacks = trial, overlap, trial.demixer, 0
        elif isinstance(state.best, NarrowbandTrial):
            state.setbacks += 1
        if isinstance(trial, NarrowbandTrial):
            state.n_windows += 1
            if state.setbacks == _PATIENCE or not state.waiting:
                state.waiting = self._refinements()

    def _refinements(self) -> list[Trial]:
        best = self.state.best
        if not isinstance(best, NarrowbandTrial) or best.images is None:
            return []
        sizes = [stretch * best.fft_size for stretch in _STRETCHES]
        return [
            RefinementTrial.starting_from(best.images, best.n_sources, size)
            for size in sizes
            if size <= MAX_FFT_SIZE
        ]

    def _window_sizes(self) -> list[int]:
        longest = self._excerpt.n_audible / _WINDOWS_PER_MICROPHONE / min(self.problem.n_microphones, 8)
        sizes = [fft_size_near(seconds * self.problem.sample_rate) for seconds in _WINDOWS]
        return [size for size in sizes if size <= longest] or sizes[-1:]

    def demixer(self) -> Demixer:
        shown, levels = self.state.shown, self._excerpt.levels
        gains = (levels[0] / levels).astype(np.float32)
        if isinstance(shown, FirDemixer):
            return replace(shown, taps=shown.taps * gains[:, None])
        return replace(shown, matrices=shown.matrices * gains)

    def result(self) -> Demixer:
        return self.demixer()

    def tracks(self) -> dict[str, float]:
        return {"overlap": self.state.overlap}

    def explanation(self) -> str:
        best = self.state.best
        if best is None:
            return ""
        if isinstance(best, MatrixTrial):
            return (
                "Filters did no better than a single matrix, so the mixture has no delays or echoes: "
                f"it is separated by {best.name}."
            )
        return (
            "The microphones hear delays or echoes, so each frequency is separated on its own, in windows of "
            f"{1000 * best.fft_size / self.problem.sample_rate:.0f} ms: of the lengths tried, that one left "
            "the outputs overlapping least."
        )
