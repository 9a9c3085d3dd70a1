"""The interface that views, measures and export are written against."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.base import storage
from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.io.arrays import CheckedArrays


@dataclass(frozen=True, eq=False)
class Demixer(ABC):
    """What an algorithm has learnt: an immutable value that turns microphone signals into sources.

    Parameters
    ----------
    microphones : tuple of int, optional
        For each output, the microphone (from 0) whose image of the source it is. None while the outputs
        have the arbitrary gain and colour that separation leaves them.

    Examples
    --------
    >>> from bssworkbench.algorithms.demixers.fir import FirDemixer
    >>> raw = FirDemixer.from_matrix(7 * np.linalg.inv([[1.0, 0.5], [0.25, 2.0]]))
    >>> x = np.array([[1.5, 2.25]])  # one sample, in which both sources are 1
    >>> raw.project_back([0, 1]).apply(x).round(6)
    array([[1., 2.]])
    >>> raw.images(x)[0].round(6)
    array([[1.  , 0.25],
           [0.5 , 2.  ]])
    """

    kind: ClassVar[str]  # its name in saved files
    output_axes: ClassVar[dict[str, int]] = {}  # the arrays that have an entry for each output, and its axis

    microphones: tuple[int, ...] | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]:
        """The numbers of outputs and of microphones."""

    @abstractmethod
    def apply(self, x: np.ndarray) -> np.ndarray:
        """(samples, microphones) to (samples, outputs), with the length and alignment of `x`."""

    @abstractmethod
    def filters(self) -> FirMatrix:
        """The impulse responses of its linear part; the last ones, if it changes with time."""

    @abstractmethod
    def _project_back(self, microphones: tuple[int, ...]) -> "Demixer": ...

    @classmethod
    @abstractmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self: ...

    def project_back(self, microphones: int | Sequence[int] = 0) -> "Demixer":
        """Give each output the gain and colour that its source has at a microphone.

        Parameters
        ----------
        microphones : int or sequence of int
            One for all the outputs, or one for each, from 0.

        Returns
        -------
        Demixer
            Its outputs are the source images at those microphones.
        """
        chosen = tuple(np.broadcast_to(microphones, self.shape[0]).tolist())
        return self if chosen == self.microphones else self._project_back(chosen)

    def images(self, x: np.ndarray) -> np.ndarray:
        """Every source at every microphone: (samples, microphones) to (samples, sources, microphones)."""
        n_sources, n_microphones = self.shape
        images = storage.zeros((len(x), n_sources, n_microphones), x.dtype)
        for m in range(n_microphones):
            images[..., m] = self.project_back(m).apply(x)
        if len(set(self.microphones or ())) > 1:  # its own outputs can be more exact than the others
            images[:, range(n_sources), self.microphones] = self.apply(x)
        return images

    def estimated_mixing(self) -> np.ndarray:
        """The estimated mixing, from its outputs to the microphones.

        (microphones, outputs) if it is a matrix; else (microphones, outputs, taps), with lag 0 in the middle.
        """
        filters = self.filters()
        n_fft = power_of_two(2 * filters.n_taps)
        own = filters.response(n_fft)  # (bins, outputs, microphones)
        power = np.vecdot(own, own).real + 1e-30
        # Output n's filters to microphone m are its own times A[m, n]; least squares finds that factor.
        images = (self.project_back(m).filters().response(n_fft) for m in range(self.shape[1]))
        responses = np.stack([np.vecdot(own, image) / power for image in images], axis=1)
        if filters.n_taps == 1:
            return responses[0].real
        return FirMatrix.from_response(responses, n_fft // 2).taps

    def reordered(self, order: Sequence[int]) -> Self:
        """The same outputs, once projected back, in another order: output k was output `order[k]`."""
        assert self.microphones and self.output_axes
        changes: dict[str, Any] = {"microphones": tuple(self.microphones[k] for k in order)}
        for name, axis in self.output_axes.items():
            array = getattr(self, name)  # entries beyond the outputs, such as noise, stay where they are
            changes[name] = array.take([*order, *range(len(order), array.shape[axis])], axis)
        if components := getattr(self, "components", None):
            changes["components"] = components.regrouped(np.eye(len(order), dtype=bool)[list(order)])
        return replace(self, **changes)

    def stationary(self) -> "Demixer":
        """The linear filter that it is on average: itself, if it is linear."""
        return self

    def source_components(self) -> Components:
        """What `stationary` projects back from."""
        linear: Any = self.stationary()
        return getattr(linear, "components", None) or linear._project_back((0,) * self.shape[0]).components

    def stretches(self, n_samples: int) -> list[tuple["Demixer", slice]]:
        """Each time-invariant demixer that it uses in so many samples, and where."""
        return [(self, slice(0, n_samples))]

    def after_dereverberation(self, x: np.ndarray) -> tuple["Demixer", np.ndarray]:
        """The part of it that separates, and that part's input: the mixture that the images add up to."""
        return self, x

    def at_sample(self, sample: int) -> "Demixer":
        """The time-invariant demixer that is in force at a sample of the recording."""
        return self

    def from_sample(self, sample: int) -> "Demixer":
        """The demixer for `x[sample:]`."""
        return self

    @property
    def follows_walks(self) -> bool:
        """Whether its outputs follow the tracks of talkers who walk."""
        return False

    @property
    def norm(self) -> float:
        """The root sum of squares of its coefficients, which grows without bound if adaptation diverges."""
        arrays = [value for value in vars(self).values() if isinstance(value, np.ndarray)]
        return math.sqrt(sum(np.vdot(array, array).real.item() for array in arrays))

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(value.nbytes for value in self.to_arrays().values() if isinstance(value, np.ndarray))

    def to_arrays(self) -> dict[str, Any]:
        """Its fields by name, for saving. In a file, microphones count from 1."""
        values = {"kind": self.kind} | {each.name: getattr(self, each.name) for each in fields(self)}
        values["microphones"] = self.microphones and tuple(m + 1 for m in self.microphones)
        if isinstance(components := values.pop("components", None), Components):
            values |= vars(components)
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        """The inverse of `to_arrays`. It raises InputError for an array that is missing or wrong."""
        demixer = cls._from_arrays(saved, n_microphones)
        if "microphones" not in saved:
            return demixer
        numbers = saved.integers("microphones", demixer.shape[0], 1, n_microphones)
        return replace(demixer, microphones=tuple(number - 1 for number in numbers))
