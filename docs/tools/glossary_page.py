"""Writes docs/glossary.md from resources/glossary.toml: python -m docs.tools.glossary_page"""

from pathlib import Path

from bssworkbench.evaluation.measures import MEASURES
from bssworkbench.figures.glossary import glossary

PAGE = Path(__file__).parents[1] / "glossary.md"
_HEAD = "<!-- Written by docs/tools/glossary_page.py; edit resources/glossary.toml instead. -->\n# Glossary"
_SYMBOLS = "Some [update rules](equations.md) give a letter another meaning. In the window, hover over it."


def _table(heading, meanings):
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *(f"| **{a}** | {b} |" for a, b in meanings)])


def page():
    tables = glossary()
    measures = sorted((MEASURES[name].label, text) for name, text in tables["measures"].items())
    parts = [_HEAD, "## Terms", _table("Term", tables["terms"].items())]
    parts += ["## Measures", _table("Measure", measures)]
    parts += ["## Symbols", _SYMBOLS, _table("Symbol", tables["symbols"].items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
