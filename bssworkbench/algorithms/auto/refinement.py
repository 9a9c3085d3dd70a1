"""Long filters fitted to a source model at a short window.

A room needs filters of a second or so, but in windows that long every source sounds all the time and
little tells them apart. Here the outputs y are resynthesised and analysed again in short windows, where
they are sparse, and taken to be Gaussian with their own local power r as variance. The score ψ = y / r
goes back to the long windows. Separated outputs have G_ij = Σ ψ_i y_j* = 0 in every bin, and a Newton
step towards that, with curvature h_ij = Σ |y_j|² / r_i, moves sound from one output to another. So the
outputs always add up to a microphone, and no scale has to be restored.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.narrowband import NarrowbandTrial, interpolated
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.spectrograms import local_power, short_stft
from bssworkbench.dsp.stft import Stft

_ITERATIONS = 3  # in one step
_FLOORS = (5e-3, 3e-4)  # added to r at the first and the last step: the cross-talk assumed to remain
_STEP_SIZE = 0.8
_MOMENTUM = 0.65
_SMOOTHING = 16  # bins
_SUM = -1  # in place of a microphone: the sum of several
_SUMS = 8  # the most partial sums to keep, however many blocks there are


@dataclass
class RefinementTrial:
    """Its filters are complex64 [row, microphone, bin]."""

    n_steps: ClassVar[int] = 5

    fft_size: int
    n_sources: int
    microphones: tuple[int, ...]  # at which each source is refined
    outputs: dict[int, np.ndarray]  # by microphone: the sources and a row for the rest, which add up to it
    spare: np.ndarray  # what the spare microphones hear besides the sources
    velocities: dict[int, np.ndarray]
    components: Components | None  # for the images at other microphones, unless the inverse gives them
    steps: int = 0

    @classmethod
    def starting_from(
        cls, trial: NarrowbandTrial, fft_size: int, microphones: tuple[int, ...] = ()
    ) -> "RefinementTrial":
        """With no microphone to spare, any reference that holds every source serves all microphones."""
        assert trial.rows is not None
        start, (n_sources, n_microphones) = trial.demixer, trial.demixer.shape
        microphones = microphones or (0,) * n_sources

        def longer(matrices: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(interpolated(matrices, fft_size).transpose(1, 2, 0), np.complex64)

        outputs = {m: longer(start.source_components().matrices((m,) * n_sources)) for m in set(microphones)}
        for m, images in outputs.items() if n_sources < n_microphones else ():
            rest = -images.sum(axis=0, keepdims=True)
            rest[0, m] += 1
            outputs[m] = np.concatenate([images, rest])
        if n_sources == n_microphones and len(outputs) > 1:
            outputs, microphones = {_SUM: np.sum(list(outputs.values()), axis=0)}, (_SUM,) * n_sources
        velocities = {m: np.zeros_like(images) for m, images in outputs.items()}
        components = start.components if n_sources < n_microphones else None
        spare = longer(trial.rows[:, n_sources:])
        return cls(fft_size, n_sources, microphones, outputs, spare, velocities, components)

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.fft_size // 3)

    @property
    def demixer(self) -> SpectralDemixer:
        rows = (
            np.array([self.outputs[m][n] for n, m in enumerate(self.microphones)]).transpose(2, 0, 1).copy()
        )
        return SpectralDemixer(
            rows,
            self.fft_size,
            self.stft.hop,
            self.components,
            microphones=None if _SUM in self.microphones else self.microphones,
        )

    def step(self, excerpt: Excerpt) -> None:
        floors = np.geomspace(*_FLOORS, self.n_steps * _ITERATIONS).reshape(self.n_steps, -1)
        for _ in self.iterate(excerpt, floors[self.steps]):
            pass
        self.steps += 1

    def iterate(self, excerpt: Excerpt, floors: np.ndarray) -> Iterator[None]:
        """One Newton step for each floor on r, with a pause before each."""
        long = excerpt.analysis(LongWindows, self.stft)
        spare, own = long.whitening(self.spare)[:, None] * self.spare, np.arange(self.n_sources)
        for microphone, outputs in self.outputs.items():
            gains, velocity = long.whitening(outputs)[:, None], self.velocities[microphone]
            for floor in floors:
                yield
                white = gains * outputs
                references = np.concatenate([white[: self.n_sources], spare])
                gradient, curvature = long.derivatives(white, references, excerpt.sample_rate, float(floor))
                curvature[own, own] += np.abs(gradient[own, own])
                gradient[own, own] = 0  # an output is never filtered by itself: projection back fixes that
                moves = _newton_moves(gradient * gains, curvature * gains**2)
                velocity *= _MOMENTUM
                velocity -= _STEP_SIZE * np.einsum("ijf,jmf->imf", moves, references)
                outputs += velocity


def _newton_moves(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """How much of each reference to take from each output, such that the outputs' sum stays as it is."""
    moves, inverse = gradient / curvature, 1 / curvature
    return moves - inverse / inverse.sum(axis=0) * moves.sum(axis=0)


class LongWindows:
    """A recording's spectra in long windows; immutable. Filters are complex64 [row, microphone, bin]."""

    def __init__(self, x: np.ndarray, stft: Stft) -> None:
        self._stft = stft
        self._n_samples = len(x)
        self._blocks = stft.blocks(len(x))
        self._spectra = stft.analyse(x)

    def whitening(self, rows: np.ndarray) -> np.ndarray:
        """(rows, bins) smooth gains that give each output unit power, so that no loud band masks the next."""
        from scipy.ndimage import uniform_filter1d

        def block_power(frames: slice) -> np.ndarray:
            parts = self._filtered(rows, frames).view(np.float32)
            return np.einsum("itf,itf->if", parts, parts)

        parts = np.sum(parallel_map(block_power, self._blocks), axis=0, dtype=float)
        power = (parts[:, ::2] + parts[:, 1::2]) / self._spectra.shape[1]
        power = uniform_filter1d(uniform_filter1d(power, _SMOOTHING), _SMOOTHING)
        return ((power + 1e-7 * power.mean(axis=1, keepdims=True) + 1e-12) ** -0.5).astype(np.float32)

    def derivatives(
        self, outputs: np.ndarray, references: np.ndarray, sample_rate: int, floor: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """G and h, each [output, reference, bin], for white `outputs` whose r is at least `floor`."""
        stft, short = self._stft, short_stft(sample_rate)
        score, weights = self._score(outputs, short, floor)
        shape = (len(outputs), len(references), stft.n_bins)
        position = np.linspace(0, short.n_bins - 1.001, stft.n_bins, dtype=np.float32)

        def add_up(first: int) -> tuple[np.ndarray, np.ndarray]:
            gradient, curvature = np.zeros(shape, np.complex64), np.full(shape, 1e-6, np.float32)
            for frames in self._blocks[first::_SUMS]:
                scores, y = stft.analyse_block(score, frames), self._filtered(references, frames)
                _accumulate(scores, y, self._averaged(weights, short, frames), position, gradient, curvature)
            return gradient, curvature

        gradients, curvatures = zip(*parallel_map(add_up, range(len(self._blocks))[:_SUMS]), strict=True)
        return reduce(np.add, gradients), reduce(np.add, curvatures)

    def _filtered(self, rows: np.ndarray, frames: slice) -> np.ndarray:
        filtered = np.zeros((len(rows), frames.stop - frames.start, rows.shape[2]), np.complex64)
        _filter(rows, self._spectra, frames.start, filtered)
        return filtered

    def _score(self, outputs: np.ndarray, short: Stft, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The signals ψ, and 1 / r as (outputs, short frames, short bins)."""
        shape = (self._n_samples, len(outputs))
        y = self._stft.synthesise_blocks(lambda frames: self._filtered(outputs, frames), *shape)
        weights = np.empty((len(outputs), short.n_frames(len(y)), short.n_bins), np.float32)
        mean_power = short.fft_size / self._stft.fft_size

        def weighted(frames: slice) -> np.ndarray:
            spectra = short.analyse_block(y, frames)
            spectra *= np.divide(1, local_power(spectra) + floor * mean_power, out=weights[:, frames])
            return spectra

        return short.synthesise_blocks(weighted, *shape), weights

    def _averaged(self, weights: np.ndarray, short: Stft, frames: slice) -> np.ndarray:
        """Average `weights` over the short frames in each long one, under the long window squared."""
        size = self._stft.fft_size
        short_times = (np.arange(weights.shape[1]) + 1) * short.hop - short.fft_size / 2
        long_times = (np.arange(frames.start, frames.stop) + 1) * self._stft.hop - size / 2
        near = slice(*np.searchsorted(short_times, [long_times[0] - size, long_times[-1] + size]))
        offsets = np.clip((short_times[near] - long_times[:, None]) / size, -0.5, 0.5).astype(np.float32)
        shares = np.cos(np.pi * offsets) ** 4 + 1e-9
        return shares / shares.sum(axis=1, keepdims=True) @ weights[:, near]


@kernel
def _filter(rows: np.ndarray, spectra: np.ndarray, first: int, filtered: np.ndarray) -> None:
    for t in range(filtered.shape[1]):
        for i in range(len(rows)):
            total = filtered[i, t]
            for m in range(len(spectra)):
                gain, x = rows[i, m], spectra[m, first + t]
                for f in range(len(total)):
                    total[f] += gain[f] * x[f]


@kernel
def _accumulate(
    scores: np.ndarray,
    references: np.ndarray,
    weights: np.ndarray,
    position: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Add a block of frames to G and h. `position` is where each long bin lies among the short ones."""
    n_outputs, n_frames, n_bins = scores.shape
    weight = np.empty(n_bins, np.float32)
    for t in range(n_frames):
        for i in range(n_outputs):
            coarse, score = weights[i, t], scores[i, t]
            for f in range(n_bins):
                below = np.uint32(position[f])
                lower, upper = coarse[below], coarse[below + np.uint32(1)]
                weight[f] = lower + (position[f] - np.float32(below)) * (upper - lower)
            for j in range(len(references)):
                y, g, h = references[j, t], gradient[i, j], curvature[i, j]
                for f in range(n_bins):
                    g[f] += score[f] * y[f].conjugate()
                    h[f] += weight[f] * (y[f].real * y[f].real + y[f].imag * y[f].imag)
