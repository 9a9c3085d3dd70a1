"""Telling sources from their echoes, when more rows are separated than there may be sources.

A spare row mostly holds the part of one source's echo that its own row could not, so their loudness rises
and falls together.
"""

import numpy as np

from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.dsp import tiles

_STRONG = -6.0  # dB from the strongest row: a source, whatever it resembles
_AUDIBLE = -12.0  # dB: a source even if it is as steady as noise
_ECHO = 0.3  # the correlation with a stronger row that marks an echo
_UNRELATED = 0.2
_STEADY = 0.58  # mean magnitude squared over mean power: π/4 for steady noise, near 0.4 for speech
_STRETCH = 8.0  # seconds
_SURGE = 8.0  # dB
_DOUBT = 12.0  # dB by which a row that seems no source is marked down
_RELATED = 0.15  # the least correlation at which a spare row's bin is given to a source
_SMOOTHING = 9  # bins


class Grouping:
    def __init__(self, seen: Observation, w: np.ndarray, sample_rate: int) -> None:
        powers, gains = seen.powers(w, w.shape[1]), np.abs(seen.mixing(w)) ** 2
        n_stretches = max(int(seen.n_frames * seen.stft.hop / sample_rate / _STRETCH), 1)
        moments = [_moments(part, len(gains)) for part in np.array_split(powers, n_stretches, axis=2)]
        means, products = zip(*moments, strict=True)
        self._whole = whole = _Likeness(np.mean(means, axis=0), np.mean(products, axis=0), gains)
        self.nearest_microphones = whole.heard.sum(axis=0).argmax(axis=0)

        noise = (whole.steadiness > _STEADY) & (whole.levels < _AUDIBLE)
        self.seem_sources = (whole.levels > _STRONG) | ~(noise | (whole.echoing > _ECHO))
        # Someone who speaks only once shows as a stretch in which a row is unrelated or unusually loud.
        stretches = [_Likeness(*pair, gains) for pair in moments]
        usual = np.median([stretch.levels for stretch in stretches], axis=0)
        for stretch in stretches:
            telling = (stretch.echoing < _UNRELATED) | (stretch.levels > usual + _SURGE)
            self.seem_sources |= telling & (stretch.levels > _AUDIBLE) & (stretch.steadiness < _STEADY)

    def ranking(self, n_sources: int) -> np.ndarray:
        """The rows most like sources in their own right, strongest first, and then the others."""
        levels = self._whole.levels
        order = np.argsort(-levels - _DOUBT * self.seem_sources)
        order[:n_sources] = sorted(order[:n_sources], key=lambda row: -levels[row])
        return order

    def membership(self, sources: np.ndarray) -> np.ndarray:
        """(bins, sources, rows): true where that row's bin belongs to that source."""
        from scipy.ndimage import uniform_filter1d

        correlations = uniform_filter1d(self._whole.correlations[:, sources], _SMOOTHING, axis=0)
        belongs = (correlations == correlations.max(axis=1, keepdims=True)) & (correlations > _RELATED)
        belongs[..., sources] = np.eye(len(sources), dtype=bool)
        return belongs


class _Likeness:
    """From `_moments` and the (bins, microphones, rows) power gains."""

    def __init__(self, means: np.ndarray, products: np.ndarray, gains: np.ndarray) -> None:
        power = products.diagonal(0, 1, 2) + 1e-30
        deviations = np.sqrt(np.maximum(power - means**2, 1e-4 * power))
        covariances = products - means[:, None] * means[..., None]
        self.correlations = covariances / deviations[:, None] / deviations[..., None]  # (bins, rows, rows)
        self.heard = gains * power[:, None] + 1e-60
        spectra = self.heard.sum(axis=1)
        self.levels = 10 * np.log10(spectra.sum(axis=0) / spectra.sum(axis=0).max())

        shares = np.sqrt(spectra) / np.sqrt(spectra).sum(axis=0)  # of each bin in a row's mean
        self.steadiness = np.sum(shares * means**2 / power, axis=0)
        with_others = np.sum(shares[:, None] * self.correlations, axis=0)
        self.echoing = np.max(with_others * (self.levels[:, None] > self.levels), axis=0)


def _moments(powers: np.ndarray, n_bins: int) -> tuple[np.ndarray, np.ndarray]:
    """Of the magnitudes over time: the means (bins, rows) and the mean products (bins, rows, rows)."""
    _, n_rows, n_frames, _ = powers.shape

    def of_tiles(run: slice) -> tuple[np.ndarray, np.ndarray]:
        magnitudes = np.sqrt(powers[run].transpose(0, 3, 1, 2), order="C").reshape(-1, n_rows, n_frames)
        return magnitudes.mean(axis=2), magnitudes @ magnitudes.mT / n_frames

    means, products = zip(*tiles.map_tiles(of_tiles, powers), strict=True)
    return np.concatenate(means, dtype=float)[:n_bins], np.concatenate(products, dtype=float)[:n_bins]
