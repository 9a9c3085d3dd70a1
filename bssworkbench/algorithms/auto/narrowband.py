"""Separation with one window length: IVA, then ever more local source models, with the order repaired."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from bssworkbench._jit.simd import LANES
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.auto.grouping import Grouping
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.spectral import auxiva
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft

_SWEEPS = 5  # in one stage
_BAND = 60.0  # Hz over which a source's loudness is taken to be shared
_BROADBAND = 0.1  # the weight, beside that, of its loudness over all frequencies
_FLOOR = 1e-3  # of its mean


def whole_spectrum(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """One loudness for all bins of a source: crude, but it keeps most of them in order."""
    iva = auxiva.AuxIva(auxiva.Parameters(model="gauss", mend_order=False), problem, seen, w)
    for _ in range(_SWEEPS):
        iva.step()


def bin_by_bin(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """Laplacian ICA in each bin, which frees the bins that the shared loudness describes badly."""
    for _ in range(_SWEEPS):
        powers = seen.powers(w, problem.n_sources)
        tiles.map_tiles(partial(_to_magnitudes, powers), powers)
        seen.update(w, powers)


def band_by_band(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """A Gaussian whose variance is the output's own spectrogram, smoothed over frequency."""
    from scipy.ndimage import uniform_filter1d

    width = int(_BAND * seen.stft.fft_size / problem.sample_rate / LANES) | 1
    for _ in range(_SWEEPS):
        powers = seen.powers(w, problem.n_sources)
        by_tile = (powers @ (1 / LANES / _means(powers)).mT)[..., 0]
        broadband = np.tensordot(seen.votes.sum(axis=1), by_tile, 1)
        powers[:] = (uniform_filter1d(by_tile, width, axis=0) + _BROADBAND * broadband + _FLOOR)[..., None]
        seen.update(w, powers)


def reorder(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    w[:] = seen.aligned(w, problem.n_sources, problem.sample_rate)


_POLISH = (band_by_band, band_by_band, reorder)
_FROM_NOTHING = (*[whole_spectrum] * 3, *[bin_by_bin] * 2, reorder, *_POLISH)
_FROM_SHORTER = _POLISH * 2


@dataclass
class NarrowbandTrial:
    """Separates `n_rows` outputs and takes the strongest for the sources. The rest collect echo and noise.

    Matrices are (bins, rows, microphones).
    """

    fft_size: int
    n_sources: int
    n_rows: int
    continues: bool = False  # from a shorter window's rows, whose order over frequency is easier to get right
    rows: np.ndarray | None = None  # sources first; each as the microphone that hears it best
    images: np.ndarray | None = None  # the sources with their echoes, as microphone 1 hears them
    w: np.ndarray | None = None  # see Observation
    n_found: int = 0  # how many rows seem to be sources, once it has finished
    steps: int = 0

    @property
    def n_steps(self) -> int:
        return len(self._stages)

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.fft_size // 4)

    @property
    def demixer(self) -> SpectralDemixer:
        assert self.images is not None
        return SpectralDemixer(self.images, self.fft_size, self.stft.hop)

    @property
    def _stages(self) -> tuple[Callable[[Observation, Problem, np.ndarray], None], ...]:
        return _FROM_SHORTER if self.continues else _FROM_NOTHING

    def step(self, excerpt: Excerpt) -> None:
        seen = excerpt.analysis(Observation, self.stft)
        if self.w is None:
            self.w = seen.starting_from(
                seen.matrices(seen.initial(self.n_rows))[:, : self.n_rows]
                if self.rows is None
                else interpolated(self.rows, self.fft_size)
            )
        self._stages[self.steps](seen, Problem(excerpt.x, excerpt.sample_rate, self.n_rows), self.w)
        self.steps += 1
        if self.steps < self.n_steps:
            self.images = seen.demixer(self.w, self.n_sources).matrices
        else:
            self._finish(seen, self.w, excerpt.sample_rate)

    def _finish(self, seen: Observation, w: np.ndarray, sample_rate: int) -> None:
        matrices, mixing = seen.matrices(w), seen.mixing(w) * (seen.levels / seen.gain)[:, None]
        grouping = Grouping(seen, w, sample_rate)
        order = grouping.ranking(self.n_sources)
        nearest = mixing[:, grouping.nearest_microphones, np.arange(self.n_rows)]
        self.rows = (nearest[..., None] * matrices).astype(np.complex64)[:, order]
        images = (mixing[:, 0, :, None] * matrices).astype(np.complex64)
        self.images = grouping.membership(order[: self.n_sources]) @ images
        self.n_found = int(grouping.seem_sources.sum())


def count_sources(excerpt: Excerpt, n_rows: int, fft_size: int) -> int:
    """Nearly as many as the rows counts as all: in a crowded mixture, a real source can look like echo."""
    trial = NarrowbandTrial(fft_size, n_rows, n_rows)
    for _ in range(trial.n_steps):
        trial.step(excerpt)
    return max(trial.n_found, 2) if 3 * trial.n_found <= 2 * n_rows else n_rows


def interpolated(matrices: np.ndarray, fft_size: int) -> np.ndarray:
    """The same filters at the bins of a longer window."""
    return FirMatrix.from_response(matrices, len(matrices) - 1).response(fft_size)


def _to_magnitudes(powers: np.ndarray, run: slice) -> None:
    part = powers[run]
    part /= _means(part)
    part += _FLOOR
    np.sqrt(part, out=part)


def _means(powers: np.ndarray) -> np.ndarray:
    """Over the frames of (tiles, sources, frames, lanes); never zero."""
    n_frames = powers.shape[2]
    return np.full((1, n_frames), 1 / n_frames, np.float32) @ powers + 1e-30
