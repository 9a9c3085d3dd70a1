"""Experiments as versioned TOML files."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomli_w

from bssworkbench.base.errors import InputError, MissingFileError, require_known_format, unknown
from bssworkbench.base.limits import MAX_TEXT_BYTES
from bssworkbench.base.saving import write_text
from bssworkbench.experiment.own_code.embedded_code import code_text, with_versions, without_code
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.schema import OF_SOURCES, Experiment
from bssworkbench.io.audio import AUDIO_SUFFIXES
from bssworkbench.io.data import DATA_SUFFIXES
from bssworkbench.preprocessing import pipeline

FORMAT = 2
_SLIPS = {
    "\N{NO-BREAK SPACE}": "that line has a no-break space; retype its spaces",
    "“”‘’": "that line has curly quotes; use straight ones",
    "\\": "write a Windows path with / or in 'single quotes'",
}


def read_toml(target: str | Path) -> tuple[str, Path]:
    """The text of a preset, by its name, or of a saved experiment, by its path; and its folder."""
    presets = preset_paths()
    path = presets.get(str(target), Path(target))
    if not path.is_file():
        raise MissingFileError(path) if path.suffix else unknown("preset", str(target), presets)
    if path.suffix.lower() in (*AUDIO_SUFFIXES, *DATA_SUFFIXES) and path.suffix.lower() != ".txt":
        what = "audio" if path.suffix.lower() in AUDIO_SUFFIXES else "data"
        raise InputError(f"{target} is {what}, not an experiment; to separate it, use 'separate'")
    try:
        if path.stat().st_size > MAX_TEXT_BYTES:
            raise InputError(
                f"{target}: larger than the limit of {MAX_TEXT_BYTES // 2**20} MB for an experiment"
            )
        return path.read_text(encoding="utf-8"), path.parent
    except UnicodeDecodeError:
        raise InputError(f"{target}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{target}: {error.strerror}") from None


def parsed_toml(text: str) -> dict[str, Any]:
    """An experiment's text as a table of the present format."""
    try:
        table = tomllib.loads(text.removeprefix("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"not valid TOML: {error}{_syntax_hint(str(error), text)}") from None
    version = table.pop("format", None)
    if type(version) is not int or version < 1:
        raise InputError(f"an experiment should begin with format = {FORMAT}")
    require_known_format(version, FORMAT)
    if version == 1:
        table = _from_format_1(table)
    if "noise_db" in table:  # as in a change, a level for the noise means that there is some
        table.setdefault("noise", True)
    return table


def from_toml(text: str, folder: Path | None) -> Experiment:
    """An experiment from TOML text, whose relative paths start at `folder`. No code in it is run."""
    return Experiment.parse(without_code(parsed_toml(text)), folder)


def _from_format_1(table: dict[str, Any]) -> dict[str, Any]:
    """Spell out what format 1 implied, so that its files keep their numbers when a default changes."""
    implied: dict[str, Any] = {"outputs": "first-microphone"}
    if "mixing" not in table:
        implied["preprocessing"] = pipeline.FORMAT_1
    if isinstance(algorithm := table.get("algorithm"), dict) and algorithm.get("name") == "auto":
        table = table | {"algorithm": {"movement": "still"} | algorithm}
    if isinstance(notes := table.get("notes"), dict):
        table = table | {"notes": {"markdown": False} | notes}
    return implied | table


def _syntax_hint(complaint: str, text: str) -> str:
    """The likely cause, in text that was typed or pasted from a slide; or else the line itself."""
    place = re.search(r"at line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1].strip() if place else ""
    for characters, hint in _SLIPS.items():
        if set(characters) & set(line):
            return f"; {hint}"
    return f": {line!r:.60}" if line else ""


def experiment_text(experiment: Experiment, folder: Path | None = None, with_code: bool = True) -> str:
    """TOML, with paths relative to `folder` if one is given, and a copy of each plug-in that it uses."""
    table: dict[str, Any] = experiment.model_dump(mode="json", exclude_none=True, context={"folder": folder})
    # What decides the numbers is spelt out, so that it outlives a change of defaults; the rest need not be.
    brief = experiment.model_dump(mode="json", exclude_defaults=True, exclude_none=True)
    for key in (
        "notes",
        "display",
        "runs",
        "sweep",
        "edits",
        "claims",
        "claim_controls",
        "frozen",
        "remove",
        "extra_passes",
    ):
        del table[key]
        if key in brief:
            table[key] = brief[key]
    if steps := table.pop("steps"):
        table["steps"] = [
            {key: step[key] for key in short} for step, short in zip(steps, brief["steps"], strict=True)
        ]
    if not (experiment.has_pictures or "learn_from" in brief):
        del table["learn_from"]
    for key in OF_SOURCES if experiment.recording else ():
        del table[key]
    if (experiment.mixing or experiment.has_pictures) and not (
        experiment.has_recorders or "preprocessing" in brief
    ):
        del table["preprocessing"]
    text = tomli_w.dumps({"format": FORMAT, **with_versions(table)}, multiline_strings=False)
    return text + code_text(experiment) if with_code else text


def save_experiment(experiment: Experiment, path: Path) -> None:
    text = experiment_text(experiment, path.parent)
    if len(text.encode()) > MAX_TEXT_BYTES:  # it could not be opened again
        raise InputError(
            f"cannot save {path.name}: with its {len(experiment.edits):,} live edits it is over the limit of "
            f"{MAX_TEXT_BYTES // 2**20} MB for an experiment; Reset keeps the settings and drops the edits"
        )
    write_text(path, text)


def relocated(experiment: Experiment, missing: Path, found: Path) -> Experiment:
    """The experiment with one moved file replaced, along with any others that moved with it."""

    def moved(node: Any) -> Any:
        if isinstance(node, Path):
            beside = found.parent / node.name
            return found if node == missing else beside if not node.exists() and beside.exists() else node
        if isinstance(node, dict):
            return {key: moved(value) for key, value in node.items()}
        return [moved(item) for item in node] if isinstance(node, tuple) else node

    parts = {"sources", "mixing", "recording", "steps"}
    return experiment.changed(**moved(experiment.model_dump(include=parts)))
