"""What the measures and the symbols of the update rules mean, from resources/glossary.toml."""

import tomllib
from functools import cache
from typing import Any

from bssworkbench.base.locations import resource_text
from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.measures import MEASURES
from bssworkbench.experiment.run.state import RunState
from bssworkbench.figures.formulas import Symbol

_MOST_ROWS = 6  # of a matrix that is written out


@cache
def glossary() -> dict[str, Any]:
    return tomllib.loads(resource_text("glossary.toml"))


def measure_meaning(name: str) -> str:
    return glossary()["measures"].get(name, "")


def heading_meaning(heading: str) -> str:
    """Of the measure that has this heading in tables, if there is one."""
    return next((measure_meaning(name) for name, each in MEASURES.items() if each.heading == heading), "")


def symbol_meaning(symbol: Symbol, algorithm: str) -> str:
    tables = glossary()
    symbols = tables["symbols"] | tables["rules"].get(algorithm, {})
    if symbol.is_script and symbol.text in tables["scripts"]:
        return tables["scripts"][symbol.text]
    if symbol.is_script and len(symbol.text) == 1 and symbol.text.isascii() and symbol.text.islower():
        return "An index, such as that of a source, a microphone or a lag."
    return symbols.get(symbol.text, "")


def explain_symbol(symbol: Symbol, run: RunState) -> str:
    """Its meaning in the rule that is at work, and its value if the run has one."""
    config, text = run.settings.algorithm, symbol.text
    name = config.name if run.method is config.method else config.method.for_data
    lines, parameters = [symbol_meaning(symbol, name)], dict(config.parameters)
    if not symbol.is_script or not text.islower() or text in "μpq":  # those three are never indices here
        held = [key for key in glossary()["values"].get(text, ()) if key in parameters]
        for declared in config.parameters.declarations():
            if declared.name in held[:1] or declared.name == text:
                value = parameters[declared.name]
                lines = [declared.help if declared.name == text else lines[0]]
                lines.append(f"Now: {'automatic' if value is None else value}")
    if text == "W" and run.method.mixture == "instantaneous" and max(run.now.demixer.shape) <= _MOST_ROWS:
        taps = run.now.demixer.filters().taps
        if taps.shape[-1] == 1:
            lines.append("From the mixtures to the outputs, the matrix is now:")
            lines += [",  ".join(map(shown, row)) for row in taps[..., 0].tolist()]
    return f"{text}: " + "\n".join(lines) if lines[0] else ""
