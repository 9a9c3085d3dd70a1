"""The acoustic path from sources to microphones, which every kind of mixing builds."""

from dataclasses import dataclass

import numpy as np

from bssworkbench.dsp.fir import FirMatrix


@dataclass(frozen=True, eq=False)
class Channel:
    """A channel that does not change with time."""

    filters: FirMatrix  # [microphone, source, tap], at sample 0

    def filters_at(self, sample: int) -> FirMatrix:
        return self.filters

    def apply(self, sources: np.ndarray) -> np.ndarray:
        """(samples, sources) to (samples, microphones)."""
        return self.filters.apply(sources)

    def images(self, sources: np.ndarray, microphone: int) -> np.ndarray:
        """Each source alone as one microphone hears it: (samples, sources)."""
        row = self.filters.taps[microphone]
        return FirMatrix(np.eye(len(row))[:, :, None] * row, self.filters.origin).apply(sources)
