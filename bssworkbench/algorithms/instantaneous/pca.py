"""Principal component analysis: the rotation that diagonalises one covariance matrix (Der, section 2.1.1).

Its outputs are uncorrelated, but they are the sources only if the mixing matrix has orthogonal columns.
"""

import numpy as np

from bssworkbench.algorithms.base import Method, Problem, iterations_setting
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser
from bssworkbench.algorithms.instantaneous.start import start_angle_setting
from bssworkbench.base.settings import Settings
from bssworkbench.dsp.whitening import mean_and_covariance

RULE = r"""
$R = E[x x^T]$
Rotate $W$ until $W R W^T$ is diagonal.
"""


class Parameters(Settings):
    iterations: int = iterations_setting(20)
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


class Pca(JointDiagonaliser[Parameters]):
    def __init__(self, parameters: Parameters, problem: Problem) -> None:
        _, covariance = mean_and_covariance(problem.x)
        super().__init__(parameters, problem, np.eye(problem.n_microphones), covariance[None])

    def demixer(self) -> FirDemixer:
        strongest = np.argsort(-np.diag(self.state.matrices[..., 0]), kind="stable")[: self.problem.n_sources]
        return FirDemixer.from_matrix(self.state.rotation[strongest])


METHOD = Method(
    Parameters,
    Pca,
    rule=RULE,
    reference="Der (2001), section 2.1.1",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
