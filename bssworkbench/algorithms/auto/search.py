"""Runs the trials, simplest first, and keeps the one whose outputs overlap least."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.auto.counting import Survey
from bssworkbench.algorithms.auto.matrix import METHODS, MatrixTrial, leaves_unmixed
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

_WINDOWS = (0.032, 0.064, 0.128, 0.256, 0.384, 0.512, 0.768, 1.024, 1.536)  # seconds
_N_COLD_STARTS = 4  # so many windows start afresh; each longer one starts from the one before
_SPARE_ROWS = 2  # the most outputs beyond the sources; more would leave too little data for each
_WINDOWS_PER_ROW = 4  # the least length of the recording, in windows for each output
_PATIENCE = 2  # after this many warm starts fail to beat the best, longer windows are skipped
_REFINEMENT_FACTORS = (1, 2)  # refinement runs at these multiples of the best window
_MARGIN = 0.05  # dB of overlap that a later trial, having more weights, can gain by chance


@dataclass
class State:
    pending: list[Trial]  # the first is under way
    shown: FirDemixer | SpectralDemixer  # what `demixer` returns, for input at the excerpt's level
    best: Trial | None = None
    overlap: float = 0.0  # dB: the spectrogram overlap of the best
    n_worse: int = 0  # warm starts since the best


class Search(BatchAlgorithm[Settings]):
    state: State

    def __init__(self, parameters: Settings, problem: Problem, survey: Survey) -> None:
        super().__init__(parameters, problem)
        self.survey, self._excerpt, self._n_sources = survey, survey.excerpt, survey.n_sources
        if survey.instantaneous:
            trials: list[Trial] = [MatrixTrial(name, self._identity()) for name in METHODS]
            self._n_steps = len(trials)
        else:
            trials = self._narrowband_trials()
            self._n_steps = (
                sum(trial.n_steps for trial in trials) + len(_REFINEMENT_FACTORS) * RefinementTrial.n_steps
            )
        self.state = State(trials, self._identity())

    @property
    def n_steps(self) -> int:
        return self._n_steps

    @property
    def converged(self) -> bool:
        return not self.state.pending

    def step(self) -> None:
        state = self.state
        trial = state.pending[0]
        trial.step(self._excerpt)
        if trial.steps == trial.n_steps:
            self._keep_if_best(state.pending.pop(0))
            if isinstance(trial, NarrowbandTrial):
                self._plan_after(trial)
        elif type(trial) is not type(state.best):
            state.shown = trial.demixer  # progress is shown until a trial of this kind is the best

    def demixer(self) -> Demixer:
        return self.state.shown.for_levels(self._excerpt.levels)

    def tracks(self) -> dict[str, float]:
        return {"overlap": self.state.overlap}

    def explanation(self) -> str:
        best, count = self.state.best, self.survey.explanation()
        if best is None:
            return f"Trying methods and settings, to keep those whose outputs overlap least.{count}"
        if isinstance(best, MatrixTrial) and leaves_unmixed(best.demixer):
            return (
                "The channels share no sound at the same moment: they are already apart, or come from "
                f"recorders that are not lined up.{count}"
            )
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

    def _identity(self) -> FirDemixer:
        return FirDemixer.from_matrix(np.eye(self._n_sources, self.problem.n_microphones))

    def _narrowband_trials(self) -> list[Trial]:
        n_rows = min(self._n_sources + _SPARE_ROWS, self.problem.n_microphones, MAX_SOURCES)
        sizes = self._sizes(_WINDOWS, n_rows) or [fft_size_near(_WINDOWS[0] * self.problem.sample_rate)]
        talkers = [talker for talker in self.survey.talkers[: self._n_sources] if not talker.moves]
        return [
            NarrowbandTrial(size, self._n_sources, n_rows, k >= _N_COLD_STARTS, talkers, watched=k == 0)
            for k, size in enumerate(sizes)
        ]

    def _sizes(self, windows: tuple[float, ...], n_rows: int) -> list[int]:
        """FFT sizes for `windows` in seconds, without those that are too long for the recording."""
        longest = min(self._excerpt.n_audible / _WINDOWS_PER_ROW / n_rows, MAX_FFT_SIZE)
        sizes = sorted({fft_size_near(seconds * self.problem.sample_rate) for seconds in windows})
        return [size for size in sizes if size <= longest]

    def _keep_if_best(self, trial: Trial) -> None:
        state = self.state
        overlap = self._excerpt.overlap(trial.demixer)
        if state.best is None or overlap < state.overlap - _MARGIN:
            state.best, state.overlap, state.n_worse = trial, overlap, 0
        elif isinstance(trial, NarrowbandTrial) and trial.warm_start:
            state.n_worse += 1
        state.shown = state.best.demixer

    def _plan_after(self, trial: NarrowbandTrial) -> None:
        """Hand its filters to the next window length or, after the last, queue the refinement of the best."""
        state = self.state
        if state.pending and state.n_worse < _PATIENCE:
            if isinstance(following := state.pending[0], NarrowbandTrial) and following.warm_start:
                following.rows = trial.rows
            return
        best = state.best
        assert isinstance(best, NarrowbandTrial)
        sizes = [k * best.fft_size for k in _REFINEMENT_FACTORS if k * best.fft_size <= MAX_FFT_SIZE]
        microphones = self._excerpt.microphones(best.demixer, self.problem.microphone)
        state.pending = [RefinementTrial.starting_from(best, size, microphones) for size in sizes]
