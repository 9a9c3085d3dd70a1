"""The interface that views, metrics and export are written against."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bssworkbench.dsp.fir import FirMatrix


class Demixer(ABC):
    """An immutable value. Each kind is a frozen dataclass of arrays and numbers, to save as plain data."""

    kind: ClassVar[str]  # its name in saved files
    linear: ClassVar[bool] = True  # False where `apply` also estimates something from the signal

    @abstractmethod
    def apply(self, x: np.ndarray) -> np.ndarray:
        """(samples, microphones) to (samples, outputs), with the length and alignment of `x`."""

    @abstractmethod
    def filters(self) -> FirMatrix:
        """The impulse responses of its linear, time-invariant part."""
