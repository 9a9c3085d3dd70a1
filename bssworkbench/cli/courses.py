"""The command that packs a course."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bssworkbench.base.errors import InputError
from bssworkbench.cli import options
from bssworkbench.cli.terminal import say


def pack(
    folder: Annotated[str, Argument(metavar="FOLDER", help="A folder of lessons, or one lesson.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="By default, the folder's name with .bsscourse."),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Pack lessons, with their audio, as one file."""
    from bssworkbench.experiment.lessons import courses

    path = output or Path(Path(folder).resolve().name.removesuffix(".toml"))
    if path.suffix.lower() != courses.COURSE_SUFFIX:
        path = path.parent / (path.name + courses.COURSE_SUFFIX)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; add --overwrite to replace it")
    with courses.open_course(folder) as course:
        n_files = courses.pack(course, path)
    say(f"Wrote {path}. Lessons: {len(course.lessons)}. Files that they read: {n_files}.")
