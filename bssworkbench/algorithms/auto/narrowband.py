"""Separation with one window length: IVA, then ever more local source models, with permutation alignment."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE
from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.auto.classification import OutputClassifier
from bssworkbench.algorithms.auto.directions import Talker, matching_outputs
from bssworkbench.algorithms.auto.excerpt import Excerpt
from bssworkbench.algorithms.base import Problem
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.permutations import align_bins
from bssworkbench.algorithms.spectral import auxiva
from bssworkbench.dsp import tiles
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft

_ITERATIONS = 5  # in one stage
_BAND = 60.0  # Hz over which a source's loudness is taken to be shared
_BROADBAND = 0.1  # the weight, beside that, of its loudness over all frequencies
_FLOOR = 1e-3  # added to a variance whose mean is 1


def whole_spectrum(spectra: MixtureSpectra, problem: Problem, w: np.ndarray) -> None:
    """IVA: one variance for all bins of a source. It is coarse, but leaves few permutations."""
    iva = auxiva.AuxIva(auxiva.Parameters(model="gauss", mend_order=False), problem, spectra, w)
    for _ in range(_ITERATIONS):
        iva.step()


def bin_by_bin(spectra: MixtureSpectra, problem: Problem, w: np.ndarray) -> None:
    """Laplace ICA in each bin, which improves the bins that IVA's variance describes badly."""
    for _ in range(_ITERATIONS):
        powers = spectra.powers(w, problem.n_sources)
        tiles.map_tiles(partial(_to_magnitudes, powers), powers)
        auxiva.update_demixing(spectra, w, powers)


def band_by_band(spectra: MixtureSpectra, problem: Problem, w: np.ndarray) -> None:
    """A Gaussian whose variance is the output's own spectrogram, smoothed over frequency."""
    from scipy.ndimage import uniform_filter1d

    width = int(_BAND * spectra.stft.fft_size / problem.sample_rate / VECTOR_SIZE) | 1
    for _ in range(_ITERATIONS):
        powers = spectra.powers(w, problem.n_sources)
        by_tile = (powers @ (1 / VECTOR_SIZE / _means(powers)).mT)[..., 0]
        broadband = np.tensordot(spectra.bin_weights.sum(axis=1), by_tile, 1)
        powers[:] = (uniform_filter1d(by_tile, width, axis=0) + _BROADBAND * broadband + _FLOOR)[..., None]
        auxiva.update_demixing(spectra, w, powers)


def align(spectra: MixtureSpectra, problem: Problem, w: np.ndarray) -> None:
    align_bins(spectra, w, problem.n_sources, problem.sample_rate)


_BAND_STAGES = (band_by_band, band_by_band, align)
_COLD_STAGES = (*[whole_spectrum] * 3, *[bin_by_bin] * 2, align, *_BAND_STAGES)
_WARM_STAGES = _BAND_STAGES * 2


@dataclass
class NarrowbandTrial:
    """Separates `n_rows` outputs and takes the strongest for the sources. The rest collect echo and noise.

    Matrices are (bins, rows, microphones).
    """

    fft_size: int
    n_sources: int
    n_rows: int
    warm_start: bool = False  # from a shorter window's `rows`, whose permutations are easier to align
    talkers: Sequence[Talker] = ()  # whose rows are sources, however faint
    rows: np.ndarray | None = None  # sources first; each projected back to its nearest microphone
    watched: bool = False  # it has a demixer after every step, not only after the last
    found: SpectralDemixer | None = None  # once it has finished, the sources include their echoes
    w: np.ndarray | None = None  # see MixtureSpectra
    steps: int = 0

    @property
    def n_steps(self) -> int:
        return len(self._stages)

    @property
    def stft(self) -> Stft:
        return Stft(self.fft_size, self.fft_size // 4)

    @property
    def demixer(self) -> SpectralDemixer:
        assert self.found
        return self.found

    @property
    def _stages(self) -> tuple[Callable[[MixtureSpectra, Problem, np.ndarray], None], ...]:
        return _WARM_STAGES if self.warm_start else _COLD_STAGES

    def step(self, excerpt: Excerpt) -> None:
        spectra = excerpt.analysis(MixtureSpectra, self.stft)
        if self.w is None:
            self.w = spectra.starting_from(
                spectra.matrices(spectra.initial(self.n_rows))[:, : self.n_rows]
                if self.rows is None
                else interpolated(self.rows, self.fft_size)
            )
        self._stages[self.steps](spectra, Problem(excerpt.x, excerpt.sample_rate, self.n_rows), self.w)
        self.steps += 1
        if self.steps == self.n_steps:
            self._finish(spectra, self.w, excerpt.sample_rate)
        elif self.watched:
            self.found = spectra.demixer(self.w, self.n_sources)

    def _finish(self, spectra: MixtureSpectra, w: np.ndarray, sample_rate: int) -> None:
        components = Components.of(spectra.matrices(w), self.n_rows, spectra.levels)
        outputs = OutputClassifier(spectra, w, sample_rate)
        order = outputs.ranking(self.n_sources, matching_outputs(self.talkers, components.mixing))
        self.rows = components.matrices(tuple(outputs.nearest_microphones))[:, order]
        shares = outputs.membership(order[: self.n_sources])
        self.found = SpectralDemixer.of(replace(components, shares=shares), self.stft)


def interpolated(matrices: np.ndarray, fft_size: int) -> np.ndarray:
    """The same filters at the bins of a longer window."""
    return FirMatrix.from_response(matrices, len(matrices) - 1).response(fft_size)


def _to_magnitudes(powers: np.ndarray, run: slice) -> None:
    part = powers[run]
    part /= _means(part)
    part += _FLOOR
    np.sqrt(part, out=part)


def _means(powers: np.ndarray) -> np.ndarray:
    """Over the frames of (tiles, sources, frames, bins); never zero."""
    n_frames = powers.shape[2]
    return np.full((1, n_frames), 1 / n_frames, np.float32) @ powers + 1e-30
