"""What WPE learns from: the spectra of a recording, or of pieces of a long one, whitened in each bin."""

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.limits import require_memory
from bssworkbench.dsp.stft import Stft

_MOST_SECONDS = 60
_MOST_VALUES = 2**25  # bins times frames times microphones
_HIGHEST = 12_000  # hertz: above this, the air absorbs the reverberation
_CUT = 1e-4  # a fall in power within two hops that no room allows: an edit or a noise gate
_PIECES = 8  # that make up the excerpt of a long recording


def outer_products(rows: np.ndarray, loading: float) -> np.ndarray:
    """Σ z zᴴ over the rows of complex (bins, frames, n), plus `loading` times its mean diagonal."""
    parts = np.ascontiguousarray(rows).view(rows.real.dtype)
    real = parts.mT @ parts  # BLAS computes only half of a product of this form
    total = np.empty((len(rows), rows.shape[2], rows.shape[2]), complex)
    total.real = real[:, ::2, ::2] + real[:, 1::2, 1::2]
    total.imag = real[:, 1::2, ::2] - real[:, ::2, 1::2]
    diagonal = np.einsum("fii->fi", total)
    diagonal += loading * diagonal.mean(axis=1, keepdims=True) + 1e-12
    return total


class LearningFrames:
    """Whitening changes no prediction, but lets single precision do however close the microphones are.

    `spectra` is complex64 (bins, frames, microphones), of unit power. Its first `reach` frames serve only as
    the past of the others, which are `present`. `usable` is 1 for each of those to learn from, or else 0.
    `colouring` is a matrix for each bin, from whitened frames back to the microphones at equal levels.
    """

    def __init__(self, x: np.ndarray, sample_rate: int, stft: Stft, reach: int) -> None:
        self.stft = stft
        n_bins, n = min(stft.n_bins, _HIGHEST * stft.fft_size // sample_rate + 1), x.shape[1]
        most = min(_MOST_SECONDS * sample_rate // stft.hop, _MOST_VALUES // (n_bins * n))
        pieces = _loud_pieces(x, stft.hop, most)
        numbers = np.concatenate([np.arange(piece.start - reach, piece.stop) for piece in pieces])
        require_memory(8 * n_bins * len(numbers) * (2 * n + 3), "dereverberating this recording")
        self.spectra = np.zeros((n_bins, len(numbers), n), np.complex64)
        usable = np.zeros(len(numbers), np.float32)
        at = 0
        for piece in pieces:
            at += max(reach - piece.start, 0)  # before the recording there is silence
            for first in range(max(piece.start - reach, 0), piece.stop, 64):
                block = stft.analyse_block(x, slice(first, min(first + 64, piece.stop)))
                self.spectra[:, at : at + block.shape[1]] = block[..., :n_bins].T
                at += block.shape[1]
            hops = x[piece.start * stft.hop : piece.stop * stft.hop].reshape(-1, stft.hop, n)
            usable[at - len(hops) : at] = _sounding(hops.var(axis=1, dtype=float).sum(axis=1), reach)
        self.present, self.usable = self.spectra[:, reach:], usable[reach:]
        levels = np.sqrt(sum(np.square(np.abs(z), dtype=float).sum(axis=0) for z in self.spectra))
        levels = np.where(levels > 0, levels, levels.max() or 1.0) / np.sqrt(n_bins * len(numbers))

        def whiten(z: np.ndarray) -> np.ndarray:
            covariance = outer_products(z[None] / levels, 1e-8)[0] / len(z)
            factor = np.linalg.cholesky(covariance)
            z[:] = z @ (np.linalg.inv(factor) / levels).T
            return factor

        self.colouring = np.array(parallel_map(whiten, self.spectra), np.complex64)
        self._levels = levels

    def for_microphones(self, G: np.ndarray) -> np.ndarray:
        """`Dereverberator.prediction`, from the (bins, taps × microphones, microphones) G for `spectra`."""
        n_bins, _, n = G.shape
        newest_first = G.conj().reshape(n_bins, -1, n, n)[:, ::-1]
        L = self._levels[:, None] * self.colouring[:, None]
        return (np.linalg.inv(L).mT @ newest_first @ L.mT).astype(np.complex64)


def _sounding(powers: np.ndarray, reach: int) -> np.ndarray:
    """Which hops are neither silent nor in the hush after a cut, which would teach WPE to predict nothing."""
    from scipy.ndimage import maximum_filter1d

    before = np.r_[0, 0, powers][: len(powers)]
    cuts = np.where(powers < _CUT * before, before, 0)
    lately = maximum_filter1d(cuts, reach + 4, mode="constant", origin=(reach + 3) // 2)
    sounding = powers > _CUT * lately + 1e-14 * powers.max(initial=0)
    return sounding & np.r_[sounding[1:], True][: len(powers)]


def _loud_pieces(x: np.ndarray, hop: int, most: int) -> list[slice]:
    """Runs of at most `most` frames in all: the whole recording, or the loudest run in each part of it."""
    n_frames = len(x) // hop  # later frames would hold its abrupt end
    if n_frames <= most:
        return [slice(0, n_frames)]
    length = max(most // _PIECES, 1)

    def loudness(first: int) -> float:
        return float(np.abs(x[first * hop : (first + length) * hop : 7]).mean())

    parts = np.array_split(np.arange(n_frames // length) * length, _PIECES)
    firsts = (max(part.tolist(), key=loudness) for part in parts if len(part))
    return [slice(first, first + length) for first in firsts]
