"""Separation with one window length: IVA, then ever more local source models, with the order repaired."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.permutations import aligning_order
from bssworkbench.algorithms.spectral import auxiva
from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.dsp import tiles
from bssworkbench.dsp.lanes import LANES
from bssworkbench.dsp.stft import Stft

SWEEPS = 5  # in one stage
_BAND = 60.0  # Hz over which a source's loudness is taken to be shared
_BROADBAND = 0.1  # the weight, beside that, of its loudness over all frequencies
_FLOOR = 1e-3  # of its mean


def whole_spectrum(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """One loudness for all bins of a source: crude, but it keeps most of them in order."""
    iva = auxiva.AuxIva(auxiva.Parameters(), problem, seen, w)
    for _ in range(SWEEPS):
        iva.step()


def bin_by_bin(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """Laplacian ICA in each bin, which frees the bins that the shared loudness describes badly."""
    for _ in range(SWEEPS):
        powers = seen.powers(w, problem.n_sources)

        def to_variances(run: slice, powers: np.ndarray = powers) -> None:
            part = powers[run]
            part /= _means(part)
            part += _FLOOR
            np.sqrt(part, out=part)

        tiles.map_tiles(to_variances, powers)
        seen.update(w, powers)


def band_by_band(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    """A Gaussian whose variance is the output's own spectrogram, smoothed over frequency."""
    from scipy.ndimage import uniform_filter1d

    width = int(_BAND * seen.stft.fft_size / problem.sample_rate / LANES) | 1
    for _ in range(SWEEPS):
        powers = seen.powers(w, problem.n_sources)
        by_tile = (powers @ (1 / LANES / _means(powers)).mT)[..., 0]
        broadband = np.tensordot(seen.votes.sum(axis=1), by_tile, 1)
        powers[:] = (uniform_filter1d(by_tile, width, axis=0) + _BROADBAND * broadband + _FLOOR)[..., None]
        seen.update(w, powers)


def reorder(seen: Observation, problem: Problem, w: np.ndarray) -> None:
    n_sources, n_bins = problem.n_sources, seen.stft.n_bins
    matrices = seen.matrices(w)
    gram = (matrices * seen.power) @ matrices.conj().mT / seen.gain**2
    reach = np.linalg.inv(gram).diagonal(0, 1, 2).real  # the power that a unit output has at the microphones
    powers = seen.powers(w, n_sources).transpose(0, 3, 1, 2).reshape(-1, n_sources, seen.n_frames)[:n_bins]
    powers *= reach[:, :n_sources, None].astype(np.float32)
    order = aligning_order(powers, problem.sample_rate)
    matrices[:, :n_sources] = np.take_along_axis(matrices, order[..., None], axis=1)
    w[:] = seen.starting_from(matrices)


STAGES = (*[whole_spectrum] * 3, *[bin_by_bin] * 2, reorder, *[band_by_band] * 2, reorder)


@dataclass
class NarrowbandTrial:
    """Separates as many outputs as there are microphones, up to eight, and keeps the strongest."""

    n_steps: ClassVar[int] = len(STAGES)

    fft_size: int
    n_sources: int
    w: np.ndarray | None = None  # see Observation
    images: np.ndarray | None = None  # (bins, rows, microphones), strongest first, scaled to microphone 1
    steps: int = 0

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.fft_size // 4)

    @property
    def demixer(self) -> SpectralDemixer:
        assert self.images is not None
        return SpectralDemixer(self.images[:, : self.n_sources], self.fft_size, self.stft.hop)

    def step(self, excerpt: Excerpt) -> None:
        seen = excerpt.analysis(Observation, self.stft)
        n_rows = min(excerpt.x.shape[1], MAX_SOURCES)
        if self.w is None:
            self.w = seen.initial(n_rows)
        STAGES[self.steps](seen, Problem(excerpt.x, excerpt.sample_rate, n_rows), self.w)
        self.steps += 1
        images = seen.demixer(self.w, n_rows).matrices
        if n_rows > self.n_sources:
            strengths = np.vecdot(images, images @ seen.covariances()).real.sum(axis=0)
            images = images[:, np.argsort(-strengths)]
        self.images = images


def _means(powers: np.ndarray) -> np.ndarray:
    """Over the frames of (tiles, sources, frames, lanes); never zero."""
    n_frames = powers.shape[2]
    return np.full((1, n_frames), 1 / n_frames, np.float32) @ powers + 1e-30
