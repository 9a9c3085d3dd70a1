"""Runs a user's rule once an iteration, on the whole mixture or on each of its frequencies."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from bssworkbench._jit import user_code
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.base import BatchAlgorithm, Problem, iterations_setting
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.level import common_rms
from bssworkbench.algorithms.own.compiling import agree, compiled_once
from bssworkbench.algorithms.own.function import UserFunction
from bssworkbench.algorithms.own.mistakes import interruptible
from bssworkbench.algorithms.own.weights import Start, first_weights, start_setting, taps_setting
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral import fdica
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import require_memory
from bssworkbench.base.settings import Settings
from bssworkbench.dsp import tiles

_TRIAL_LENGTH = 200  # samples or frames


class Parameters(Settings):
    iterations: int = iterations_setting(100)
    start: Start = start_setting()


class FirParameters(Parameters):
    taps: int = taps_setting()


FrequencyParameters = fdica.Parameters


@dataclass
class State:
    w: ndarray  # for input at unit RMS


class _BatchRule(BatchAlgorithm[Any]):
    state: State

    def __init__(self, function: UserFunction, parameters: Settings, problem: Problem, w: ndarray) -> None:
        super().__init__(parameters, problem)
        self._function, self._source, self._note = function, "", ""
        self.state = State(w)

    def _prepare(self, w: ndarray, x: ndarray) -> None:
        """Compile for arguments like these, if there is a loop. numpy is as quick on whole arrays."""
        if (source := self._function.call_source(self.parameters)) != self._source:
            self._call, self._compiled = self._function.bound(self.parameters, "w, x, p"), None
            if user_code.has_loop(self._call):
                self._compiled, self._note = compiled_once(self._call, w.shape, lambda: self._compile(w, x))
            self._source = source

    def _compile(self, w: ndarray, x: ndarray) -> Callable:
        excerpt = np.ascontiguousarray(x[..., :: max(1, x.shape[-2] // _TRIAL_LENGTH), :])
        excerpt.flags.writeable = False
        p = self._function.reals(self.parameters)
        compiled = user_code.jitted(self._call, w, x, p)
        with suppress(Exception):  # a rule that fails on the excerpt is left to Python, which finds the line
            if agree(compiled(w.copy(), excerpt, p), self._updated(w, excerpt, None), w):
                return compiled
        raise user_code.NotCompiled("it gives other numbers when compiled")

    def _updated(self, w: ndarray, x: ndarray, compiled: Callable | None) -> ndarray:
        p = self._function.reals(self.parameters)
        with suppress(Exception):  # then Python repeats the call, to find the line at fault
            if compiled and (new := compiled(w.copy(), x, p)).shape == w.shape and np.isfinite(new).all():
                return new
        with interruptible(self._function.filename):
            return self._function.next_weights(self._call, w, x, p)

    def explanation(self) -> str:
        return self._note


class BatchRule(_BatchRule):
    """The rule gets w, and x as (samples, channels)."""

    def __init__(self, function: UserFunction, parameters: Settings, problem: Problem) -> None:
        require_memory(8 * problem.x.size, "running this rule")
        self._rms = common_rms(problem.x)
        super().__init__(function, parameters, problem, first_weights(parameters, problem, self._rms))
        self._x = np.divide(problem.x, self._rms, dtype=float, order="C")
        self._x.flags.writeable = False
        self._prepare(self.state.w, self._x)

    def step(self) -> None:
        w = self.state.w
        self._prepare(w, self._x)
        if np.isfinite(w).all():
            w[...] = self._updated(w, self._x, self._compiled)

    def demixer(self) -> Demixer:
        return FirDemixer(np.atleast_3d(self.state.w / self._rms))


class FrequencyRule(_BatchRule):
    """The rule gets one bin's complex w, and x as (frames, channels); or `all_bins`, along a first axis."""

    def __init__(self, function: UserFunction, all_bins: bool, parameters: Any, problem: Problem) -> None:
        stft = StftParameters(fft_size=parameters.fft_size, hop=parameters.hop).stft(
            problem.sample_rate, len(problem.x)
        )
        w = np.tile(np.eye(problem.n_sources, dtype=complex), (stft.n_bins, 1, 1))
        super().__init__(function, parameters, problem, w)
        self._spectra = spectra = MixtureSpectra(problem.x, stft)
        require_memory(6 * spectra.x.nbytes, "running this rule")
        x = np.ascontiguousarray(tiles.complex_from_tiles(spectra.x, stft.n_bins).T, complex)
        rms = np.array([np.linalg.norm(each) for each in x]) / np.sqrt(x[0].size)
        self._gains = 1 / np.maximum(rms, 1e-9 * rms.max() or 1.0)[:, None, None]
        self._x = np.multiply(x, self._gains, out=x)
        self._x.flags.writeable = False
        self._parts = [slice(None)] if all_bins else range(stft.n_bins)
        self._prepare_for_a_part()

    def _prepare_for_a_part(self) -> None:
        part = self._parts[len(self._parts) // 4]
        self._prepare(self.state.w[part], self._x[part])

    def step(self) -> None:
        w = self.state.w
        self._prepare_for_a_part()
        for part in self._parts if np.isfinite(w).all() else ():
            check_cancelled()
            w[part] = self._updated(w[part], self._x[part], self._compiled)

    def demixer(self) -> Demixer:
        spectra, w, n = self._spectra, self.state.w, self.problem.n_sources
        if not np.abs(w).max() < 1e12:  # diverged, which projection back would hide
            return SpectralDemixer(np.full_like(w, np.nan), spectra.stft.fft_size, spectra.stft.hop)
        tiled = spectra.starting_from(w * self._gains * spectra.gain)
        if self.parameters.align:
            align_bins(spectra, tiled, n, self.problem.sample_rate)
        return spectra.demixer(tiled, n)
