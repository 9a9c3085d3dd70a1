"""Second-order blind identification: decorrelation at several time lags (Der, section 2.1.4).

It needs sources with different spectra, and they may be Gaussian. One lag is Molgedey and Schuster's method.
"""

import numpy as np

from bssworkbench.algorithms._kernels.vectors import dot
from bssworkbench.algorithms.base import Method, Problem, iterations_setting
from bssworkbench.algorithms.instantaneous.rotation import JointDiagonaliser, time_average
from bssworkbench.algorithms.instantaneous.start import start_angle_setting
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings, setting
from bssworkbench.dsp.kernel import kernel
from bssworkbench.dsp.whitening import whiten

RULE = r"""
Whiten $x$ to $z$.
$R_\tau = E[z(t) z^T(t + \tau)]$
Rotate $U$ until every $U (R_\tau + R_\tau^T) U^T$ is nearly diagonal.
"""


class Parameters(Settings):
    lags: int = setting(
        100, "How many time lags to decorrelate at. One is Molgedey and Schuster's method.", low=1, high=1000
    )
    lag_spacing: int = setting(
        1, "The first lag, and the gap between lags.", low=1, high=1000, unit="samples"
    )
    iterations: int = iterations_setting(50)
    start_angle_1: float | None = start_angle_setting(1)
    start_angle_2: float | None = start_angle_setting(2)


def build(parameters: Parameters, problem: Problem) -> JointDiagonaliser[Parameters]:
    lags = parameters.lag_spacing * np.arange(1, parameters.lags + 1)
    if lags[0] >= len(problem.x):
        raise InputError(f"lag_spacing: must be less than the signal's {len(problem.x)} samples")
    whitening, z = whiten(problem.x, problem.n_sources)
    r = time_average(lambda start, stop: _lagged_products(z, start, stop, lags), z.shape[1])
    return JointDiagonaliser(parameters, problem, whitening, r + r.swapaxes(1, 2))


@kernel
def _lagged_products(z: np.ndarray, start: int, stop: int, lags: np.ndarray) -> np.ndarray:
    """[lag, i, j]: the sum of z_i(t) z_j(t + lag) for t from `start` to `stop`."""
    n = len(z)
    sums = np.empty((len(lags), n, n))
    for i in range(n):
        for j in range(n):
            for k, lag in enumerate(lags):
                sums[k, i, j] = dot(z[j, start + lag : stop + lag], z[i, start:])
    return sums


METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="A. Belouchrani, K. Abed-Meraim, J.-F. Cardoso and E. Moulines, "
    "A blind source separation technique using second-order statistics, 1997",
    mixture="instantaneous",
    online=False,
    shape="extra microphones",
)
