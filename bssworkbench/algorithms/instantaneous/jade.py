"""JADE: joint diagonalisation of the fourth-order cumulants (Der, section 2.1.1)."""

import numpy as np

from bssworkbench.algorithms.base import Method, Problem, iterations_setting
from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser, time_average
from bssworkbench.algorithms.instantaneous.start import start_angle_setting
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.whitening import whiten

_MOST_SOURCES = 64  # n sources have n⁴ cumulants, and a sweep takes n⁵ operations

RULE = r"""
Whiten $x$ to $z$.
$(Q_{kl})_{ij} = \mathrm{cum}(z_i, z_j, z_k, z_l)$
Rotate $U$ until every $U Q_{kl} U^T$ is nearly diagonal.
"""


class Parameters(Settings):
    iterations: int = iterations_setting(50)
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


def cumulant_matrices(z: np.ndarray) -> np.ndarray:
    """[n k + l, i, j]: cum(z_i, z_j, z_k, z_l) of a white signal z[channel, sample]."""
    n, n_samples = z.shape
    first, second = np.triu_indices(n)

    def moments(start: int, stop: int) -> np.ndarray:
        products = z[first, start:stop] * z[second, start:stop]
        return products @ products.T

    pair = np.empty((n, n), int)
    pair[first, second] = pair[second, first] = np.arange(len(first))
    fourth = time_average(moments, n_samples)[pair][..., pair]
    deltas = np.multiply.outer(np.eye(n), np.eye(n))
    gaussian = deltas + deltas.transpose(0, 2, 1, 3) + deltas.transpose(0, 2, 3, 1)
    return (fourth - gaussian).reshape(n * n, n, n)


def build(parameters: Parameters, problem: Problem) -> JointDiagonaliser[Parameters]:
    if problem.n_sources > _MOST_SOURCES:
        raise InputError(f"it takes {_MOST_SOURCES} sources at most; ask for fewer, or choose picard")
    whitening, z = whiten(problem.x, problem.n_sources)
    return JointDiagonaliser(parameters, problem, whitening, cumulant_matrices(z))


METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="J.-F. Cardoso and A. Souloumiac, Blind beamforming for non-Gaussian signals, 1993",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
