"""The command that repeats the papers' experiments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from bssworkbench.base.errors import InputError, unknown
from bssworkbench.base.saving import write_text
from bssworkbench.cli import options
from bssworkbench.cli.terminal import say, show_table, working

_REPORT = "report.html"


def reproduce(
    presets: Annotated[
        list[str] | None,
        Argument(metavar="[PRESET]...", help="Only these paper presets, or experiment files with claims."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="DIR", help=f"Write {_REPORT} here, with figures and sound."),
    ] = None,
    voices: Annotated[
        Path | None, Option(metavar="DIR", help="Use these speakers: one audio file each, in order of name.")
    ] = None,
    survey: Annotated[
        Path | None,
        Option(metavar="DIR", help="Also count how often each claim holds for speakers drawn from here."),
    ] = None,
    draws: Annotated[int, Option(min=1, max=1000, metavar="N", help="How many draws --survey makes.")] = 10,
    overwrite: options.Overwrite = False,
) -> None:
    """Test the papers' claims. Exits with 1 if one misses, or if its control does not."""
    with working("Reproducing") as progress:
        from bssworkbench.api import load_experiment
        from bssworkbench.evaluation import reproduce as papers
        from bssworkbench.export import folder as export
        from bssworkbench.export import report

        known = papers.paper_presets()
        for name in presets or ():
            if name not in known and not Path(name).suffix:
                raise unknown("paper preset", name, known)
            if not load_experiment(name).claims:
                raise InputError(f"{name}: it has no claims to test")
        files = papers.voice_files(voices) if voices else []
        surveyed = papers.voice_files(survey) if survey else []
        # Exported audio in the folder is no obstacle, as only the report is written.
        if (
            output
            and output / _REPORT in export.check_folder(output, [_REPORT], True, files)
            and not overwrite
        ):
            raise export.WouldOverwrite(output, [output / _REPORT])
        reproductions = papers.reproduce(
            presets or known, files, report.exhibits if output else None, progress, surveyed, draws
        )
    header = ["Preset", "The paper says", "Measure", "Bound", "We get", "Outcome", "Control"]
    rows = []
    for each in reproductions:
        for finding in each.findings:
            result, control = finding.result, finding.control.summary if finding.control else "–"
            row = [each.name, result.claim.paper, result.claim.what, result.bound, result.measured]
            rows.append([*row, result.outcome, control, *([finding.held] if survey else [])])
    show_table([*header, *(["Other speakers"] if survey else [])], rows)
    for each in reproductions:
        if each.skipped:
            say("", f"{each.name} was skipped: {each.skipped}.")
        elif survey and not each.findings[0].survey:
            say(
                "",
                f"{each.name} was not surveyed: it has no bundled voices, or more than {survey} has files.",
            )
        for result in (finding.result for finding in each.findings):
            if result.outcome == "does not reproduce":
                say("", f"{each.name}: {result.claim.paper} {result.claim.does_not_reproduce}")
    say("", papers.tally(reproductions))
    if output:
        write_text(output / _REPORT, report.report_page(reproductions, files))
        say(f"Wrote {output / _REPORT}.")
    if not papers.passes(reproductions):
        raise Exit(1)
