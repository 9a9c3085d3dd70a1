"""The components y = W x of data that is not sound: their weights on the channels, and removing some."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.projection import Components
from bssworkbench.base.errors import InputError


@dataclass(frozen=True, eq=False)
class Decomposition:
    """x ≈ A y, where A = C Wᵀ (W C Wᵀ)⁻¹ is the least-squares fit for channels of covariance C.

    With as many components as channels, A = W⁻¹.
    """

    demixing: np.ndarray  # W: (components, channels)
    weights: np.ndarray  # A: (channels, components)
    shares: np.ndarray  # (channels, components): of each channel's variance, that of each component in it

    @classmethod
    def of(cls, demixer: Demixer, covariance: np.ndarray) -> "Decomposition":
        w = demixer.filters().taps[..., 0]
        levels = np.sqrt(np.vecdot(w, w @ covariance).clip(1e-300))  # of the components
        unit = w / levels[:, None]
        a = covariance @ unit.T @ np.linalg.pinv(unit @ covariance @ unit.T, 1e-12, hermitian=True)
        return cls(w, a / levels, a**2 / covariance.diagonal().clip(1e-300)[:, None])

    @property
    def variances(self) -> np.ndarray:
        """Each component's share of a channel's variance, averaged over the channels."""
        return self.shares.mean(axis=0)

    def projected_back(self, channel: int | None) -> FirDemixer:
        """Each component as it is in `channel`, or else in the channel of which it is the largest part."""
        best = self.shares.argmax(axis=0).tolist() if channel is None else [channel] * len(self.demixing)
        return FirDemixer.of(Components(self.demixing[None], self.weights[None]), tuple(best))

    def without(self, x: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
        """The (samples, channels) `x` less the components with these numbers, from 1."""
        check_components(numbers, len(self.demixing))
        chosen = sorted({number - 1 for number in numbers})
        return x - x @ self.demixing[chosen].T @ self.weights[:, chosen].T


def check_components(numbers: Sequence[int], count: int) -> None:
    for number in numbers:
        if not isinstance(number, int | np.integer) or not 1 <= number <= count:
            raise InputError(f"remove: there is no component {number!r:.40}; they are 1 to {count}")
