"""Copies each algorithm's rule into docs/equations.md: python -m docs.tools.equations_page

A rule goes between the lines `<!-- rule: NAME -->` and `<!-- end -->`. The rest is written by hand.
"""

import re
from pathlib import Path

from bssworkbench.algorithms.registry import method

PAGE = Path(__file__).parents[1] / "equations.md"
RULE = re.compile(r"<!-- rule: ([\w-]+) -->\n.*?<!-- end -->", re.S)


def _block(found):
    lines = "<br>\n> ".join(method(found[1]).rule.strip().splitlines())
    return f"<!-- rule: {found[1]} -->\n> {lines}\n<!-- end -->"


def page():
    return RULE.sub(_block, PAGE.read_text(encoding="utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
