"""Matsuoka's minimal distortion principle: the separator whose outputs are nearest its inputs."""

from bssworkbench.algorithms.base import Algorithm, Method, Problem
from bssworkbench.algorithms.convolutive.mdp.block import BlockMdp
from bssworkbench.algorithms.convolutive.mdp.parameters import Parameters
from bssworkbench.algorithms.convolutive.mdp.per_sample import SampleMdp


def is_online(parameters: Parameters) -> bool:
    return parameters.form != "block"


def build(parameters: Parameters, problem: Problem) -> Algorithm[Parameters]:
    return (SampleMdp if is_online(parameters) else BlockMdp)(parameters, problem)


METHOD = Method(
    Parameters,
    build,
    rule=(
        "ΔW<sub>τ</sub> = −α<sub>τ</sub> Σ<sub>r</sub> {off-diag φ(y(t)) y<sup>T</sup>(t − τ + r)<br>"
        "+ β diag (y(t) − x(t)) y<sup>T</sup>(t − τ + r)} W<sub>r</sub>"
    ),
    reference="Matsuoka, Independent Component Analysis and Its Applications to Sound Signal Separation",
    mixture="convolutive",
    online=False,
    online_with=is_online,
    own_microphones=True,
)
