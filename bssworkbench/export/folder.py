"""Writing results to a folder: all of the files or none, and never over anything without consent.

Under a lock, the files are written to `.part-export/new`. The earlier export moves to `.part-export/old`,
and only then do the new files move into place, so the folder never holds some of each. The manifest moves
last, which completes the export. Until then the moves can be undone, by the next export after a kill.
"""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.saving import remove_abandoned_scratch, standing_in, write_text, writing

Files = dict[str, Callable[[Path], Any]]  # a name within the folder, and what writes it to a scratch path

DEMIXER_FILES = ("demixer.npz", "demixer.mat")
MANIFEST = ".bssworkbench-export.json"  # {"files": {name: SHA-256}, "kept": the same, of earlier files}
_STAGING, _LOCK = ".part-export", ".part-export.lock"
# Each group stays if one of its files is an input, as when a demixer is applied into its own folder.
_KEPT_IF_USED = (DEMIXER_FILES, ("mixture.wav",))
# For a folder with no manifest, as version 0.1 wrote them.
_EXPORTED_NAME = re.compile(
    r"(run-\d+/)?(source|without)-\d+\.wav|run-\d+/(mixture\.wav|demixer\.(npz|mat))", re.I
)


class WouldOverwrite(InputError):
    """The export needs consent to replace or remove `paths`."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        names = ", ".join(path.relative_to(folder).as_posix() for path in paths[:3])
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        super().__init__(f"{folder} already holds {names}{more}; choose another folder, or overwrite them")
        self.paths = paths


def main_files(names: Iterable[str]) -> list[str]:
    """Those that hold the sources of sound, or the components, weights and cleaned channels of other data."""
    return [name for name in names if name.startswith(("source-", "components.", "weights.", "cleaned."))]


def text_writer(text: str) -> Callable[[Path], Any]:
    """An entry of `Files` that writes UTF-8, with the same line ends on every system."""
    return lambda scratch: scratch.write_bytes(text.encode())


def check_folder(folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path]) -> list[Path]:
    """Refuse, before any long work, what `write_folder` would refuse. Returns the files in the way."""
    with writing(folder):
        _require_writable(folder)
        if (folder / _STAGING).exists():
            with _locked(folder):
                _undo(folder)
        return _plan(folder, names, overwrite, inputs)[0]


def write_folder(folder: Path, files: Files, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Write `files` in place of any earlier export. After a failure the folder is as it was."""
    with writing(folder):
        _require_writable(folder)
        with _locked(folder):
            _undo(folder)
            remove_abandoned_scratch(folder)
            in_the_way, kept = _plan(folder, files, overwrite, inputs)
            try:
                _stage(folder, files, kept)
                _swap(folder, in_the_way, files)
            finally:
                _undo(folder)


def exported_names(folder: Path) -> set[str]:
    """The files that the last export to `folder` wrote."""
    return set(_read_manifest(folder / MANIFEST, folder, "files") or ())


def _require_writable(folder: Path) -> None:
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, not a folder")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"cannot write to {nearest}: it is read-only")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keep other exports out. The system releases the lock of a process that is killed."""
    from filelock import FileLock, Timeout

    created = [place for place in (folder, *folder.parents) if not place.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / _LOCK, blocking=False):
            try:
                yield
            finally:
                with suppress(OSError):  # Windows refuses, and there the lock removes its own file
                    (folder / _LOCK).unlink()
    except Timeout:
        raise WorkbenchError(f"another export is writing to {folder}; choose another folder") from None
    finally:
        _remove_if_empty(created)


def _plan(
    folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path]
) -> tuple[list[Path], set[str]]:
    """The files to replace or remove, and the names of the earlier export's files that stay."""
    sources = [path for path in inputs if path.exists()]

    def is_input(path: Path) -> bool:
        return path.exists() and any(map(path.samefile, sources))

    replaced = {name for name in names if os.path.lexists(folder / name)}
    leftovers = _leftovers(folder, replaced)
    used = {
        name for group in _KEPT_IF_USED if any(is_input(folder / each) for each in group) for name in group
    }
    in_the_way = sorted(folder / name for name in replaced | (leftovers - used))
    for path in in_the_way:
        if path.is_dir():
            raise InputError(f"{path} is a folder, and is in the way")
        if is_input(path):
            raise InputError(f"{path} is an input and would be lost; choose another folder")
    if in_the_way and not overwrite:
        raise WouldOverwrite(folder, in_the_way)
    for path in in_the_way:
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"cannot replace {path}: it is read-only")
    return in_the_way, leftovers & used


def _leftovers(folder: Path, replaced: set[str]) -> set[str]:
    """An earlier export's other files, unless edited since. They would be mistaken for part of the next."""
    if (listed := _read_manifest(folder / MANIFEST, folder, "files", "kept")) is not None:
        return {name for name in listed.keys() - replaced if _has_checksum(folder / name, listed[name])}
    present = {path.relative_to(folder).as_posix() for path in (*folder.glob("*"), *folder.glob("run-*/*"))}
    found = set(filter(_EXPORTED_NAME.fullmatch, present))
    if "source-1.wav" in found:  # a demixer goes with the audio that it made
        found |= present.intersection(DEMIXER_FILES)
    return found - replaced


def _read_manifest(path: Path, folder: Path, *keys: str) -> dict[str, str] | None:
    """Checksums by name, of files within `folder` only. None if the manifest is missing or damaged."""
    try:
        manifest = json.loads(path.read_bytes())
        files = [item for key in keys for item in manifest[key].items()]
        return {name: checksum for name, checksum in files if _is_within(Path(name), folder)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None


def _is_within(name: Path, folder: Path) -> bool:
    plain = not name.anchor and ".." not in name.parts
    return plain and (folder / name).parent.resolve().is_relative_to(folder.resolve())


def sha256(path: Path) -> str:
    """A file's checksum."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and sha256(path) == checksum


def _stage(folder: Path, files: Files, kept: set[str]) -> None:
    """Write the new files and their manifest, out of sight."""
    new = folder / _STAGING / "new"
    new.parent.mkdir()
    checksums = {}
    for name, write in files.items():
        check_cancelled()
        with writing(folder / name):
            with standing_in(new / name, folder / name):
                write(new / name)
            checksums[name] = sha256(new / name)
    manifest = {"files": checksums, "kept": {name: sha256(folder / name) for name in sorted(kept)}}
    write_text(new / MANIFEST, json.dumps(manifest, indent=2) + "\n")


def _swap(folder: Path, in_the_way: list[Path], names: Iterable[str]) -> None:
    new, old = folder / _STAGING / "new", folder / _STAGING / "old"
    for path in (*in_the_way, folder / MANIFEST):
        try:
            if os.path.lexists(path):  # where case does not matter, one file may be listed under two names
                _move(path, old / path.relative_to(folder))
        except PermissionError as error:
            raise WorkbenchError(
                f"cannot replace {path}: {error.strerror}; close it if another program has it open"
            ) from None
    for name in (*names, MANIFEST):
        _move(new / name, folder / name)
    _remove_if_empty(path.parent for path in in_the_way)


def _undo(folder: Path) -> None:
    """Reverse an unfinished export's moves, and clear the staging folder. Safe to interrupt and repeat."""
    staging = folder / _STAGING
    new, old = staging / "new", staging / "old"
    if not staging.exists():
        return
    if (new / MANIFEST).exists() and not any(path.is_symlink() for path in (staging, new, old)):
        for name, checksum in (_read_manifest(new / MANIFEST, folder, "files") or {}).items():
            if not (new / name).exists() and _has_checksum(folder / name, checksum):
                _move(folder / name, new / name)
            _remove_if_empty([(folder / name).parent])
        for path in [path for path in old.rglob("*") if not path.is_dir()]:
            target = folder / path.relative_to(old)
            while os.path.lexists(target):  # saved there since the export was killed
                target = target.with_stem(f"{target.stem} (earlier)")
            _move(path, target)
        (new / MANIFEST).unlink()  # first, or a file missing from `new` would seem to have been moved
    shutil.rmtree(staging, ignore_errors=True)  # a complete export has not failed if this does


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            folder.rmdir()
