"""The commands that open, list and run experiments."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.cli import options
from bssworkbench.cli.outcomes import say_notes, show_run, show_runs
from bssworkbench.cli.terminal import say, show_table, working, write


class Listing(StrEnum):
    algorithms = "algorithms"
    presets = "presets"


class FigureFormat(StrEnum):
    pdf = "pdf"
    svg = "svg"
    png = "png"
    none = "none"


def gui(
    target: Annotated[
        str | None, Argument(metavar="[PRESET|FILE]", help="A preset, a saved experiment or a recording.")
    ] = None,
    plugins: options.Plugins = None,
) -> None:
    """Open the window. This is the default."""
    try:
        from bssworkbench.gui.app import launch
    except ImportError as error:
        raise WorkbenchError(f"the window cannot open ({error}); install the library named") from None
    raise Exit(launch(target, plugins or ()))


def list_(
    what: Annotated[Listing, Argument(metavar="algorithms|presets")], plugins: options.Plugins = None
) -> None:
    """List the algorithms or the presets, one a line."""
    from bssworkbench.algorithms.registry import ALGORITHMS
    from bssworkbench.experiment.presets import list_presets

    options.load_plugins(plugins)
    if what is Listing.algorithms:
        entries = {name: summary for name, (_, summary) in ALGORITHMS.items()}
    else:
        entries = {preset.name: preset.title for preset in list_presets()}
    width = max(map(len, entries))
    say(*(f"{name:{width}}  {about}" for name, about in entries.items()))


def run(
    target: Annotated[
        str, Argument(metavar="PRESET|FILE.toml", help="One of 'list presets', or a saved file.")
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help="Write audio, demixers, figures and results here."),
    ] = None,
    figures: Annotated[FigureFormat, Option(help="The format of the figures.")] = FigureFormat.pdf,
    assignments: options.Assignments = None,
    plugins: options.Plugins = None,
    without: options.Without = False,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> None:
    """Run an experiment and print its measures."""
    with working(f"Running {target}") as progress:
        from bssworkbench import api
        from bssworkbench import results as outcomes
        from bssworkbench.evaluation.claims import claims_table
        from bssworkbench.evaluation.comparison import SUMMARY_COLUMNS
        from bssworkbench.experiment.changes import parse_assignments
        from bssworkbench.experiment.own_code.plugins import standing_in
        from bssworkbench.export import folder as export

        with standing_in(target, options.load_plugins(plugins)) as stand_ins:
            experiment = api.prepared(target, parse_assignments(assignments or ()))
        if output:
            export.check_folder(output, ["results.json"], overwrite, experiment.files)
        results = api.results(experiment, progress, signals=output is not None)
        runs = results.summaries
        expected = any(
            each.claim.measure == "diverged" and each.outcome == "holds" for each in results.claims
        )
        if all(each["status"] in ("diverged", "failed") for each in runs) and not expected:
            raise WorkbenchError(runs[0]["notes"][-1])
        form = None if figures is FigureFormat.none else figures.value
        notes = stand_ins + results.notes + (results.save(output, overwrite, without, form) if output else [])
    if as_json:
        write(outcomes.as_json({**results.summary(), "notes": notes}) + "\n")
        return
    say(experiment.title or target)
    if results.comparison:
        table = results.comparison.table()
        show_table(table.header[:SUMMARY_COLUMNS], [row[:SUMMARY_COLUMNS] for row in table.rows])
        say_notes(runs)
    elif len(runs) > 1:
        show_runs(runs)
    else:
        show_run(runs[0])
    if results.claims:
        say("")
        table = claims_table(results.claims)
        show_table(table.header, table.rows)
    say(*notes, *([f"Wrote {output}."] if output else []))
