"""Formulas in TeX, typeset by matplotlib's mathtext as outlines that can be drawn at any size."""

import re
from dataclasses import dataclass

import numpy as np

from bssworkbench.figures.render import matplotlib_lock

FORMULA = re.compile(r"\$[^$\n]+\$")

# TeX that mathtext lacks, or in the case of a prime draws too small.
_SPELLINGS = {
    r"\lvert": "|",
    r"\rvert": "|",
    r"\lt": "<",
    r"\gt": ">",
    r"\le": r"\leq",
    r"\ge": r"\geq",
    r"^{\prime}": r"{\prime}",
}
_SIZE = 1000  # curves are flattened to within about one unit of this font size


@dataclass(frozen=True)
class Symbol:
    """A letter, a sign or a function's name."""

    text: str
    box: tuple[float, float, float, float]  # left, top, width, height, in ems with y downwards
    is_script: bool  # a subscript or superscript


def _respelt(formula: str) -> str:
    return re.sub(r"\^\{\\prime\}|\\[a-zA-Z]+", lambda found: _SPELLINGS.get(found[0], found[0]), formula)


def outline(formula: str) -> list[np.ndarray]:
    """The closed polygons of "$...$", each (points, 2), in ems from the left end of the baseline, y upwards.

    Bad TeX raises ValueError. The first call imports matplotlib, so keep it off the window's thread.
    """
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import TextPath

    with matplotlib_lock:
        path = TextPath((0, 0), _respelt(formula), _SIZE, FontProperties(math_fontfamily="stix"))
        return [np.asarray(polygon) / _SIZE for polygon in path.to_polygons()]


def symbols(formula: str) -> list[Symbol]:
    """What is drawn where in the `outline` of "$...$"."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.mathtext import MathTextParser

    found: list[Symbol] = []
    in_word = False
    with matplotlib_lock:
        parsed = MathTextParser("path").parse(
            _respelt(formula), 72, FontProperties(size=_SIZE, math_fontfamily="stix")
        )
        for font, size, code, *_, x, y in parsed.glyphs:
            font.set_size(size, 72)
            left, bottom, right, top = np.array(font.load_char(code).bbox) / 64 + (x, y, x, y)
            box = (np.array([left, -top, right - left, top - bottom]) / _SIZE).tolist()
            text = chr(code)
            upright = (
                "Italic" not in font.postscript_name and text.isascii() and (text.isalpha() or text == "-")
            )
            if upright and in_word and box[0] - (word := found[-1].box)[0] - word[2] < 0.15:
                text = found.pop().text + text
                box = [word[0], word[1], box[0] + box[2] - word[0], word[3]]
            found.append(Symbol(text, (box[0], box[1], box[2], box[3]), size < _SIZE))
            in_word = upright
    return found
