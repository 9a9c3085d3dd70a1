"""The natural gradient (Der, Eq. 2): the entropy gradient times WᵀW.

It needs no inverse, and its course depends on W A alone, so every mixing matrix is equally easy.
"""

from functools import partial

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.instantaneous.entropy_ascent import EntropyAscent, Parameters

RULE = r"""
$u = W x$
$W \leftarrow W + \mu [I + \varphi(u) u^T] W$ (Eq. 2)
"""

METHOD = Method(
    Parameters,
    partial(EntropyAscent, natural=True),
    rule=RULE,
    reference="S. Amari, Natural gradient works efficiently in learning, 1998; Der (2001), Eq. 2",
    mixture="instantaneous",
    online=True,
)
