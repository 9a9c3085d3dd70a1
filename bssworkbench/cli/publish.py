"""The command that makes a page, a video or figures of a lesson or a course."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bssworkbench.base.errors import InputError
from bssworkbench.cli import options
from bssworkbench.cli.terminal import say, working

if TYPE_CHECKING:
    from bssworkbench.experiment.schema import Experiment

_PAGES, _VIDEOS = (".html", ".htm"), (".mp4",)
_NOT_FOLDERS = (".pdf", ".png", ".svg", ".jpg", ".gif", ".mov", ".webm", ".avi", ".mkv", ".wav", ".zip")


def publish(
    target: Annotated[
        str,
        Argument(metavar="PRESET|FILE|FOLDER", help="A preset, a saved lesson, or a course, packed or not."),
    ],
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="OUT.html|OUT.mp4|DIR", help="A page, a video, or a folder for figures."
        ),
    ],
    step: Annotated[int | None, Option(metavar="N", help="Video: which step of the lesson.")] = None,
    run: Annotated[int | None, Option(metavar="N", help="Video: which of several runs.")] = None,
    hear: Annotated[
        int | None, Option(metavar="K", help="Video: the output to hear, or 0 for the mixture. [default: 1]")
    ] = None,
    form: Annotated[
        str | None, Option("--format", metavar="pdf|svg|png", help="Figures: their format. [default: pdf]")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="WxH", help="Figures: width and height in cm. [default: 16x10]")
    ] = None,
    font_size: Annotated[float | None, Option(metavar="PT", help="Figures: their type. [default: 9]")] = None,
    no_titles: Annotated[bool, Option("--no-titles", help="Figures: leave out their titles.")] = False,
    all_views: Annotated[bool, Option("--all-views", help="Figures: every view that applies.")] = False,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a web page, a video or figures."""
    suffix = output.suffix.lower()
    if suffix in _NOT_FOLDERS and not output.is_dir():
        raise InputError(f"{output}: should end in .html or .mp4, or be a folder for figures")
    kind = "a page" if suffix in _PAGES else "a video" if suffix in _VIDEOS else "figures"
    given: dict[str, dict[str, Any]] = {
        "a video": {"--step": step, "--run": run, "--hear": hear},
        "figures": {"--format": form, "--size": size, "--font-size": font_size}
        | {"--no-titles": no_titles or None, "--all-views": all_views or None},
    }
    for other, values in given.items():
        if other != kind and (names := [name for name, value in values.items() if value is not None]):
            raise InputError(f"{names[0]} is for {other}, and {output} would be {kind}")
    with working(f"Publishing {target}") as progress, ExitStack() as stack:
        from bssworkbench.experiment.lessons.courses import open_course
        from bssworkbench.experiment.lessons.steps import shown_run, step_experiment
        from bssworkbench.export import figure_files, page, video

        if kind != "figures" and output.is_dir():
            raise InputError(f"{output} is a folder, and is in the way")
        if kind != "figures" and output.exists() and not overwrite:
            raise InputError(f"{output} already exists; choose another name, or pass --overwrite")
        style = figure_files.FigureStyle.parse(_style(form, size, font_size, no_titles))
        course = stack.enter_context(open_course(target))
        if len(course.lessons) > 1 and kind == "a video":
            raise InputError(f"{target} has {len(course.lessons)} lessons; a video is of one")
        own_names, notes = options.load_plugins(plugins), list[str]()
        lessons = {path: _lesson(path, own_names, assignments or [], notes) for path in course.lessons}
        first = lessons[course.lessons[0]]
        if step is not None and not 1 <= step <= len(first.steps):
            raise InputError(
                f"--step: {target} has {len(first.steps) or 'no'} steps, so there is no step {step}"
            )
        if kind == "a page":
            page.write_page(course.title, list(lessons.values()), output, progress)
        elif kind == "a video":
            chosen = shown_run(first, step or 0) + 1 if run is None else run
            video.write_video(
                step_experiment(first, step or 0), output, chosen, 1 if hear is None else hear, progress
            )
        else:
            named = {path.stem: each for path, each in lessons.items()}
            figure_files.write_lessons(named, output, style, all_views, overwrite, progress)
    say(*notes, f"Wrote {output}.")


def _style(form: str | None, size: str | None, font_size: float | None, no_titles: bool) -> dict[str, Any]:
    values = {"format": form, "font_size": font_size, "titles": not no_titles}
    if size is not None:
        try:
            values["width"], values["height"] = map(float, size.lower().removesuffix("cm").split("x"))
        except ValueError:
            raise InputError(
                f"--size: should be a width and a height in cm, such as 8.5x6, not '{size}'"
            ) from None
    return {key: value for key, value in values.items() if value is not None}


def _lesson(path: Path, own_names: list[str], assignments: list[str], notes: list[str]) -> "Experiment":
    """Adds to `notes` if a plug-in stands in for the lesson's own code."""
    from bssworkbench import api
    from bssworkbench.experiment.changes import parse_assignments
    from bssworkbench.experiment.own_code.plugins import standing_in

    with standing_in(str(path), own_names) as stand_ins:
        lesson = api.prepared(path, parse_assignments(assignments))
    notes += stand_ins
    return lesson if lesson.title else lesson.changed(title=path.stem)
