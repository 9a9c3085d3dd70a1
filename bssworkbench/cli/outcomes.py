"""Summaries of runs, as tables."""

from collections.abc import Sequence
from typing import Any

from bssworkbench.cli.terminal import say, show_table


def show_run(summary: dict[str, Any], *written: str) -> None:
    """One run, with a column for each source. It ends with what was `written`, and the verdict if any."""
    notes, verdict = summary["notes"], []
    if "verdict" in summary:
        notes, verdict = notes[:-1], notes[-1:]
    say(*notes, *([] if verdict else [f"{summary['algorithm']['name']}: {summary['status']}."]))
    if measures := summary["measures"]:
        rows: list[list[Any]] = [[_heading(name), *values] for name, values in measures.items()]
        if "outputs" in summary:
            rows.append(["Found in", *(f"source-{k}" if k else "none" for k in summary["outputs"])])
        show_table(["", *summary["references"]], rows)
    if components := summary.get("components"):
        rows = [
            [str(k), each["channel"], 100 * each["variance"], each["kurtosis"]]
            for k, each in enumerate(components, 1)
        ]
        show_table(["Component", "Clearest in", "Variance (%)", "Kurtosis"], rows)
    say(*written, *verdict)


def show_runs(summaries: Sequence[dict[str, Any]]) -> None:
    from bssworkbench.evaluation.measures import table_of_runs

    table = table_of_runs(summaries)
    show_table(table.header, table.rows)
    say_notes(summaries)


def say_notes(summaries: Sequence[dict[str, Any]]) -> None:
    say(*(f"{run['label']}: {note}".removeprefix(": ") for run in summaries for note in run["notes"]))


def _heading(name: str) -> str:
    from bssworkbench.evaluation.measures import lookup

    return lookup(name).heading
