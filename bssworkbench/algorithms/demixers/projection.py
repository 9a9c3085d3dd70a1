"""Projection back (Murata, Ikeda and Ziehe, 2001): from separated components to source images.

At each frequency the components are y = W x. With the mixing matrix A = W⁻¹, microphone m hears component k
as A[m, k] y_k. That is free of the scale of W's rows, which separation cannot find.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench.base.limits import MAX_CHANNELS, MAX_DATA_CHANNELS
from bssworkbench.io.arrays import CheckedArrays

OUTPUTS = range(1, MAX_DATA_CHANNELS + 1)  # how many a saved demixer may have
_COMPONENTS = range(1, MAX_CHANNELS**2 + 1)
_RIDGE = 1e-14  # keeps a singular W from stopping the solver


@dataclass(frozen=True, eq=False)
class Components:
    """Source n at microphone m is the sum over k of shares[f, n, k] mixing[f, m, k] (rows[f, k] · x)."""

    rows: np.ndarray  # W: (bins, components, microphones)
    mixing: np.ndarray  # A: (bins, microphones, components)
    shares: np.ndarray | None = None  # (bins, sources, components); None if each component is one source

    @classmethod
    def of(cls, rows: np.ndarray, n_sources: int, levels: np.ndarray | float = 1.0) -> "Components":
        """The first rows are the sources. The rest, which hold echo and noise, only help to find A."""
        mixing = mixing_matrices(rows, levels)[..., :n_sources]
        return cls(rows[:, :n_sources].astype(np.complex64), mixing.astype(np.complex64))

    def matrices(self, microphones: tuple[int, ...]) -> np.ndarray:
        """(bins, sources, microphones) demixing matrices that give source n at `microphones[n]`."""
        gains = self.mixing[:, microphones]
        if self.shares is None:
            return gains.diagonal(0, 1, 2)[..., None] * self.rows
        return (self.shares * gains) @ self.rows

    def regrouped(self, groups: np.ndarray) -> "Components":
        """New sources, each the sum of the old ones that its row of the Boolean `groups` marks."""
        if self.shares is not None:
            return Components(self.rows, self.mixing, groups @ self.shares)
        return Components(self.rows, self.mixing, np.broadcast_to(groups, (len(self.rows), *groups.shape)))

    def for_levels(self, levels: np.ndarray) -> "Components":
        """From those for x / levels, the components for x."""
        levels = levels.astype(self.rows.real.dtype)
        return Components(self.rows / levels, self.mixing * levels[:, None], self.shares)

    @classmethod
    def from_arrays(
        cls, saved: CheckedArrays, bins: int | range, n_sources: int, n: int
    ) -> "Components | None":
        """Those in a file for `n` microphones, if it has any."""
        if "rows" not in saved:
            return None
        rows = saved.array("rows", bins, _COMPONENTS if "shares" in saved else n_sources, n, kinds="cfiu")
        bins, n_components, _ = rows.shape
        mixing = saved.array("mixing", bins, n, n_components, kinds="cfiu")
        if "shares" not in saved:
            return cls(rows, mixing)
        return cls(rows, mixing, saved.array("shares", bins, n_sources, n_components, kinds="fiub"))


def mixing_matrices(rows: np.ndarray, levels: np.ndarray | float = 1.0) -> np.ndarray:
    """A = W⁻¹: (bins, components, microphones) to (bins, microphones, components).

    If W has fewer rows than columns, it is the least-squares inverse for microphones of equal `levels`.
    """
    w = rows * np.asarray(levels, complex)
    lengths = np.sqrt(np.vecdot(w, w).real)[..., None] + 1e-150
    w /= lengths
    gram = w @ w.conj().mT + _RIDGE * np.eye(w.shape[1])
    return (np.linalg.solve(gram, w) * (levels / lengths)).conj().mT
