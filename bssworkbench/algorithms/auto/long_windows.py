"""The passes over the signal that refinement needs: from long windows to short ones, and back."""

from functools import reduce

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.overlap import detail_stft, local_power
from bssworkbench.dsp.stft import Stft

_SMOOTHING = 16  # bins
_SUMS = 8  # the most partial sums to keep, however many blocks there are


class LongWindows:
    """A recording's spectra. Filters are complex64 [row, microphone, bin]. Nothing here changes once made."""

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
        stft, detail = self._stft, detail_stft(sample_rate)
        score, weights = self._score(outputs, detail, floor)
        shape = (len(outputs), len(references), stft.n_bins)
        place = np.linspace(0, detail.n_bins - 1.001, stft.n_bins, dtype=np.float32)

        def add_up(first: int) -> tuple[np.ndarray, np.ndarray]:
            gradient, curvature = np.zeros(shape, np.complex64), np.full(shape, 1e-6, np.float32)
            for frames in self._blocks[first::_SUMS]:
                scores, heard = stft.analyse_block(score, frames), self._filtered(references, frames)
                _accumulate(
                    scores, heard, self._averaged(weights, detail, frames), place, gradient, curvature
                )
            return gradient, curvature

        gradients, curvatures = zip(*parallel_map(add_up, range(len(self._blocks))[:_SUMS]), strict=True)
        return reduce(np.add, gradients), reduce(np.add, curvatures)

    def _filtered(self, rows: np.ndarray, frames: slice) -> np.ndarray:
        filtered = np.zeros((len(rows), frames.stop - frames.start, rows.shape[2]), np.complex64)
        _filter(rows, self._spectra, frames.start, filtered)
        return filtered

    def _score(self, outputs: np.ndarray, detail: Stft, floor: float) -> tuple[np.ndarray, np.ndarray]:
        """The signals ψ, and 1 / r as (outputs, short frames, short bins)."""
        shape = (self._n_samples, len(outputs))
        y = self._stft.synthesise_blocks(lambda frames: self._filtered(outputs, frames), *shape)
        weights = np.empty((len(outputs), detail.n_frames(len(y)), detail.n_bins), np.float32)
        mean_power = detail.fft_size / self._stft.fft_size

        def weighted(frames: slice) -> np.ndarray:
            spectra = detail.analyse_block(y, frames)
            spectra *= np.divide(1, local_power(spectra) + floor * mean_power, out=weights[:, frames])
            return spectra

        return detail.synthesise_blocks(weighted, *shape), weights

    def _averaged(self, weights: np.ndarray, detail: Stft, frames: slice) -> np.ndarray:
        """From short frames to a run of long ones, through the square of the long window."""
        size = self._stft.fft_size
        short = (np.arange(weights.shape[1]) + 1) * detail.hop - detail.fft_size / 2
        long = (np.arange(frames.start, frames.stop) + 1) * self._stft.hop - size / 2
        near = slice(*np.searchsorted(short, [long[0] - size, long[-1] + size]))
        offsets = np.clip((short[near] - long[:, None]) / size, -0.5, 0.5).astype(np.float32)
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
    place: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Add a block of frames to G and h. `place` is where each long bin lies among the short ones."""
    n_outputs, n_frames, n_bins = scores.shape
    weight = np.empty(n_bins, np.float32)
    for t in range(n_frames):
        for i in range(n_outputs):
            coarse, score = weights[i, t], scores[i, t]
            for f in range(n_bins):
                below = np.uint32(place[f])
                lower, upper = coarse[below], coarse[below + np.uint32(1)]
                weight[f] = lower + (place[f] - np.float32(below)) * (upper - lower)
            for j in range(len(references)):
                y, g, h = references[j, t], gradient[i, j], curvature[i, j]
                for f in range(n_bins):
                    g[f] += score[f] * y[f].conjugate()
                    h[f] += weight[f] * (y[f].real * y[f].real + y[f].imag * y[f].imag)
