"""Separates as the sound arrives, with no settings but its latency. docs/live.md says how."""

from bssworkbench.algorithms.base import Method
from bssworkbench.algorithms.live.separator import Live, Parameters

RULE = r"""
In each round, on the sound that it remembers:
(1) IVA in long windows, refined as by <i>auto</i>, gives $W$
(2) $R = E[x x^H]$
(3) $G = \arg\min \sum_f \mathrm{tr} (G - W) R (G - W)^H$
among filters that look ahead by less than the latency
(4) $y = G * x$
"""

METHOD = Method(
    Parameters,
    Live,
    rule=RULE,
    reference="Built on N. Ono's auxiliary-function IVA (WASPAA 2011), and H. Sawada, S. Araki and "
    "S. Makino's permutation alignment (ISCAS 2007)",
    mixture="convolutive",
    online=True,
    shape="extra microphones",
)
