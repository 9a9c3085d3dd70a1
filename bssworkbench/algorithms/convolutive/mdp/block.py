"""Matsuoka's Eq. 8 averaged over blocks through the FFT, with a step of its own for each frequency.

With unit curvatures `direction` is exactly that average. The score, the curvatures and the clipping are not
the paper's. Given the outputs, the rows of W are independent, so they are shared among the cores.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.base import BatchAlgorithm, Problem
from bssworkbench.algorithms.convolutive.mdp.conditioning import conditioned, conditioner, noise_spectrum
from bssworkbench.algorithms.convolutive.mdp.parameters import Parameters
from bssworkbench.algorithms.convolutive.mdp.spectra import Layout, combine, direction, local_score
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.limits import require_memory

_BLOCKS = 2  # averaged in one update
_ROWS = 4  # in one job for the pool
_SCORE_SECONDS = 0.02
_LARGEST_CHANGE = 0.1  # of a row in one update, relative to its norm
_SMOOTHING = 9  # bins
_SPECTRAL_FLOOR = 0.03  # of the mean


@dataclass(frozen=True, eq=False)
class Curvature:
    """What steps are divided by. Measured over a whole pass: following the latest block biases the rule."""

    slope: np.ndarray  # (outputs,) the mean of φ′
    power: np.ndarray  # [output, bin] the outputs' spectra


@dataclass
class State:
    taps: np.ndarray  # [output, input, L1 + τ]
    curvature: Curvature | None = None
    passes: int = 0


class Pass:
    """The working arrays of one pass. The algorithm's state changes only when the pass is complete."""

    def __init__(self, layout: Layout, taps: np.ndarray, window: int) -> None:
        n = len(taps)
        self.layout, self.window = layout, window
        self.taps = taps.copy()
        self.w = layout.forward(taps)
        self.next_w = np.empty_like(self.w)
        self.y = np.empty((_BLOCKS, n, self.w.shape[2]), np.complex64)
        self.errors = np.empty((_BLOCKS, 2, *self.y.shape[1:]), np.complex64)  # of φ, and of y − x
        self.slope, self.power = np.zeros(n), np.zeros(self.y.shape[1:], np.float32)

    def analyse(
        self, frames: list[tuple[np.ndarray, np.ndarray]], slot: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find one block's transforms. Returns its share of the curvature."""
        x, spectrum = frames[slot]
        layout, y = self.layout, self.y[slot]
        combine(self.w, spectrum, y)
        errors = np.zeros((2, len(y), layout.n_fft), np.float32)
        slope = local_score(layout.inverse(y), x, layout.first, self.window, errors)
        self.errors[slot] = layout.forward(errors)
        return slope, y.real**2 + y.imag**2


class BlockMdp(BatchAlgorithm[Parameters]):
    state: State

    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        super().__init__(parameters, problem)
        p, x, n = parameters, problem.x, problem.n_sources
        require_memory(32 * x.size, "mdp")
        self._layout = layout = Layout.fitting(p.l1, p.l2)
        whitener = conditioner(x, p.prewhitening)
        self._noise = noise_spectrum(x, whitener, layout.n_fft).astype(np.float32)
        self._frames = layout.frames(conditioned(np.pad(x, ((p.prewhitening, 0), (0, 0))), whitener))
        self._window = max(round(_SCORE_SECONDS * problem.sample_rate), 1)
        self._taper = p.relative_steps().astype(np.float32)
        taps = np.zeros((n, n, p.n_taps), np.float32)
        taps[:, :, p.l1] = np.eye(n)
        self.state = State(taps)

    @property
    def n_steps(self) -> int:
        return math.ceil(self.parameters.passes)

    def step(self) -> None:
        """One pass, through the blocks in a random order."""
        state = self.state
        curvature = state.curvature or self._pass(None)[1]
        self.state = State(*self._pass(curvature), state.passes + 1)

    def demixer(self) -> FirDemixer:
        own = tuple(range(self.problem.n_sources))  # minimal distortion leaves source i at microphone i
        return FirDemixer(self.state.taps.astype(float), self.parameters.l1, microphones=own)

    def _pass(self, curvature: Curvature | None) -> tuple[np.ndarray, Curvature]:
        """The taps after a pass, and the curvature met on the way. Without a curvature it only measures."""
        work = Pass(self._layout, self.state.taps, self._window)
        order = np.random.default_rng(self.state.passes).permutation(len(self._frames))
        groups = [slice(first, first + _ROWS) for first in range(0, len(work.taps), _ROWS)]
        for first in range(0, len(order), _BLOCKS):
            frames = [self._frames[index] for index in order[first : first + _BLOCKS]]
            for slope, power in parallel_map(partial(work.analyse, frames), range(len(frames))):
                work.slope += slope
                work.power += power
            if curvature:
                progress = min((self.state.passes + first / len(order)) / self.n_steps, 1)
                step = self.parameters.step_size * 0.1**progress
                parallel_map(partial(self._update, work, len(frames), curvature, step), groups)
                work.w, work.next_w = work.next_w, work.w
        power = work.power / (len(order) * self._layout.n_fft)
        padded = np.pad(power, ((0, 0), (_SMOOTHING // 2,) * 2), "reflect")
        smooth = np.lib.stride_tricks.sliding_window_view(padded, _SMOOTHING, axis=1).mean(axis=2)
        floor = _SPECTRAL_FLOOR * power.mean(axis=1, keepdims=True) + 1e-6
        return work.taps, Curvature(work.slope / len(order), smooth + floor)

    def _update(self, work: Pass, n_blocks: int, curvature: Curvature, step: float, rows: slice) -> None:
        p, taps = self.parameters, work.taps[rows]
        spectra = direction(
            rows.start, len(taps), work.w, work.y[:n_blocks], work.errors[:n_blocks],
            curvature.slope, curvature.power, p.rule == "amari", p.beta, p.epsilon * self._noise,
        )  # fmt: skip
        change = self._layout.inverse(spectra)[..., : p.n_taps] * self._taper
        sizes = np.einsum("ijk,ijk->i", taps, taps) / (np.einsum("ijk,ijk->i", change, change) + 1e-20)
        taps -= np.minimum(step, _LARGEST_CHANGE * np.sqrt(sizes))[:, None, None] * change
        work.next_w[rows] = self._layout.forward(taps)
