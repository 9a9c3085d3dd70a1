"""Telling sources from their echoes, when more rows are separated than there may be sources.

A spare row mostly holds the part of one source's echo that its own row could not, so their loudness rises
and falls together.
"""

import numpy as np

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.dsp import tiles

_STRONG = -6.0  # dB from the strongest row: a source, whatever it resembles
_AUDIBLE = -12.0  # dB: a source even if it is as steady as noise
_ECHO = 0.3  # the correlation with a stronger row that marks an echo
_UNRELATED = 0.2  # a correlation below this, in any one segment, marks a source
_STEADY = 0.58  # mean magnitude squared over mean power: π/4 for steady noise, near 0.4 for speech
_SEGMENT = 8.0  # seconds
_LOUDER = 8.0  # dB above a row's median level over the segments
_PENALTY = 12.0  # dB by which a row that seems no source is ranked lower
_RELATED = 0.15  # the least correlation at which a spare row's bin is given to a source
_SMOOTHING = 9  # bins


class OutputClassifier:
    """Says of each row of `w` whether it `is_source`, and which microphone receives it most strongly."""

    def __init__(self, spectra: MixtureSpectra, w: np.ndarray, sample_rate: int) -> None:
        powers, gains = spectra.powers(w, w.shape[1]), np.abs(spectra.mixing(w)) ** 2
        n_segments = max(int(spectra.n_frames * spectra.stft.hop / sample_rate / _SEGMENT), 1)
        by_segment = [
            _magnitude_means(part, len(gains)) for part in np.array_split(powers, n_segments, axis=2)
        ]
        means, products = zip(*by_segment, strict=True)
        self._whole = whole = _Statistics(np.mean(means, axis=0), np.mean(products, axis=0), gains)
        self.nearest_microphones = whole.image_powers.sum(axis=0).argmax(axis=0)

        noise = (whole.steadiness > _STEADY) & (whole.levels < _AUDIBLE)
        self.is_source = (whole.levels > _STRONG) | ~(noise | (whole.echo_correlation > _ECHO))
        # Someone who speaks only once shows as a segment in which a row is unrelated or unusually loud.
        segments = [_Statistics(*pair, gains) for pair in by_segment]
        usual = np.median([segment.levels for segment in segments], axis=0)
        for segment in segments:
            distinct = (segment.echo_correlation < _UNRELATED) | (segment.levels > usual + _LOUDER)
            self.is_source |= distinct & (segment.levels > _AUDIBLE) & (segment.steadiness < _STEADY)

    def ranking(self, n_sources: int, known: np.ndarray) -> np.ndarray:
        """The rows most like sources, those `known` to be among them, strongest first; then the others."""
        levels = self._whole.levels
        order = np.lexsort([-levels - _PENALTY * self.is_source, ~np.isin(range(len(levels)), known)])
        order[:n_sources] = sorted(order[:n_sources], key=lambda row: -levels[row])
        return order

    def membership(self, sources: np.ndarray) -> np.ndarray:
        """(bins, sources, rows): true where that row's bin belongs to that source."""
        from scipy.ndimage import uniform_filter1d

        correlations = uniform_filter1d(self._whole.correlations[:, sources], _SMOOTHING, axis=0)
        belongs = (correlations == correlations.max(axis=1, keepdims=True)) & (correlations > _RELATED)
        belongs[..., sources] = np.eye(len(sources), dtype=bool)
        return belongs


class _Statistics:
    """Each row's level in dB, steadiness and greatest correlation with a stronger row.

    From `_magnitude_means` and the squared mixing matrices `gains`, (bins, microphones, rows).
    """

    def __init__(self, means: np.ndarray, products: np.ndarray, gains: np.ndarray) -> None:
        power = products.diagonal(0, 1, 2) + 1e-30
        deviations = np.sqrt(np.maximum(power - means**2, 1e-4 * power))
        covariances = products - means[:, None] * means[..., None]
        self.correlations = covariances / deviations[:, None] / deviations[..., None]  # (bins, rows, rows)
        self.image_powers = gains * power[:, None] + 1e-60  # (bins, microphones, rows)
        spectra = self.image_powers.sum(axis=1)
        self.levels = 10 * np.log10(spectra.sum(axis=0) / spectra.sum(axis=0).max())

        shares = np.sqrt(spectra) / np.sqrt(spectra).sum(axis=0)  # of each bin in a row's mean
        self.steadiness = np.sum(shares * means**2 / power, axis=0)
        with_others = np.sum(shares[:, None] * self.correlations, axis=0)
        self.echo_correlation = np.max(with_others * (self.levels[:, None] > self.levels), axis=0)


def _magnitude_means(powers: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Means over time of |y_i|, as (bins, rows), and of |y_i| |y_j|, as (bins, rows, rows)."""
    _, n_rows, n_frames, _ = powers.shape

    def of_tiles(run: slice) -> tuple[np.ndarray, np.ndarray]:
        magnitudes = np.sqrt(powers[run].transpose(0, 3, 1, 2), order="C").reshape(-1, n_rows, n_frames)
        return magnitudes.mean(axis=2), magnitudes @ magnitudes.mT / n_frames

    means, products = zip(*tiles.map_tiles(of_tiles, powers), strict=True)
    return np.concatenate(means, dtype=float)[:n_bins], np.concatenate(products, dtype=float)[:n_bins]
