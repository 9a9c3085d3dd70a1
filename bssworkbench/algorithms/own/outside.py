"""Runs an outside method that gives only the separated signals, and finds a demixer that stands for it."""

from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from numpy import ndarray

from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer, multiply
from bssworkbench.algorithms.own.function import UserFunction
from bssworkbench.algorithms.own.mistakes import interruptible, reported
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.limits import MAX_CHANNELS, require_memory
from bssworkbench.base.settings import Settings

_EXACT = 1e-8  # the share of an output's power that a matrix may miss, and still be the method itself
_RIDGE = 1e-9


@dataclass(frozen=True, eq=False)
class FittedDemixer(SpectralDemixer):
    """On `mixture`, the method's own `outputs`. On any other signal, and in a file, the nearest filters.

    The method may be nonlinear, as masking is, so the filters alone would not do it justice.
    """

    output_axes: ClassVar = {"matrices": 1, "outputs": 1}

    mixture: ndarray = field(kw_only=True)
    outputs: ndarray = field(kw_only=True)

    def apply(self, x: ndarray) -> ndarray:
        if not np.array_equal(x, self.mixture):
            return super().apply(x)
        if not (self.microphones and self.components):
            return self.outputs.copy()
        gains = self.components.mixing[:, self.microphones].diagonal(0, 1, 2).T  # (outputs, bins)
        return self.stft.filter(self.outputs, lambda spectra: gains[:, None] * spectra, len(gains))

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        assert self.components
        return replace(self, matrices=self.components.matrices(microphones), microphones=microphones)

    def reordered(self, order: Any) -> "FittedDemixer":
        assert self.components
        order = list(order)
        components = Components(self.components.rows[:, order], self.components.mixing[..., order])
        return replace(super().reordered(order), components=components)

    @property
    def norm(self) -> float:
        return float(np.linalg.norm(self.matrices))

    def to_arrays(self) -> dict[str, Any]:
        return {
            name: value for name, value in super().to_arrays().items() if name not in ("mixture", "outputs")
        }


def _regression(targets: ndarray, inputs: ndarray) -> ndarray:
    """In each bin, the least-squares matrix from inputs to targets, which are (channels, frames, bins)."""
    targets, inputs = targets.transpose(2, 0, 1).astype(complex), inputs.transpose(2, 0, 1).astype(complex)
    covariance = inputs @ inputs.conj().mT
    powers = covariance.diagonal(0, 1, 2).real
    covariance += (_RIDGE * powers + 1e-100)[..., None] * np.eye(powers.shape[1])
    return np.linalg.solve(covariance, inputs @ targets.conj().mT).conj().mT.astype(np.complex64)


@dataclass
class State:
    demixer: Demixer
    note: str = ""
    done: bool = False


class OutsideMethod(BatchAlgorithm[Any]):
    """Its one step calls the function."""

    state: State

    def __init__(self, function: UserFunction, parameters: Settings, problem: Problem) -> None:
        super().__init__(parameters, problem)
        self._function = function
        self.state = State(FirDemixer.from_matrix(np.eye(problem.n_sources, problem.n_microphones)))

    @property
    def n_steps(self) -> int:
        return 1

    @property
    def converged(self) -> bool:
        return self.state.done

    def step(self) -> None:
        x = self.problem.x
        require_memory(160 * x.size, "running an outside method")
        y = self._outputs()
        y *= (x.std() or 1) / np.where(y.std(axis=0) > 0, y.std(axis=0), 1)  # projection back sets the level
        centred_x, centred_y = x - x.mean(axis=0, dtype=float), y - y.mean(axis=0)
        matrix = np.linalg.lstsq(centred_x, centred_y)[0]
        if ((centred_y - centred_x @ matrix).var(axis=0) <= _EXACT * y.var(axis=0)).all():
            self.state = State(FirDemixer.from_matrix(matrix.T), done=True)
            return
        if not self.problem.is_sound:
            note = (
                "The method is not linear, so the components are those of the matrix that is nearest to it."
            )
            self.state = State(FirDemixer.from_matrix(matrix.T), note, done=True)
            return
        stft = StftParameters().stft(self.problem.sample_rate, len(x))
        inputs, outputs = stft.analyse(x), stft.analyse(y)
        rows = _regression(outputs, inputs)
        missed = np.linalg.norm(outputs - multiply(rows.transpose(1, 2, 0), inputs)) / np.linalg.norm(outputs)
        components = Components(rows, _regression(inputs, outputs))
        demixer = FittedDemixer(rows, stft.fft_size, stft.hop, components, mixture=x, outputs=y)
        note = (
            "The sound, SDR and SAR are of the method's own outputs. Curves, filter views and the saved "
            f"demixer are of the nearest fixed filters, which explain {1 - missed**2:.1%} of their power."
        )
        self.state = State(demixer, note, done=True)

    def _outputs(self) -> ndarray:
        """(samples, sources), as long as the mixture."""
        function, problem, length = self._function, self.problem, len(self.problem.x)
        call = function.bound(self.parameters, "x, sample_rate, n_sources, p")
        with reported(function.filename), interruptible(function.filename):
            result = call(
                problem.x.astype(float),
                problem.sample_rate,
                problem.n_sources,
                function.reals(self.parameters),
            )
        y = function.numbers(result, "the sources, as (samples, sources)")
        shape = y.shape
        y = y[:, None] if y.ndim == 1 else y.T if y.ndim == 2 and shape[0] < shape[1] else y
        # An STFT pads or drops up to a window at the end.
        if (
            y.ndim != 2
            or not 1 <= y.shape[1] <= max(MAX_CHANNELS, problem.n_microphones)
            or abs(len(y) - length) > max(length // 10, 8192)
            or 2 * len(y) < length
        ):
            raise function.mistake(f"the function returns shape {shape}, not ({length}, sources)", True)
        if not np.isfinite(y).all():
            raise function.mistake("the sources that the function returns hold NaN or infinity", True)
        if not y.any():
            raise function.mistake("the sources that the function returns are all zero", True)
        return np.pad(y[:length].astype(float), ((0, max(0, length - len(y))), (0, 0)))

    def demixer(self) -> Demixer:
        return self.state.demixer

    def explanation(self) -> str:
        return self.state.note
