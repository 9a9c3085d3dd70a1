"""What the batch methods share: once the mixtures are white, all that is left to find is a rotation."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.algorithms.base import BatchAlgorithm, P, Problem
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.start import rotation_near, start_matrix
from bssworkbench.base.cancel import check_cancelled

_CHUNK = 16_384  # samples
_TOLERANCE = 1e-6  # radians


@dataclass
class State:
    rotation: np.ndarray  # [output, white channel]
    matrices: np.ndarray  # [output, output, k]: the statistics of the outputs as they stand
    largest_angle: float = np.inf  # in the last sweep


class JointDiagonaliser(BatchAlgorithm[P]):
    """Rotates until symmetric matrices [k, i, j] are all as diagonal as they can be, a Jacobi sweep a step.

    J.-F. Cardoso and A. Souloumiac, Jacobi angles for simultaneous diagonalization, 1996.
    """

    state: State

    def __init__(self, parameters: P, problem: Problem, whitening: np.ndarray, matrices: np.ndarray) -> None:
        super().__init__(parameters, problem)
        self._whitening = whitening
        scaled = matrices / (np.linalg.norm(matrices) or 1.0)
        rotation, self.given_start = np.eye(len(whitening)), start_matrix(parameters, problem)
        if self.given_start is not None:
            rotation = rotation_near(self.given_start, whitening)
            scaled = rotation @ scaled @ rotation.T
        self.state = State(rotation, np.ascontiguousarray(scaled.transpose(1, 2, 0), float))

    def step(self) -> None:
        rotation, m = self.state.rotation, self.state.matrices
        self.state.largest_angle = 0.0
        for i, j in combinations(range(len(m)), 2):
            check_cancelled()  # a sweep over hundreds of channels takes seconds
            # The best angle is a closed form in the diagonal gaps and off-diagonal sums of the pair.
            gap, cross = m[i, i] - m[j, j], m[i, j] + m[j, i]
            angle = np.arctan2(2 * np.sum(gap * cross), np.sum(gap**2 - cross**2)) / 4
            cos, sin = np.cos(angle), np.sin(angle)
            for rows in (rotation, m, m.swapaxes(0, 1)):
                rows[i], rows[j] = cos * rows[i] + sin * rows[j], cos * rows[j] - sin * rows[i]
            self.state.largest_angle = max(self.state.largest_angle, float(abs(angle)))

    @property
    def converged(self) -> bool:
        return self.state.largest_angle < _TOLERANCE

    def demixer(self) -> FirDemixer:
        return FirDemixer.from_matrix(self.state.rotation @ self._whitening)

    def tracks(self) -> dict[str, float]:
        """The cost is the share of the matrices' energy that lies off their diagonals."""
        m = self.state.matrices
        return {"cost": float(np.sum(m[~np.eye(len(m), dtype=bool)] ** 2))}


def time_average(total: Callable[[int, int], np.ndarray], n_samples: int) -> np.ndarray:
    """The mean over all samples of a statistic whose sum from `start` to `stop` is `total(start, stop)`."""
    sums = parallel_map(
        lambda start: total(start, min(start + _CHUNK, n_samples)), range(0, n_samples, _CHUNK)
    )
    return np.sum(sums, axis=0, dtype=float) / n_samples
