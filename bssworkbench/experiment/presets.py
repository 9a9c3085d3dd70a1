"""The bundled presets, by name. Listing them imports nothing heavy."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from bssworkbench.base.locations import bundled

DEFAULT_PRESET = "der-2001/fig-14"
FIRST_LESSON = "lessons/01-cocktail-party"  # on which the very first launch opens
RULE_LESSON = "lessons/19-your-own-rule"  # on which the window opens a plug-in
COLLECTIONS = {"lessons": "Lessons", "der-2001": "Der (2001)", "matsuoka": "Matsuoka"}


@dataclass(frozen=True)
class Preset:
    name: str
    title: str
    summary: str
    text: str  # all its words, for searching


def preset_paths() -> dict[str, Path]:
    root = bundled("presets")
    return {
        f"{collection}/{path.stem}": path
        for collection in COLLECTIONS
        for path in sorted((root / collection).glob("*.toml"))
    }


def list_presets() -> list[Preset]:
    presets = []
    for name, path in preset_paths().items():
        table = tomllib.loads(path.read_text(encoding="utf-8"))
        notes = table["notes"]
        summary = " ".join((notes.get("question") or notes["shows"]).split())
        words = [
            value
            for part in (notes, *table.get("steps", ()))
            for value in part.values()
            if type(value) is str
        ]
        text = " ".join([name, table["title"], table["algorithm"]["name"], *words])
        presets.append(Preset(name, table["title"], summary, text))
    return presets
