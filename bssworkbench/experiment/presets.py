"""The bundled presets, by name. Listing them imports nothing heavy."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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
    paths = preset_paths().items()
    return [listed(name, tomllib.loads(path.read_text(encoding="utf-8"))) for name, path in paths]


def listed(name: str, table: dict[str, Any]) -> Preset:
    """An experiment's entry in a list, from a table that has not been validated."""
    notes = found if isinstance(found := table.get("notes"), dict) else {}
    summary = " ".join(str(notes.get("question") or notes.get("shows", "")).split())
    parts = [table.get(key) for key in ("title", "notes", "steps")]
    algorithm = found.get("name") if isinstance(found := table.get("algorithm"), dict) else ""
    return Preset(name, str(table.get("title") or name), summary, _words([name, algorithm, *parts]))


def _words(node: Any) -> str:
    if isinstance(node, dict | list):
        return " ".join(map(_words, node.values() if isinstance(node, dict) else node))
    return node if isinstance(node, str) else ""
