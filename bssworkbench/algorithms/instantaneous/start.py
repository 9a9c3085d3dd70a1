"""Starting a 2 × 2 demixing matrix by hand, as a drag or a click in the window does."""

from typing import Any

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.whitening import mean_and_covariance, nearest_rotation

ANGLES = ("start_angle_1", "start_angle_2")
LEAST_DEGREES_APART = 1.0  # parallel rows have no inverse


def start_angle_setting(row: int) -> Any:
    help = f"With two microphones and two sources, row {row} of W starts along (cos, sin) of this angle."
    return setting(None, help, low=-360, high=360, unit="°", label=f"Start angle {row}", advanced=True)


def start_matrix(parameters: Settings, problem: Problem) -> np.ndarray | None:
    """The W with the given angles and outputs of unit variance. A lone angle is square to the other row."""
    first: Any
    second: Any
    first, second = (getattr(parameters, name, None) for name in ANGLES)
    if (first is None and second is None) or (problem.n_sources, problem.n_microphones) != (2, 2):
        return None
    first = second - 90 if first is None else first
    apart = 90 if second is None else (second - first) % 180
    angles = np.radians([first, first + np.clip(apart, LEAST_DEGREES_APART, 180 - LEAST_DEGREES_APART)])
    w = np.column_stack([np.cos(angles), np.sin(angles)])
    variances = np.diag(w @ mean_and_covariance(problem.x)[1] @ w.T)
    return w / np.sqrt(variances.clip(1e-12 * variances.max()))[:, None]


def rotation_near(w: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """The rotation U for which U times `whitening` has rows nearest in direction to those of W."""
    rows = w @ np.linalg.pinv(whitening)
    return nearest_rotation(rows / np.linalg.norm(rows, axis=1, keepdims=True))


def first_rotation(given: np.ndarray | None, whitening: np.ndarray, seed: int) -> np.ndarray:
    """That nearest to a given W, or else a random one."""
    if given is not None:
        return rotation_near(given, whitening)
    return nearest_rotation(np.random.default_rng(seed).normal(size=(len(whitening),) * 2))
