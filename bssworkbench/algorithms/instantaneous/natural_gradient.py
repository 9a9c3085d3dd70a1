"""The natural gradient (Der, Eq. 2): the entropy gradient times WᵀW.

It needs no inverse, and its course depends on W A alone, so every mixing matrix is equally easy.
"""

from functools import partial

from numpy import ndarray

from bssworkbench.algorithms._kernels.matrix_loop import MatrixLoop, Parameters
from bssworkbench.algorithms.base import Method
from bssworkbench.dsp.kernel import inline_kernel

RULE = r"""
$u = W x$
$W \leftarrow W + \mu [I + \varphi(u) u^T] W$ (Eq. 2)
"""


@inline_kernel
def update(w: ndarray, x: ndarray, u: ndarray, phi: ndarray, mu: float, scratch: ndarray) -> None:
    """Learn from one sample x, whose outputs are u = W x and whose scores are phi = φ(u)."""
    n, uw = len(w), scratch[0]
    for k in range(n):
        u_k = u[k]
        for j in range(n):
            uw[j] = (uw[j] if k else 0.0) + u_k * w[k, j]  # the row vector uᵀW
    for i in range(n):
        phi_i = phi[i]
        for j in range(n):
            w[i, j] += mu * (w[i, j] + phi_i * uw[j])  # Eq. 2: [I + φ(u) uᵀ] W = W + φ(u) uᵀW


METHOD = Method(
    Parameters,
    partial(MatrixLoop, update, hold_gains=True),
    rule=RULE,
    reference="S. Amari, Natural gradient works efficiently in learning, 1998; Der (2001), Eq. 2",
    mixture="instantaneous",
    online=True,
)
