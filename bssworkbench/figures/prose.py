"""A lesson's words as HTML: Markdown with maths, or plain text. No text can add a tag, or fetch anything."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np

from bssworkbench.figures.formulas import outline

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

MOST_CHARACTERS = 20_000
_LONGEST_FORMULA = 1_000
_FORMULA_SCALE = 1.15  # of the text's size: the serif letters of formulas are smaller
_UNIT_SPACE = re.compile(r"(?<=\d) (?=(?:s|ms|ppm|Hz|dB)\b)")  # a unit stays with its number


def formula_svg(tex: str) -> str:
    """ "$...$" as an inline drawing in the colour of the text. Bad TeX is shown as it was typed."""
    try:
        polygons = [polygon * (1000, -1000) for polygon in outline(tex)]
        points = np.concatenate(polygons)
    except (ValueError, RecursionError):
        return escape(tex)
    (left, top), (right, bottom) = points.min(axis=0) - 30, points.max(axis=0) + 30
    steps = (np.diff(np.rint(each).astype(int), axis=0, prepend=0) for each in polygons)  # shorter to write
    path = "".join(f"M{x} {y}l{' '.join(map(str, np.ravel(rest)))}z" for (x, y), *rest in steps).replace(
        " -", "-"
    )
    em = _FORMULA_SCALE / 1000
    return (
        f'<svg role="img" aria-label="{escape(tex)}" fill="currentColor" '
        f'viewBox="{left:.0f} {top:.0f} {right - left:.0f} {bottom - top:.0f}" '
        f'style="width:{(right - left) * em:.2f}em;max-width:100%;vertical-align:{-bottom * em:.2f}em">'
        f'<path d="{path}"/></svg>'
    )


def plain_html(text: str) -> str:
    """Text in which nothing is markup, but for a blank line. It has no <p> around it."""
    return _UNIT_SPACE.sub("&nbsp;", escape(text.strip()[:MOST_CHARACTERS]).replace("\n\n", "<br><br>"))


def prose_html(text: str, markdown: bool = True, formula: Callable[[str], str] = formula_svg) -> str:
    """Paragraphs of safe HTML. `formula` turns each "$...$" into HTML; a picture gives way to its caption."""
    if not text.strip():
        return ""
    if not markdown:
        return f"<p>{plain_html(text)}</p>"
    return _parser().render(text[:MOST_CHARACTERS], {"formula": formula}).strip()


def formulas_in(markdown: str) -> list[str]:
    """Each "$...$" that `prose_html` would ask for."""
    found: list[str] = []

    def note(tex: str) -> str:
        found.append(tex)
        return ""

    prose_html(markdown, formula=note)
    return found


def as_markdown(plain: str) -> str:
    """Markdown that reads as the plain text does."""
    lines = "\n".join(line.strip() for line in plain.strip().split("\n"))
    lines = re.sub(r"[\\`*_$\[<|]|&(?=#?\w+;)|~(?=~)", r"\\\g<0>", lines)
    return re.sub(r"(?m)^(\d+(?=[.)](?:\s|$))|(?=[-+>#=]))", r"\1\\", lines)


def with_maths(parser: "MarkdownIt") -> "MarkdownIt":
    """With tables too. Render with {"formula": a function from "$...$" to HTML} as the environment."""
    from mdit_py_plugins.dollarmath import dollarmath_plugin

    # With no space inside the dollar signs and no digit outside, "from $5 to $10" stays text.
    parser.use(
        dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True
    )
    for name in ("math_inline", "math_inline_double", "math_block"):
        parser.add_render_rule(name, _render_formula)
    return parser.enable(["table", "strikethrough"])


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return url.lower().startswith(("https://", "http://", "mailto:"))

    parser = with_maths(Parser("commonmark", {"html": False}))
    parser.add_render_rule(
        "text", lambda _, tokens, at, *__: _UNIT_SPACE.sub("&nbsp;", escape(tokens[at].content))
    )
    parser.add_render_rule("image", lambda _, tokens, at, *__: escape(tokens[at].content))
    return parser


def _render_formula(_renderer: object, tokens: Sequence[Any], at: int, _options: object, env: Any) -> str:
    tex = f"${' '.join(tokens[at].content.split())}$"
    html = env["formula"](tex) if len(tex) <= _LONGEST_FORMULA else escape(tex)
    return f'<p align="center">{html}</p>\n' if tokens[at].block else html
