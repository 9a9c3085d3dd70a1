"""Matsuoka's minimal distortion principle: the separator whose outputs are nearest its inputs."""

from bssworkbench.algorithms.base import Algorithm, Method, Problem
from bssworkbench.algorithms.convolutive.mdp.block import BlockMdp
from bssworkbench.algorithms.convolutive.mdp.parameters import Parameters
from bssworkbench.algorithms.convolutive.mdp.per_sample import SampleMdp


def is_online(parameters: Parameters) -> bool:
    return parameters.form != "block"


def build(parameters: Parameters, problem: Problem) -> Algorithm[Parameters]:
    return (SampleMdp if is_online(parameters) else BlockMdp)(parameters, problem)


RULE = r"""
$y(t) = \sum_\tau W_\tau x(t - \tau)$
$\Delta W_\tau = -\alpha_\tau \sum_r C(\tau - r) W_r$ (Eq. 8)
$C(k) = \text{off-diag}\ \varphi(y(t)) y^T(t - k)$ ${}+ \beta\ \text{diag}\ (y(t) - x(t)) y^T(t - k)$
"""

METHOD = Method(
    Parameters,
    build,
    rule=RULE,
    reference="Matsuoka, Independent Component Analysis and Its Applications to Sound Signal Separation",
    mixture="convolutive",
    online=False,
    online_with=is_online,
    own_microphones=True,
)
