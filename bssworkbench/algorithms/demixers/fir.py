"""Demixers that are a matrix, or a matrix of FIR filters."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.projection import OUTPUTS, Components
from bssworkbench.base.limits import MAX_FFT_SIZE
from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.io.arrays import CheckedArrays

_TAPS = range(1, 8 * MAX_FFT_SIZE + 1)  # in a file; projection back lengthens a filter


@dataclass(frozen=True, eq=False)
class FirDemixer(Demixer):
    """y_i(t) = sum over j and k of taps[i, j, k] x_j(t − k + origin).

    Parameters
    ----------
    taps : ndarray, shape (outputs, microphones, taps)
        A plain matrix has one tap.
    origin : int
        The index of lag 0.
    components : Components, optional
        What it was projected back from, so that it can be projected to other microphones.

    Examples
    --------
    >>> FirDemixer.from_matrix([[1, -0.5], [0, 1]]).apply(np.array([[2.0, 2.0]]))
    array([[1., 2.]])
    """

    kind = "fir"
    output_axes: ClassVar = {"taps": 0}

    taps: np.ndarray
    origin: int = 0
    components: Components | None = None

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "FirDemixer":
        """The demixer y = W x, for an (outputs, microphones) matrix W."""
        return cls(np.array(matrix, float)[:, :, None])

    @classmethod
    def of(cls, components: Components, microphones: tuple[int, ...]) -> "FirDemixer":
        """The filters that give the sources at those microphones. One bin stands for a plain matrix."""
        matrices = components.matrices(microphones)
        origin = len(matrices) - 1
        taps = FirMatrix.from_response(matrices, origin).taps if origin else matrices[0, :, :, None].real
        return cls(taps, origin, components, microphones=microphones)

    @property
    def shape(self) -> tuple[int, int]:
        return self.taps.shape[0], self.taps.shape[1]

    def apply(self, x: np.ndarray) -> np.ndarray:
        return self.filters().apply(x)

    def filters(self) -> FirMatrix:
        return FirMatrix(self.taps, self.origin)

    def for_levels(self, levels: np.ndarray) -> "FirDemixer":
        """From the demixer for x / levels, the one for x."""
        gains = levels[list(self.microphones or [0]), None] / levels
        components = self.components and self.components.for_levels(levels)
        return replace(self, taps=self.taps * gains[..., None], components=components)

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        if self.components:
            return self.of(self.components, microphones)
        if self.taps.shape[2] == 1:
            rows, floor = self.taps[None, ..., 0], 1e-15
        else:  # the floor keeps a frequency at which W is nearly singular from ringing through the filter
            rows, floor = self.filters().response(power_of_two(max(4 * self.taps.shape[2], 1024))), 1e-3
        return self.of(Components(rows, np.linalg.pinv(rows, rcond=floor)), microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        taps = saved.array("taps", OUTPUTS, n_microphones, _TAPS)
        components = Components.from_arrays(saved, taps.shape[2] // 2 + 1, len(taps), n_microphones)
        return cls(taps, saved.integer("origin", 0, taps.shape[2] - 1), components)
