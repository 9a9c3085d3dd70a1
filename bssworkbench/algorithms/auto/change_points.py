"""Finding the moments at which someone moves, from the microphone signals alone.

In each bin, the spatial covariance of a short block is a weighted sum of one matrix for each source. So as
long as n sources keep their places, the blocks' covariances lie in one n-dimensional subspace, whoever is
talking. A change point is where the blocks before and after need more than n dimensions between them.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.stft import Stft, fft_size_near

SHORTEST = 8.0  # seconds: a shorter stretch has too little to learn filters from
_WINDOW = 0.128  # seconds
_BAND = (200, 4_000)  # Hz
_BINS = 64  # spread over the band
_DIMENSIONS = 4  # the most principal components of the microphones that are kept
_BLOCK = 4  # frames in one covariance
_AT_ONCE = 1024 * _BLOCK  # frames
_FLOOR = 0.2  # of its bin's RMS: a louder (frame, bin) is brought to unit length
_CELL = 32  # frames in each of the stretches that merging starts from
_REACH = 96  # frames by which a change point may be moved
# Evidence is energy outside the subspace, as the seconds over which a still scene would leave as much.
_PROPOSED, _CONFIRMED = 1.5, 1.2
_NOISE_MARGIN = 2.0  # a dimension holds a source only beyond this multiple of the strongest one left out


class SpatialFrames:
    """A recording's frames in a few bins, whitened so that directions differ even at close microphones."""

    def __init__(self, x: np.ndarray, sample_rate: int) -> None:
        size = fft_size_near(_WINDOW * sample_rate)
        self.stft, self.frame_rate = Stft(size, size // 2), sample_rate / (size // 2)
        low, high = np.minimum(_BAND, (0.05 * sample_rate, 0.45 * sample_rate)) * size / sample_rate
        self.bins = np.unique(np.linspace(low, high, _BINS).astype(int))
        spectra = storage.zeros((self.stft.n_frames(len(x)), len(self.bins), x.shape[1]), np.complex64)

        def fill(frames: slice) -> None:
            spectra[frames] = self.stft.analyse_block(x, frames)[..., self.bins].transpose(1, 2, 0)

        def total(function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            return np.asarray(sum(function(spectra[rows]) for rows in storage.row_blocks(spectra)))

        parallel_map(fill, self.stft.blocks(len(x)))
        levels = total(lambda z: np.abs(z).sum(axis=(0, 1))) / spectra[..., 0].size + np.float32(1e-30)
        spectra /= levels
        floors = _FLOOR**2 * total(lambda z: _powers(z).sum(axis=0)) / len(spectra) + np.float32(1e-30)
        for rows in storage.row_blocks(spectra):
            spectra[rows] /= np.sqrt(_powers(spectra[rows]) + floors)
        products = total(lambda z: z.transpose(1, 2, 0) @ z.transpose(1, 0, 2).conj())
        variances, axes = np.linalg.eigh(products.astype(complex))
        whitening = axes.conj() / np.sqrt(variances + 1e-3 * variances[:, -1:] + 1e-30)[:, None]
        self._whitening = whitening[..., -_DIMENSIONS:] / levels[:, None]
        kept = whitening[..., -_DIMENSIONS:].astype(np.complex64)
        spectra = storage.by_blocks(lambda z: (z.swapaxes(0, 1) @ kept).swapaxes(0, 1), spectra)
        self.white = spectra.swapaxes(0, 1)  # (bins, frames, dimensions)
        self._usual = float(total(lambda z: _powers(z).sum()) / spectra[..., 0].size) + 1e-30

    def covariances(self, start: int, stop: int, block: int = _BLOCK) -> np.ndarray:
        """(bins, blocks, dimensions²): each block's covariance as a real vector, of length 1 if loud."""
        z = self.white[:, start : start + (stop - start) // block * block]
        z = z.reshape(len(z), -1, block, z.shape[2])
        products = (z.mT @ z.conj()).reshape(*z.shape[:2], z.shape[3] ** 2)
        vectors = products.real + products.imag  # of a Hermitian matrix, this loses nothing
        return vectors / (np.linalg.norm(vectors, axis=2, keepdims=True) + 0.3 * block * self._usual)

    def scatter(self, start: int, stop: int) -> np.ndarray:
        """(bins, dimensions², dimensions²): the sum of the outer products of those vectors."""
        total = np.zeros((len(self.bins), *[self.white.shape[2] ** 2] * 2), np.float32)
        for first in range(start, stop, _AT_ONCE):
            check_cancelled()
            vectors = self.covariances(first, min(first + _AT_ONCE, stop))
            total += vectors.mT @ vectors
        return total

    def directions(self, mixing: np.ndarray) -> np.ndarray:
        """(any bins, microphones, sources) mixing matrices to unit (sources, bins, dimensions) directions."""
        nearest = np.rint(self.bins * (len(mixing) - 1) / (self.stft.n_bins - 1)).astype(int)
        white = (mixing[nearest].mT @ self._whitening).transpose(1, 0, 2)
        return white / (np.linalg.norm(white, axis=2, keepdims=True) + 1e-300)


def change_points(frames: SpatialFrames, n_sources: int, samples: slice, readiness: float = 1.0) -> list[int]:
    """The samples, among those given, at which someone moves. More `readiness` accepts weaker evidence."""
    first, last = (sample // frames.stft.hop for sample in (samples.start, samples.stop))
    if n_sources > frames.white.shape[2] ** 2 - 2 or last - first < 2 * SHORTEST * frames.frame_rate:
        return []

    def residual(scatter: np.ndarray) -> float:
        return float(np.linalg.eigvalsh(scatter)[:, :-n_sources].sum()) + 1e-30

    def growth(before: np.ndarray, after: np.ndarray) -> float:
        """The share of the residual that two subspaces in place of one would remove."""
        return 1 - (residual(before) + residual(after)) / residual(before + after)

    def excess(before: np.ndarray, after: np.ndarray) -> float:
        """The same for the dimensions that hold sources. It ignores turns, but needs long stretches."""
        parts = []
        for values, axes in map(np.linalg.eigh, (before, after)):
            signal = np.maximum(values - _NOISE_MARGIN * values[:, [-n_sources - 1]], 0)
            parts.append(axes * signal[:, None] @ axes.mT)
        return residual(parts[0] + parts[1]) / (residual(before) + residual(after))

    edges = [*range(first, last - _CELL // 2, _CELL), last]
    edges = _merged(frames, edges, growth, _PROPOSED / readiness, 0)
    for _ in range(2):
        edges = _merged(frames, _placed(frames, edges, n_sources), excess, _CONFIRMED / readiness, SHORTEST)
    return [(edge - 1) * frames.stft.hop + frames.stft.hop // 2 for edge in edges[1:-1]]


def _merged(
    frames: SpatialFrames,
    edges: list[int],
    difference: Callable[[np.ndarray, np.ndarray], float],
    least: float,
    shortest: float,
) -> list[int]:
    """Join the neighbours that differ least, until all differ by `least` and last `shortest` seconds."""
    edges, scatters = list(edges), list(storage.zeros((len(edges) - 1, *frames.scatter(0, 0).shape)))
    for scatter, span in zip(scatters, pairwise(edges), strict=True):
        scatter[:] = frames.scatter(*span)

    def evidence(k: int) -> float:
        check_cancelled()
        seconds = np.diff(edges[k : k + 3]) / frames.frame_rate
        found = difference(scatters[k], scatters[k + 1]) * seconds.sum()
        return found if seconds.min() >= shortest else -1 / (1 + found)

    found = [evidence(k) for k in range(len(scatters) - 1)]
    while found and min(found) < least:
        k = found.index(min(found))
        scatters[k] += scatters[k + 1]
        del scatters[k + 1], edges[k + 1], found[k]
        for neighbour in range(max(k - 1, 0), min(k + 1, len(found))):
            found[neighbour] = evidence(neighbour)
    return edges


def _placed(frames: SpatialFrames, edges: list[int], n_sources: int) -> list[int]:
    """Move each edge to the frame at which the later subspace begins to fit better than the earlier."""
    bases = [np.linalg.eigh(frames.scatter(*span))[1][..., -n_sources:] for span in pairwise(edges)]
    edges = list(edges)
    for k in range(1, len(edges) - 1):
        start, stop = max(edges[k] - _REACH, edges[k - 1] + 1), min(edges[k] + _REACH, edges[k + 1] - 1)
        vectors = frames.covariances(start, stop, block=1)
        earlier, later = (np.sum((vectors @ basis) ** 2, axis=(0, 2)) for basis in bases[k - 1 : k + 1])
        edges[k] = start + int(np.cumsum(np.r_[0, earlier - later]).argmax())
    return edges


def _powers(spectra: np.ndarray) -> np.ndarray:
    """Of (frames, bins, channels), summed over the channels: (frames, bins, 1)."""
    return np.sum(np.abs(spectra) ** 2, axis=2, keepdims=True)
