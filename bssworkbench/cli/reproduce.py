"""The command that repeats the papers' experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from bssworkbench.base.errors import unknown
from bssworkbench.base.saving import write_text
from bssworkbench.cli import options
from bssworkbench.cli.terminal import say, show_table, working

_REPORT = "report.html"


def reproduce(
    presets: Annotated[
        list[str] | None, Argument(metavar="[PRESET]...", help="Only these, not every paper preset.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help=f"Write {_REPORT} here, with figures and sound."),
    ] = None,
    voices: Annotated[
        Path | None, Option(metavar="DIR", help="Use these speakers: one audio file each, in order of name.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Test the papers' claims. Exits with 1 if one misses."""
    with working("Reproducing") as progress:
        from bssworkbench.evaluation import reproduce as papers
        from bssworkbench.export import folder as export
        from bssworkbench.export import report

        known = papers.paper_presets()
        for name in presets or ():
            if name not in known:
                raise unknown("paper preset", name, known)
        files = papers.voice_files(voices) if voices else []
        # Exported audio in the folder is no obstacle, as only the report is written.
        if (
            output
            and output / _REPORT in export.check_folder(output, [_REPORT], True, files)
            and not overwrite
        ):
            raise export.WouldOverwrite(output, [output / _REPORT])
        reproductions = papers.reproduce(
            presets or known, files, report.exhibits if output else None, progress
        )
    rows = [
        (each.name, v.claim.paper, v.claim.what, v.bound, v.measured, v.outcome)
        for each in reproductions
        for v in each.results
    ]
    show_table(["Preset", "The paper says", "Measure", "Bound", "We get", "Outcome"], rows)
    for each in reproductions:
        if each.skipped:
            say("", f"{each.name} was skipped: {each.skipped}.")
        for result in each.results:
            if result.outcome == "does not reproduce":
                say("", f"{each.name}: {result.claim.paper} {result.claim.does_not_reproduce}")
    say("", papers.tally(reproductions))
    if output:
        write_text(output / _REPORT, report.report_page(reproductions, files))
        say(f"Wrote {output / _REPORT}.")
    if papers.count(reproductions, "misses"):
        raise Exit(1)
