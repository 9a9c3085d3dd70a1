"""All of an experiment's figures at once, as files of one size and style."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.progress import Progress, part_of, shared_progress
from bssworkbench.base.saving import replacing
from bssworkbench.base.settings import Settings, setting
from bssworkbench.evaluation.comparison import Comparison, compare
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.lessons.steps import shown_run, step_experiment
from bssworkbench.experiment.run.group import Snapshot, run_experiment
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.folder import Files, WouldOverwrite, check_folder
from bssworkbench.figures import comparison as compared
from bssworkbench.figures.model import Figure
from bssworkbench.figures.registry import VIEWS, build_view, shown_views, view
from bssworkbench.figures.render import as_picture

Figures = Mapping[str, Figure | Table]  # by the stem of a file's name

_MOST_RUNS = 4
_CM_PER_INCH = 2.54
_DPI = 300


class FigureStyle(Settings):
    format: Literal["pdf", "svg", "png"] = setting("pdf", "PDF and SVG keep their text as text.")
    width: float = setting(16.0, "A column of a paper is about 8.5 cm wide.", low=4, high=60, unit="cm")
    height: float = setting(10.0, "With the labels and the legend.", low=3, high=60, unit="cm")
    font_size: float = setting(9.0, "Of the axes' labels.", low=4, high=40, unit="pt")
    titles: bool = setting(True, "Leave them out where a caption will say what each figure is.")


def featured_runs(configs: Sequence[RunConfig], first: int = 0) -> list[int]:
    """The runs to show and hear one by one: `first`, then the first seed of a few other settings."""
    featured = {configs[first].group: first}
    for index, config in enumerate(configs):
        featured.setdefault(config.group, index)
    return list(featured.values())[:_MOST_RUNS]


def view_places(snapshot: Snapshot, names: Sequence[str], runs: Sequence[int]) -> list[tuple[str, int]]:
    """Each view with the run that it shows. A view of one run comes once for each of `runs`."""
    suited = {name: [index for index in runs if view(name).suits(snapshot.runs[index])] for name in names}
    return [(name, index) for name in names for index in suited[name][: None if view(name).per_run else 1]]


def run_figures(snapshot: Snapshot, every_view: bool = False) -> Figures:
    """The experiment's own views and its waveforms, or every view that applies."""
    names = list(
        VIEWS if every_view else dict.fromkeys([*shown_views(snapshot), "input-waveforms", "waveforms"])
    )
    runs, figures = sorted(featured_runs([run.config for run in snapshot.runs], snapshot.selected)), {}
    for name, index in view_places(snapshot, names, runs):
        check_cancelled()
        content = build_view(name, replace(snapshot, selected=index))
        if isinstance(content, Table) or not content.message:
            figures[f"{name}-run-{index + 1}" if view(name).per_run and len(runs) > 1 else name] = content
    return figures


def comparison_figures(comparison: Comparison) -> Figures:
    """What the comparison's window shows; with two swept settings, a heat map for each algorithm."""
    figures: dict[str, Figure | Table] = {"comparison": compared.main_figure(comparison)}
    if len(comparison.experiment.sweep.axes) == 2 and len(variants := comparison.variants()) > 1:
        figures = {
            f"comparison-{number}-{file_stem(label)}": compared.main_figure(comparison, variant=label)
            for number, label in enumerate(variants, 1)
        }
    return figures | {"quality-against-time": compared.quality_against_time(comparison)}


def file_stem(title: str) -> str:
    return re.sub(r"\W+", "-", title.lower()).strip("-")[:60]


def as_files(figures: Figures, style: FigureStyle, prefix: str = "") -> Files:
    """Entries for a folder of results, each drawn when it is written."""

    def write(figure: Figure | Table, path: Path) -> None:
        size = (style.width / _CM_PER_INCH, style.height / _CM_PER_INCH)
        shown = figure if style.titles else replace(figure, title="")
        path.write_bytes(as_picture(shown, style.format, size, _DPI, style.font_size))

    return {f"{prefix}{stem}.{style.format}": partial(write, figure) for stem, figure in figures.items()}


def write_figures(files: Files, folder: Path, overwrite: bool, progress: Progress) -> None:
    """Unlike an export of results, this leaves all else in the folder, such as figures in another format."""
    check_folder(folder, [], True, [])
    if not overwrite and (in_the_way := [folder / name for name in files if (folder / name).exists()]):
        raise WouldOverwrite(folder, in_the_way)
    for number, (name, write) in enumerate(files.items(), 1):
        check_cancelled()
        with replacing(folder / name) as scratch:
            write(scratch)
        progress(number / len(files))


def write_lessons(
    lessons: Mapping[str, Experiment],
    folder: Path,
    style: FigureStyle,
    every_view: bool,
    overwrite: bool,
    progress: Progress,
) -> None:
    """Run each lesson and its steps, and write their figures. Several go in folders named by their keys."""
    check_folder(folder, [], True, [])
    wanted = {}
    for name, lesson in lessons.items():
        place = f"{name}/" * (len(lessons) > 1)
        for number in range(len(lesson.steps) + 1):
            prefix = f"{place}step-{number}-" if number else place
            wanted[prefix] = step_experiment(lesson, number), shown_run(lesson, number)
    files: Files = {}
    reporters = shared_progress(len(wanted), part_of(progress, 0, 0.5))
    for (prefix, (experiment, shown)), report in zip(wanted.items(), reporters, strict=True):
        if experiment.display.comparison:
            figures = comparison_figures(compare(experiment, report))
        else:
            figures = run_figures(replace(run_experiment(experiment, report), selected=shown), every_view)
        files |= as_files(figures, style, prefix)
    write_figures(files, folder, overwrite, part_of(progress, 0.5, 1))
