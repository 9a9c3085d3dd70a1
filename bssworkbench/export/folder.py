"""Writing results to a folder: all of the files or none, and never over anything without consent."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from bssworkbench.base.errors import InputError, WorkbenchError
from bssworkbench.base.saving import replacing

Files = dict[str, Callable[[Path], Any]]  # a name within the folder, and what writes it to a scratch path

DEMIXER_FILES = ("demixer.npz", "demixer.mat")
# What an earlier export may have left, and would be mistaken for part of the next.
_LEFTOVER = re.compile(
    r"(run-\d+/)?(source|without)-\d+\.wav|run-\d+/(mixture\.wav|demixer\.(npz|mat))", re.I
)
# A user's own files may have these names too, so they count as leftovers only if they begin as ours do.
_REPORTS = {"results.json": b'{\n  "title": ', "comparison.csv": b"Run,SDR gain"}


class WouldOverwrite(InputError):
    """The export needs consent to replace or remove `paths`."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        names = ", ".join(path.relative_to(folder).as_posix() for path in paths[:3])
        more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
        super().__init__(f"{folder} already holds {names}{more}; choose another folder, or overwrite them")
        self.paths = paths


def _leftovers(folder: Path, inputs: list[Path]) -> set[Path]:
    present = (*folder.glob("*"), *folder.glob("run-*/*"))
    found = {path for path in present if _LEFTOVER.fullmatch(path.relative_to(folder).as_posix())}
    demixers = [folder / name for name in DEMIXER_FILES if (folder / name).is_file()]
    # A demixer goes with the audio that it made, unless it is the one being applied.
    if folder / "source-1.wav" in found and not any(a.samefile(b) for a in demixers for b in inputs):
        found.update(demixers)
    for name, beginning in _REPORTS.items():
        if (folder / name).is_file():
            with (folder / name).open("rb") as report:
                if report.read(len(beginning)) == beginning:
                    found.add(folder / name)
    return found


def check_folder(folder: Path, names: Iterable[str], overwrite: bool, inputs: Iterable[Path]) -> list[Path]:
    """Refuse, before any long work, what `write_folder` would refuse. Returns the files in the way."""
    try:
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file, not a folder")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"cannot write to {nearest}: it is read-only")
        sources = [path for path in inputs if path.exists()]
        replaced = {folder / name for name in names if os.path.lexists(folder / name)}
        in_the_way = sorted(_leftovers(folder, sources) | replaced)
        for path in in_the_way:
            if path.is_dir():
                raise InputError(f"{path} is a folder, and is in the way")
            if path.exists() and any(map(path.samefile, sources)):
                raise InputError(f"{path} is an input and would be lost; choose another folder")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    if in_the_way and not overwrite:
        raise WouldOverwrite(folder, in_the_way)
    return in_the_way


def write_folder(folder: Path, files: Files, overwrite: bool, inputs: Iterable[Path]) -> None:
    """Write every file, and only then put them in place and remove what is left of an earlier export."""
    in_the_way = check_folder(folder, files, overwrite, inputs)
    targets = [folder / name for name in files]
    new_folders = {parent for target in targets for parent in target.parents if not parent.exists()}
    try:
        with ExitStack() as together:
            for target, write in zip(targets, files.values(), strict=True):
                write(together.enter_context(replacing(target)))
        for path in set(in_the_way) - set(targets):
            # Where case does not matter, SOURCE-1.WAV is now the new source-1.wav.
            twin = path.with_name(path.name.lower())
            if not (twin in targets and twin.samefile(path)):
                path.unlink()
                new_folders.add(path.parent)
    except OSError as error:
        raise WorkbenchError(f"cannot remove the old {error.filename}: {error.strerror}") from None
    finally:
        for empty in sorted(new_folders, reverse=True):
            with suppress(OSError):  # as it should, this fails unless the folder is empty
                empty.rmdir()
