"""A demixer that changes with time, for talkers who move and for algorithms that adapt."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.kinds import load_kind
from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.io.arrays import CheckedArrays

_MOST_PIECES = 100_000  # in a file
_MOST_SAMPLES = 2**40


@dataclass(frozen=True, eq=False)
class PiecewiseDemixer(Demixer):
    """One demixer after another, with a linear cross-fade centred on each change.

    Parameters
    ----------
    pieces : tuple of Demixer
        Time-invariant demixers of one shape, with the sources in one order and at the same microphones.
    changes : tuple of int
        The sample at which each piece after the first takes over, in rising order.
    fade : int
        The length of a cross-fade, in samples.

    Examples
    --------
    >>> from bssworkbench.algorithms.demixers.fir import FirDemixer
    >>> quiet, loud = FirDemixer.from_matrix([[0.0]]), FirDemixer.from_matrix([[4.0]])
    >>> PiecewiseDemixer((quiet, loud), changes=(3,), fade=2).apply(np.ones((6, 1)))[:, 0]
    array([0., 0., 1., 3., 4., 4.])
    """

    kind = "piecewise"

    pieces: tuple[Demixer, ...]
    changes: tuple[int, ...]
    fade: int

    def __post_init__(self) -> None:
        if len({(piece.shape, piece.microphones) for piece in self.pieces}) != 1:
            raise InputError("pieces: should all have the same outputs and microphones")
        if len(self.changes) != len(self.pieces) - 1 or (np.diff(self.changes) <= 0).any():
            raise InputError("changes: should be one rising sample number between each two pieces")
        object.__setattr__(self, "microphones", self.pieces[0].microphones)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pieces[0].shape

    def apply(self, x: np.ndarray) -> np.ndarray:
        y = storage.zeros((len(x), self.shape[0]), x.dtype)
        edges, fade = (-np.inf, *self.changes, np.inf), max(self.fade, 1)
        for piece, start, stop in zip(self.pieces, edges, edges[1:], strict=False):
            first, last = np.clip([start - fade / 2, stop + fade / 2 + 1], 0, len(x)).astype(int)
            if first < last:
                filters = piece.filters()  # they need the input as far to each side as they reach
                before = min(filters.n_taps - filters.origin, first)
                outputs = piece.apply(x[first - before : last + filters.origin])[before:][: last - first]
                for rows in storage.row_blocks(outputs):
                    t = first + rows.start + np.arange(len(outputs[rows])) + 0.5
                    weights = np.clip((t - start) / fade, -0.5, 0.5) - np.clip((t - stop) / fade, -0.5, 0.5)
                    y[first:last][rows] += weights[:, None].astype(x.dtype) * outputs[rows]
        return y

    def filters(self) -> FirMatrix:
        return self.pieces[-1].filters()

    def reordered(self, order: Sequence[int]) -> Self:
        return replace(self, pieces=tuple(piece.reordered(order) for piece in self.pieces))

    def stretches(self, n_samples: int) -> list[tuple[Demixer, slice]]:
        edges = np.clip((0, *self.changes, n_samples), 0, n_samples).tolist()
        return [
            (piece, slice(a, b)) for piece, a, b in zip(self.pieces, edges, edges[1:], strict=False) if a < b
        ]

    def at_sample(self, sample: int) -> Demixer:
        return self.pieces[bisect_right(self.changes, sample)]

    def from_sample(self, sample: int) -> Demixer:
        return replace(self, changes=tuple(change - sample for change in self.changes))

    @property
    def norm(self) -> float:
        return float(np.max([piece.norm for piece in self.pieces]))

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return replace(self, pieces=tuple(piece.project_back(microphones) for piece in self.pieces))

    def to_arrays(self) -> dict[str, Any]:
        arrays = super().to_arrays() | {"pieces": len(self.pieces)}
        for number, piece in enumerate(self.pieces, 1):
            arrays |= {f"piece{number}_{name}": value for name, value in piece.to_arrays().items()}
        return arrays

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        n = saved.integer("pieces", 1, _MOST_PIECES)
        pieces = tuple(load_kind(saved.under(f"piece{k + 1}_"), n_microphones) for k in range(n))
        changes = saved.integers("changes", n - 1, -_MOST_SAMPLES, _MOST_SAMPLES) if n > 1 else ()
        return cls(pieces, changes, saved.integer("fade", 0, _MOST_SAMPLES))
