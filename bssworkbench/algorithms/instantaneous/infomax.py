"""Infomax by the standard gradient (Der, Eq. 1). Its speed depends on how well the mixing is conditioned."""

from functools import partial

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.instantaneous.entropy_ascent import EntropyAscent, Parameters

RULE = r"""
$u = W x$
$W \leftarrow W + \mu [(W^T)^{-1} + \varphi(u) x^T]$ (Eq. 1)
"""

METHOD = Method(
    Parameters,
    partial(EntropyAscent, natural=False),
    rule=RULE,
    reference="A. Bell and T. Sejnowski, An information-maximization approach to blind separation "
    "and blind deconvolution, 1995; Der (2001), Eq. 1",
    mixture="instantaneous",
    online=True,
)
