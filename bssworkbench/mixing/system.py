"""The paths from sources to microphones, which every kind of mixing builds, and the microphones' noise."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.dsp.fir import FirMatrix

_STREAM = 2  # keeps it independent of noise sources that have the same seed


@dataclass(frozen=True, eq=False)
class MixingSystem:
    """A mixing system that does not change with time."""

    filters: FirMatrix  # [microphone, source, tap], at sample 0

    def in_force_at(self, sample: int) -> "MixingSystem":
        """Itself, unless it is pieced together from several."""
        return self

    def filters_at(self, sample: int) -> FirMatrix:
        return self.filters

    def apply(self, sources: np.ndarray) -> np.ndarray:
        """(samples, sources) to (samples, microphones)."""
        return self.filters.apply(sources)

    def images(self, sources: np.ndarray, microphone: int) -> np.ndarray:
        """Each source alone as one microphone hears it: (samples, sources)."""
        row = self.filters.taps[microphone]
        return FirMatrix(np.eye(len(row))[:, :, None] * row, self.filters.origin).apply(sources)

    def images_at(self, sources: np.ndarray, microphone: int, samples: np.ndarray) -> np.ndarray:
        """Only some samples of the images."""
        return self.images(sources, microphone)[samples]


@dataclass(frozen=True, eq=False)
class DriftingSystem(MixingSystem):
    """A matrix whose entries change at a steady rate (Der, section 3.1.3)."""

    slope: np.ndarray  # change per sample, [microphone, source]
    floor: float  # an entry that falls to this stays there

    def filters_at(self, sample: int) -> FirMatrix:
        return FirMatrix.from_matrix(self._gains(slice(None), sample))

    def apply(self, sources: np.ndarray) -> np.ndarray:
        microphones = range(self.filters.n_outputs)
        return np.stack([self.images(sources, index).sum(axis=1) for index in microphones], axis=1)

    def images(self, sources: np.ndarray, microphone: int) -> np.ndarray:
        return sources * self._gains(microphone, np.arange(len(sources))[:, None])

    def _gains(self, rows: int | slice, sample: int | np.ndarray) -> np.ndarray:
        start = self.filters.taps[rows, :, 0]
        return np.maximum(
            start + self.slope[rows] * sample, np.where(start >= self.floor, self.floor, -np.inf)
        )


def add_noise(x: np.ndarray, level_db: float | None, seed: int) -> np.ndarray:
    """Add independent white Gaussian noise, `level_db` relative to the mean power of all channels."""
    if level_db is None:
        return x
    rms = np.sqrt(np.mean(np.square(x))) * 10 ** (level_db / 20)
    return x + np.random.default_rng([seed, _STREAM]).normal(0, rms, x.shape)
