"""Formulas in TeX, typeset by matplotlib's mathtext as outlines that can be drawn at any size."""

import re

import numpy as np

from bssworkbench.figures.render import matplotlib_lock

FORMULA = re.compile(r"\$[^$\n]+\$")

_SIZE = 1000  # curves are flattened to within about one unit of this font size


def outline(formula: str) -> list[np.ndarray]:
    """The closed polygons of "$...$", each (points, 2), in ems from the left end of the baseline, y upwards.

    Bad TeX raises ValueError. The first call imports matplotlib, so keep it off the window's thread.
    """
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextPath

    with matplotlib_lock:
        path = TextPath((0, 0), formula, _SIZE, FontProperties(math_fontfamily="stix"))
        return [np.asarray(polygon) / _SIZE for polygon in path.to_polygons()]
