"""Writes docs/algorithms.md from the declarations: python -m docs.tools.algorithms_page"""

from pathlib import Path

from bssworkbench.algorithms.registry import ALGORITHMS, method

PAGE = Path(__file__).parents[1] / "algorithms.md"
_HEAD = """<!-- Written by docs/tools/algorithms_page.py; edit the declarations instead. -->
# Algorithms and their parameters

For a recording, use [`auto`](auto.md). [Equations](equations.md) gives each update as implemented.

An *online* algorithm adapts as samples arrive, so it can be heard adapting and can take a live input.
A *batch* one iterates over the whole signal. A *live* parameter changes mid-run without restarting the
algorithm. The defaults work at any input level and through digital silence; the papers' presets turn
those safeguards off.

| Algorithm | Separates mixtures that are | Kind | Microphones |
|---|---|---|---|"""
_SHAPES = {"square": "one per source", "extra microphones": "at least one per source", "any": "any number"}


def _row(declared):
    if declared.kind is bool:
        values = "true, false"
    else:
        values = (
            ", ".join(declared.choices) or f"{declared.low:g} to {declared.high:g} {declared.unit}".strip()
        )
    default = "auto" if declared.default is None else str(declared.default).lower()
    meaning = declared.help.replace("|", "\\|") + " Live." * declared.live
    return f"| `{declared.name}` | {default} | {values} | {meaning} |"


def page():
    overview, sections, described = [], [], {}
    for name, (_, summary) in ALGORITHMS.items():
        entry = method(name)
        kind = "online" if entry.online else "batch"
        overview.append(f"| [`{name}`](#{name}) | {entry.mixture} | {kind} | {_SHAPES[entry.shape]} |")
        sections += ["", f"## {name}", "", f"{summary}. {entry.reference}.", ""]
        first = described.setdefault(entry.parameters, name)
        if first != name:
            sections.append(f"Its parameters are those of [`{first}`](#{first}).")
        elif rows := [_row(declared) for declared in entry.parameters.declarations()]:
            sections += ["| Parameter | Default | Values | Meaning |", "|---|---|---|---|", *rows]
        else:
            sections.append("It has no parameters.")
    return "\n".join([_HEAD, *overview, *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
