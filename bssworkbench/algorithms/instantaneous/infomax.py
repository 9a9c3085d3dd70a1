"""Infomax by the standard gradient (Der, Eq. 1). Its speed depends on how well the mixing is conditioned."""

from functools import partial

from numpy import ndarray

from bssworkbench.algorithms._kernels.inverse import invert
from bssworkbench.algorithms._kernels.matrix_loop import MatrixLoop, Parameters
from bssworkbench.algorithms.base import Method
from bssworkbench.dsp.kernel import inline_kernel

RULE = r"""
$u = W x$
$W \leftarrow W + \mu [(W^T)^{-1} + \varphi(u) x^T]$ (Eq. 1)
"""


@inline_kernel
def update(w: ndarray, x: ndarray, u: ndarray, phi: ndarray, mu: float, inverse: ndarray) -> None:
    """Learn from one sample x, whose outputs are u = W x and whose scores are phi = φ(u), as in −2 tanh u."""
    invert(w, inverse)  # inverse[j, i] is entry (i, j) of (Wᵀ)⁻¹
    for i in range(len(w)):
        for j in range(len(w)):
            w[i, j] += mu * (inverse[j, i] + phi[i] * x[j])  # Eq. 1


METHOD = Method(
    Parameters,
    partial(MatrixLoop, update),
    rule=RULE,
    reference="A. Bell and T. Sejnowski, An information-maximization approach to blind separation "
    "and blind deconvolution, 1995; Der (2001), Eq. 1",
    mixture="instantaneous",
    online=True,
)
