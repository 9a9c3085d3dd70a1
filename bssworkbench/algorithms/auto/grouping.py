"""Telling sources from their echoes, when more rows are separated than there are sources.

A spare row mostly holds the part of one source's echo that its own row could not, so their loudness rises
and falls together.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.spectral.observation import Observation
from bssworkbench.dsp import tiles

_STRONG = -6.0  # dB from the strongest row: a source, whatever it resembles
_AUDIBLE = -12.0  # dB: a source even if it is as steady as noise
_ECHO = 0.3  # the correlation with a stronger row that marks an echo
_STEADY = 0.58  # speech is near 0.4
_DOUBT = 12.0  # dB by which a row that seems no source is marked down
_RELATED = 0.15  # the least correlation at which a spare row's bin is given to a source
_SMOOTHING = 9  # bins


@dataclass(frozen=True, eq=False)
class Likeness:
    correlations: np.ndarray  # (bins, rows, rows), of the rows' magnitudes over time
    heard: np.ndarray  # (bins, microphones, rows): each row's power at each microphone
    steadiness: np.ndarray  # (bins, rows): mean magnitude squared over mean power; π/4 for steady noise

    @classmethod
    def of(cls, seen: Observation, w: np.ndarray) -> "Likeness":
        powers = seen.powers(w, w.shape[1])

        def moments(run: slice) -> tuple[np.ndarray, np.ndarray]:
            magnitudes = np.sqrt(powers[run].transpose(0, 3, 1, 2), order="C")
            magnitudes = magnitudes.reshape(-1, *powers.shape[1:3])
            return magnitudes.mean(axis=2), magnitudes @ magnitudes.mT / seen.n_frames

        means, products = (
            np.concatenate(parts, dtype=float)[: seen.stft.n_bins]
            for parts in zip(*tiles.map_tiles(moments, powers), strict=True)
        )
        power = products.diagonal(0, 1, 2) + 1e-30
        deviations = np.sqrt(np.maximum(power - means**2, 1e-4 * power))
        covariances = products - means[:, None] * means[..., None]
        return cls(
            covariances / deviations[:, None] / deviations[..., None],
            np.abs(seen.mixing(w)) ** 2 * power[:, None],
            means**2 / power,
        )

    def seem_sources(self) -> np.ndarray:
        """For each row, false if it is weak and either follows a stronger row or is steady noise."""
        levels = self._levels()
        by_other = np.array([self._overall(self.correlations[:, k]) for k in range(len(levels))])
        echoing = np.max(by_other * (levels[:, None] > levels), axis=0) > _ECHO
        noise = (self._overall(self.steadiness) > _STEADY) & (levels < _AUDIBLE)
        return (levels > _STRONG) | ~(echoing | noise)

    def ranking(self, n_sources: int) -> np.ndarray:
        """The rows most like sources in their own right, strongest first, and then the others."""
        levels = self._levels()
        order = np.argsort(-levels - _DOUBT * self.seem_sources())
        order[:n_sources] = sorted(order[:n_sources], key=lambda row: -levels[row])
        return order

    def membership(self, sources: np.ndarray) -> np.ndarray:
        """(bins, sources, rows): true where that row's bin belongs to that source."""
        from scipy.ndimage import uniform_filter1d

        correlations = uniform_filter1d(self.correlations[:, sources], _SMOOTHING, axis=0)
        belongs = (correlations == correlations.max(axis=1, keepdims=True)) & (correlations > _RELATED)
        belongs[..., sources] = np.eye(len(sources), dtype=bool)
        return belongs

    def _levels(self) -> np.ndarray:
        powers = self.heard.sum(axis=(0, 1)) + 1e-30
        return 10 * np.log10(powers / powers.max())

    def _overall(self, by_bin: np.ndarray) -> np.ndarray:
        """The mean over frequency of (bins, rows) values, each row's bins counting by their magnitude."""
        return np.average(by_bin, axis=0, weights=np.sqrt(self.heard.sum(axis=1)) + 1e-30)
