"""`separate --each`: many recordings, one file each, into a folder each."""

import hashlib
import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bssworkbench import api
from bssworkbench.base.errors import InputError, MissingFileError
from bssworkbench.base.progress import Progress
from bssworkbench.cli.failures import explain
from bssworkbench.cli.terminal import say, show_table, working, write
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.audio import run_files
from bssworkbench.export.folder import (
    DEMIXER_FILES,
    check_folder,
    exported_names,
    main_files,
    sha256,
    write_folder,
)
from bssworkbench.io.audio import AUDIO_SUFFIXES
from bssworkbench.io.data import DATA_SUFFIXES, EDF_SUFFIXES
from bssworkbench.results import as_json

MAX_FILES = 100_000
_RECORD = "separation.json"  # beside a recording's sources: what they were made from, and the summary


def separate_each(
    targets: Sequence[Path],
    output: Path,
    experiment_for: Callable[[Sequence[Path]], Experiment],
    without: bool,
    overwrite: bool,
    json_wanted: bool,
) -> bool:
    """Separate every file, go on past any that fails, and print a table. True if none failed."""
    files = _recordings(targets)
    experiment_for(files[:1])  # so that a bad option is one error, not one for each file
    rows = []
    for number, (path, name) in enumerate(zip(files, _folder_names(files), strict=True), 1):
        row: dict[str, Any] = {"file": str(path), "folder": str(output / name)}
        label = f"{number} of {len(files)}: {path.name}"
        try:
            with working(label) as progress:
                row |= _separate(experiment_for([path]), output / name, without, overwrite, progress)
        except Exception as error:
            row |= {"status": "error", "notes": [explain(error, sys.argv[1:])], "files": []}
        rows.append(row)
        if not json_wanted:
            say(f"{label}: {'done earlier' if row.get('resumed') else _outcome(row)}")
    failed = sum(row["status"] == "error" for row in rows)
    if json_wanted:
        write(as_json({"recordings": rows}) + "\n")
    else:
        say("")
        table = [
            (row["file"], len(row.get("components", row["files"])) or "", _outcome(row), _remark(row))
            for row in rows
        ]
        show_table(["File", "Sources", "Outcome", "Why"], table)
        say("", f"{len(rows) - failed} of {len(rows)} recordings are in {output}.")
    return not failed


def _outcome(row: dict[str, Any]) -> str:
    return row.get("verdict", row["status"])


def _remark(row: dict[str, Any]) -> str:
    return "" if _outcome(row) == "separated" else " ".join(row["notes"][-1:])


def _separate(
    experiment: Experiment, folder: Path, without: bool, overwrite: bool, progress: Progress
) -> dict[str, Any]:
    """One recording's summary: from its folder, if that was made from the same sound and settings."""
    settings = experiment.model_dump(mode="json", exclude={"recording": {"files"}})
    origin = {"sha256": sha256(experiment.files[0]), "without": without, "settings": settings}
    summary = None if overwrite else _earlier_summary(folder, origin)
    resumed = summary is not None
    if summary is None:
        check_folder(folder, [*DEMIXER_FILES, _RECORD], overwrite, experiment.files)
        result = api.separation(experiment, progress=progress)
        files, notes = run_files(result.state, without)
        summary = result.summary()
        summary["notes"] = [*notes, *summary["notes"]]
        summary["files"] = list(files)
        record = as_json({"summary": summary, "origin": origin}).encode()
        files[_RECORD] = lambda scratch: scratch.write_bytes(record)
        write_folder(folder, files, overwrite, experiment.files)
    sources = [str(folder / name) for name in main_files(summary["files"])]
    return {**summary, "files": sources, "resumed": resumed}


def _earlier_summary(folder: Path, origin: dict[str, Any]) -> dict[str, Any] | None:
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        summary = record["summary"]
        whole = summary["status"] and all((folder / name).is_file() for name in summary["files"])
        return summary if whole and record["origin"] == origin else None
    except (OSError, ValueError, KeyError, TypeError):  # there is none, or it is damaged
        return None


def _recordings(targets: Sequence[Path]) -> list[Path]:
    """The files named, and those in and below the folders named, but for hidden ones and earlier results."""
    found: dict[Path, Path] = {}  # by real path, so that a file named twice is separated once
    for target in targets:
        if not target.exists() and len(targets) == 1:
            raise MissingFileError(target)
        if not target.is_dir():
            found.setdefault(target.resolve(), target)
        within: list[Path] = []
        for folder, subfolders, names in os.walk(target):
            here = Path(folder)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for path in (here / name for name in sorted(set(names) - exported_names(here))):
                if path.suffix.lower() in (*AUDIO_SUFFIXES, *DATA_SUFFIXES) and not path.name.startswith("."):
                    within.append(path)
            if len(found) + len(within) > MAX_FILES:
                raise InputError(f"{target}: more than the limit of {MAX_FILES:,} files")
        for path in _without_notes(within):
            found.setdefault(path.resolve(), path)
    if not found:
        raise InputError(f"{', '.join(map(str, targets))}: no audio or data files")
    return list(found.values())


def _without_notes(paths: list[Path]) -> list[Path]:
    """A table beside audio, or a .txt file beside any other data, is taken for notes on it."""
    suffixes = {path.suffix.lower() for path in paths}
    wanted = (
        {*AUDIO_SUFFIXES, *EDF_SUFFIXES}
        if suffixes & set(AUDIO_SUFFIXES)
        else suffixes - {".txt"} or suffixes
    )
    return [path for path in paths if path.suffix.lower() in wanted]


def _folder_names(files: Sequence[Path]) -> list[str]:
    """A file's name without its ending. Names that clash, case aside, get the ending or the folder too."""
    spellings: list[Callable[[Path], str]] = [
        lambda path: path.name.replace(".", "-"),
        lambda path: f"{path.absolute().parent.name}-{path.stem}",
        lambda path: f"{path.stem}-{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:8]}",
    ]
    names = [path.stem.rstrip(". ") or "recording" for path in files]  # Windows drops those last characters
    for spelling in spellings:
        counts = Counter(name.casefold() for name in names)
        names = [
            spelling(path) if counts[name.casefold()] > 1 else name
            for path, name in zip(files, names, strict=True)
        ]
    return names
