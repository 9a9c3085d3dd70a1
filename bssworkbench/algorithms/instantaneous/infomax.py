"""Infomax by the standard gradient (Der, Eq. 1). Its speed depends on how well the mixing is conditioned."""

from functools import partial

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.instantaneous.entropy_ascent import EntropyAscent, Parameters

METHOD = Method(
    Parameters,
    partial(EntropyAscent, natural=False),
    rule="<b>u</b> = <b>W x</b><br>"
    "<b>W</b> ← <b>W</b> + μ [(<b>W</b><sup>T</sup>)<sup>−1</sup> + φ(<b>u</b>) <b>x</b><sup>T</sup>]",
    reference="A. Bell and T. Sejnowski, An information-maximization approach to blind separation "
    "and blind deconvolution, 1995; Der (2001), Eq. 1",
    mixture="instantaneous",
    online=True,
)
