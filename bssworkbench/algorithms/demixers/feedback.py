"""Torkkola's feedback network: each output is its own microphone plus the other outputs, filtered."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.limits import MAX_TAPS
from bssworkbench.dsp.fir import FirMatrix, power_of_two
from bssworkbench.dsp.kernel import kernel
from bssworkbench.io.arrays import CheckedArrays

_LONGEST_RESPONSE = 8192
_DAMPINGS = (0, 0.002, 0.006, 0.02, 0.06, 0.2, 0.6, 2, 20)  # nepers a sample
_WORK_BETWEEN_CHECKS = 10**8  # multiplications


@dataclass(frozen=True, eq=False)
class FeedbackDemixer(Demixer):
    """u_i(t) = gains[i] x_i(t) + sum over j ≠ i and k of cross[i, j, k] u_j(t − k) (Der, Eqs 6 and 11).

    Adaptation can hold in check a network that would howl once frozen. Such a one is applied with the
    least damping of its taps that moves its poles inside the unit circle.

    Parameters
    ----------
    gains : ndarray, shape (outputs,)
        The weight of each output's own microphone.
    cross : ndarray, shape (outputs, outputs, lags)
        The filter from each other output, from lag 0.

    Examples
    --------
    >>> cross = np.zeros((2, 2, 2))
    >>> cross[1, 0, 1] = -0.5  # cancels an echo of output 0 that reaches microphone 1 a sample later
    >>> FeedbackDemixer(np.ones(2), cross).apply(np.array([[1, 0], [0, 0.5]])).round(6)
    array([[1., 0.],
           [0., 0.]])
    """

    kind = "feedback"

    gains: np.ndarray
    cross: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.gains), len(self.gains)

    def apply(self, x: np.ndarray) -> np.ndarray:
        order = self.cross.shape[2] - 1
        u = storage.zeros((len(self.gains), order + len(x)), float)
        np.multiply(x.T, self.gains[:, None], out=u[:, order:])
        _run(self._stable()[0], u, 0)
        return storage.by_blocks(lambda block: np.ascontiguousarray(block, x.dtype), u[:, order:].T)

    def filters(self) -> FirMatrix:
        return FirMatrix(self._stable()[1])

    def _project_back(self, microphones: tuple[int, ...]) -> Demixer:
        return FirDemixer(self.filters().taps).project_back(microphones)

    @classmethod
    def _from_arrays(cls, saved: CheckedArrays, n_microphones: int) -> Self:
        n = n_microphones
        return cls(saved.array("gains", n), saved.array("cross", n, n, range(1, MAX_TAPS + 3)))

    def _stable(self) -> tuple[np.ndarray, np.ndarray]:
        """The taps as `feed_back` takes them, and their impulse responses."""
        for damping in _DAMPINGS:
            damped = self.cross * np.exp(-damping * np.arange(1, self.cross.shape[2] + 1))
            taps = np.array(damped[..., ::-1], order="C")
            responses, dies_away = _responses(self.gains, taps)
            if dies_away:
                break
        return taps, responses


def _responses(gains: np.ndarray, taps: np.ndarray) -> tuple[np.ndarray, bool]:
    """They never end, so they are followed until they are 60 dB down, or plainly will not be."""
    n, _, n_lags = taps.shape
    order, length = n_lags - 1, 0
    u = np.zeros((n, n, n_lags))  # [input, output, order + sample]
    u[:, :, order] = np.diag(gains)
    while True:
        done, length = length, max(2 * length, power_of_two(4 * n_lags), 64)
        u = np.concatenate([u, np.zeros((n, n, order + length - u.shape[2]))], axis=2)
        for response in u:
            _run(taps, response, done)
        tail = np.abs(u[..., -length // 4 :]).max() / (np.abs(gains).max() + 1e-300)
        if not 1e-3 < tail < 1e3 or length >= max(_LONGEST_RESPONSE, 32 * n_lags):
            return np.ascontiguousarray(u[..., order:].transpose(1, 0, 2)), tail < 0.1


def _run(taps: np.ndarray, u: np.ndarray, first: int) -> None:
    """Turn the direct signals in `u` into the outputs, from sample `first` on."""
    n_samples = u.shape[1] - taps.shape[2] + 1
    stride = _WORK_BETWEEN_CHECKS // taps.size + 1
    for start in range(first, n_samples, stride):
        check_cancelled()
        _recurse(taps, u, start, min(start + stride, n_samples))


@kernel
def feed_back(taps: np.ndarray, u: np.ndarray, t: int) -> None:
    """Add the past to sample t. With M lags, u[i, M + t] is u_i(t) and taps[i, j, M − k] is w_ijk."""
    n, _, n_lags = taps.shape
    order, first = np.uint64(n_lags - 1), np.uint64(t)  # unsigned indices let the loop vectorise
    for i in range(n):
        total = 1e-100  # keeps a decaying response out of the subnormal numbers, which are slow
        for j in range(n):
            if j != i:
                for k in range(order):
                    total += taps[i, j, k] * u[j, first + k]
        u[i, first + order] += total


@kernel
def solve_lag_zero(system: np.ndarray, u: np.ndarray, column: int) -> None:
    """Replace u[:, column] by the solution of (I − W₀) u = u[:, column]. `system` holds W₀, and is spoilt."""
    n = len(system)
    for pivot in range(n):  # Gauss-Jordan elimination, which needs no pivoting while the loop gain is below 1
        scale = 1 / (1 - system[pivot, pivot])
        for j in range(pivot + 1, n):
            system[pivot, j] *= scale
        u[pivot, column] *= scale
        for i in range(n):
            if i != pivot:
                for j in range(pivot + 1, n):
                    system[i, j] += system[i, pivot] * system[pivot, j]
                u[i, column] += system[i, pivot] * u[pivot, column]


@kernel
def close_loop(taps: np.ndarray, system: np.ndarray, u: np.ndarray, t: int) -> None:
    """After `feed_back`, add the taps at lag 0, through which the outputs of sample t define one another."""
    n, _, n_lags = taps.shape
    for i in range(n):
        for j in range(n):
            system[i, j] = taps[i, j, n_lags - 1]
    solve_lag_zero(system, u, t + n_lags - 1)


@kernel
def _recurse(taps: np.ndarray, u: np.ndarray, start: int, stop: int) -> None:
    system = np.empty((len(u), len(u)))
    instant = taps[:, :, -1].any()
    for t in range(start, stop):
        feed_back(taps, u, t)
        if instant:
            close_loop(taps, system, u, t)
