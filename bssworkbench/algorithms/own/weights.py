"""The weights that a user's rule starts from."""

from typing import Any, Literal

import numpy as np

from bssworkbench.algorithms.base import Problem
from bssworkbench.base.settings import setting
from bssworkbench.dsp.whitening import mean_and_covariance, whitening_matrix

Start = Literal["identity", "whitening"]


def start_setting() -> Any:
    return setting("identity", "The first W. Whitening leaves only a rotation to be learnt.")


def taps_setting() -> Any:
    return setting(32, "The length of each filter.", low=1, high=4096)


def first_weights(parameters: Any, problem: Problem, rms: float) -> np.ndarray:
    """For the input divided by `rms`: a matrix, or filters that have it as their first tap."""
    n = problem.n_sources
    white = parameters.start == "whitening"
    matrix = rms * whitening_matrix(mean_and_covariance(problem.x)[1], n) if white else np.eye(n)
    matrix = np.ascontiguousarray(matrix)
    return matrix[..., None] * np.eye(1, parameters.taps) if hasattr(parameters, "taps") else matrix
