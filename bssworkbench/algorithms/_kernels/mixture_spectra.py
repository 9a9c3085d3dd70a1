"""A recording's spectra laid out for the kernels, and demixing matrices converted to and from that layout."""

import numpy as np

from bssworkbench._jit import simd
from bssworkbench._jit.pool import parallel_map
from bssworkbench._jit.simd import VECTOR_SIZE, VectorArray, abs2, as_complex, as_real
from bssworkbench.algorithms._kernels import tile_algebra
from bssworkbench.algorithms._kernels.tile_loop import Tile, over_tiles
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import MAX_SOURCES, filling_memory
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.stft import Stft

NOISE = 1e-10  # the noise that every bin is taken to carry, relative to its power
_EMPTY_BIN = 1e-4  # the power that an empty bin is taken to have, relative to the mean
_SILENCE = 1e-10  # a frame with less than this of the mean power is dropped
_EMPTY_BAND = 1e-5  # the highest bins, holding together this much of the power, get zero weight
OFFSET_BINS = 2  # the window spreads a DC offset over these


class MixtureSpectra:
    """The tiled STFT `x` of a mixture, without its silent frames, and its statistics. It is immutable.

    Throughout, `w` is the tiles of one (outputs, microphones) demixing matrix per bin. It has a row for each
    microphone, up to eight: first the sources, then the background.
    """

    def __init__(self, x: np.ndarray, stft: Stft) -> None:
        self.stft = stft
        shape = (tiles.n_tiles(stft.n_bins), x.shape[1], stft.n_frames(len(x)), 2, VECTOR_SIZE)
        self.gain = 1 / (max(float(x.max()), -float(x.min())) or 1.0)

        def analyse(frames: slice) -> None:
            tiles.scatter(stft.analyse_block(x, frames), self.gain, self.x, frames.start)

        with filling_memory(4 * (np.prod(shape, dtype=float) + x.size), "separating this recording"):
            self.x: np.ndarray = tiles.empty(*shape)  # the spectra times `gain`
            parallel_map(analyse, stft.blocks(len(x)))
        by_bin = tiles.empty(*shape[:2], VECTOR_SIZE)
        by_frame = sum(tiles.map_tiles(lambda run: _mean_powers(self.x[run], by_bin[run]), self.x))
        self.frames = np.flatnonzero(by_frame >= _SILENCE * np.mean(by_frame))  # which ones `x` holds
        if len(self.frames) < shape[2]:
            self._drop_silent_frames()

        spectrum = tiles.real_from_tiles(by_bin, stft.n_bins)[:, OFFSET_BINS:].astype(float)
        power = spectrum.mean(axis=1)
        self.power = np.maximum(power, _SILENCE * power.max()) if power.any() else power + 1  # by microphone
        self.levels = np.sqrt(self.power, dtype=np.float32)
        self.spectrum = by_bin + _EMPTY_BIN * self.levels[:, None] ** 2  # tiles of mean powers, never 0
        self.noise = NOISE * self.spectrum

        # Bins that hold only rounding noise would otherwise count as much as any in the source models.
        above = np.cumsum((spectrum / self.power[:, None]).sum(axis=0)[::-1])
        counted = np.arange(stft.n_bins) < stft.n_bins - np.count_nonzero(above < _EMPTY_BAND * above[-1])
        self.bin_weights = tiles.to_tiles(counted / counted.sum())  # for a mean over frequency

    @property
    def n_frames(self) -> int:
        return len(self.frames)

    def initial(self, n_sources: int) -> np.ndarray:
        """A `w` that passes each microphone or, if there are more than sources, the principal components."""
        levelled = np.diag(1 / self.levels).astype(np.complex64)
        w = self._tiled(np.broadcast_to(levelled, (self.stft.n_bins, *levelled.shape)))
        if n_sources >= len(levelled):
            return w
        pieces = np.array_split(self.covariances(w), 1 + self.stft.n_bins // 256)
        vectors = parallel_map(lambda piece: np.linalg.eigh(piece, "L")[1], pieces)
        directions = np.concatenate(vectors)[..., ::-1]
        return self._tiled(directions[..., :MAX_SOURCES].conj().mT @ levelled)

    def starting_from(self, matrices: np.ndarray) -> np.ndarray:
        """The `w` for (bins, outputs, microphones) matrices, as `matrices` returns them."""
        return self._tiled(matrices / self.gain)

    def matrices(self, w: np.ndarray) -> np.ndarray:
        """All rows of `w` as complex128 (bins, outputs, microphones), for input at the recording's level."""
        return self.gain * tiles.complex_from_tiles(w, self.stft.n_bins).transpose(2, 0, 1).astype(complex)

    def mixing(self, w: np.ndarray) -> np.ndarray:
        """(bins, microphones, outputs): how each output reaches each microphone, divided by its level."""
        return self._inverses(w, w.shape[1]) / self.levels[:, None]

    def _inverses(self, w: np.ndarray, n_outputs: int) -> np.ndarray:
        """The first columns of A = W⁻¹, as (bins, microphones, outputs)."""
        result = tiles.empty(len(w), w.shape[2], w.shape[1], 2, VECTOR_SIZE)
        _mixing(self, w, w.shape[1], self.levels, result)
        return tiles.complex_from_tiles(result, self.stft.n_bins)[:, :n_outputs].transpose(2, 0, 1)

    def demixer(self, w: np.ndarray, n_sources: int) -> SpectralDemixer:
        """The first rows of `w`, projected back to the first microphone."""
        rows = tiles.complex_from_tiles(w, self.stft.n_bins)[:n_sources].transpose(2, 0, 1) * np.float32(
            self.gain
        )
        mixing = self._inverses(w, n_sources) * np.float32(1 / self.gain)
        return SpectralDemixer.of(Components(rows, mixing), self.stft)

    def covariances(self, w: np.ndarray) -> np.ndarray:
        """(bins, outputs, outputs): the covariances of w x, in the lower triangles only."""
        result = np.zeros((len(w), w.shape[1], w.shape[1], 2, VECTOR_SIZE), np.float32)
        _covariances(self, w, 0, result)  # with no sources, the only weights are ones
        return tiles.complex_from_tiles(result, self.stft.n_bins).transpose(2, 0, 1)

    def powers(self, w: np.ndarray, n_outputs: int) -> np.ndarray:
        """|w x|² of the first outputs, as tiles of (outputs, frames, bins)."""
        shape = (len(w), n_outputs, self.n_frames, VECTOR_SIZE)
        with filling_memory(4 * np.prod(shape, dtype=float), "separating this recording"):
            result = tiles.empty(*shape)
            _powers(self, w, n_outputs, result)
        return result

    def _tiled(self, matrices: np.ndarray) -> np.ndarray:
        w = tiles.to_tiles(matrices.transpose(1, 2, 0))
        used = (self.stft.n_bins - 1) % VECTOR_SIZE + 1
        w[-1, ..., used:] = w[-1, ..., :1]  # the padding needs an invertible matrix too
        return w

    def _drop_silent_frames(self) -> None:
        """Close the gaps in place: a copy would double the memory needed."""
        shape = (*self.x.shape[:2], self.n_frames, 2, VECTOR_SIZE)
        kept = self.x.reshape(-1)[: np.prod(shape)].reshape(shape)
        for source, target in zip(self.x, kept, strict=True):
            check_cancelled()
            target[:] = source[:, self.frames]
        self.x = kept


@kernel
def _mean_powers(spectra: np.ndarray, bin_powers: np.ndarray) -> np.ndarray:
    """Fill in each bin's mean power and return each frame's sum."""
    x, by_bin = as_complex(spectra), as_real(bin_powers)
    n_tiles, n_microphones, n_frames = x.shape
    by_frame = simd.real_zeros((n_frames,))
    for tile in range(n_tiles):
        for m in range(n_microphones):
            power = 0.0
            for t in range(n_frames):
                power += abs2(x[tile, m, t])
                by_frame[t] += abs2(x[tile, m, t])
            by_bin[tile, m] = power / n_frames
    return simd.totals(by_frame)


@over_tiles
def _covariances(tile: Tile, _: VectorArray, result: np.ndarray) -> None:
    covariance, out = tile_algebra.mean_outer_products(tile, tile.phi)[0], as_complex(result)[tile.number]
    for i in range(len(out)):
        for j in range(i + 1):
            out[i, j] = covariance[i, j]


@over_tiles
def _mixing(tile: Tile, _: VectorArray, levels: np.ndarray, result: np.ndarray) -> None:
    for m in range(len(levels)):
        tile_algebra.project_back(tile, levels, m, as_complex(result)[tile.number, m])


@over_tiles
def _powers(tile: Tile, _: VectorArray, result: np.ndarray) -> None:
    tile_algebra.output_powers(tile, as_real(result)[tile.number])
