"""The reproduced results as one HTML page that needs no other file: claims, figures and sound."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from html import escape
from itertools import groupby
from pathlib import Path

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.locations import resource_text
from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.claims import ClaimResult
from bssworkbench.evaluation.reproduce import Finding, Reproduction, tally
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.presets import COLLECTIONS
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.credit import voices_terms
from bssworkbench.export.embedding import data_uri, filled, sound_uri
from bssworkbench.export.figure_files import featured_runs, view_places
from bssworkbench.figures.model import Figure
from bssworkbench.figures.registry import build_view, opening_views
from bssworkbench.figures.render import as_picture

_CLIP_SECONDS = 10


def report_page(reproductions: Sequence[Reproduction], voices: Sequence[Path] = ()) -> str:
    """`reproductions` come from `reproduce`, given `exhibits` and these `voices`."""
    style = resource_text("report.css")
    used = voices[: max(len(each.experiment.sources) for each in reproductions)]
    names = escape(", ".join(path.name for path in used))
    speakers = f"<p>The notes describe the bundled voices, but these runs used {names}.</p>" if voices else ""
    return f"""<!DOCTYPE html>
<html lang="en-GB"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>BSS Workbench: the papers, reproduced</title><style>{style}</style></head>
<body><header><h1>The papers, reproduced</h1><p class="tally">{tally(reproductions)}</p>
<p>BSS Workbench computed every number, figure and sound below from its presets.</p>{speakers}</header>
{"".join(_contents(*group) for group in groupby(reproductions, _paper))}
<main>{"".join(map(_section, reproductions))}</main>
<footer>{"" if voices else filled("credit.html", credit=voices_terms())}</footer></body></html>
"""


def exhibits(snapshot: Snapshot) -> str:
    """The HTML of a finished experiment's own views, and of its mixtures and outputs as sound."""
    featured = featured_runs([run.config for run in snapshot.runs])
    places = view_places(snapshot, opening_views(snapshot), featured)
    figures = [build_view(name, replace(snapshot, selected=index)) for name, index in places]
    runs = [snapshot.runs[index] for index in featured]
    by_mixture: dict[bytes, list[RunState]] = {}
    for run in runs:
        by_mixture.setdefault(run.scene.x.tobytes(), []).append(run)
    sounds = []
    for alike in by_mixture.values():
        scene = alike[0].scene
        signals = [("Mixtures", scene.x), *map(_outputs, alike)]
        sounds.append(f"<div>{''.join(_players(*each, scene.sample_rate) for each in signals)}</div>")
    pictures = "".join(map(_figure, figures))
    return f'<div class="figures">{pictures}</div><div class="sounds">{"".join(sounds)}</div>'


def _outputs(run: RunState) -> tuple[str, np.ndarray]:
    """A single pass is heard as it adapted; any other run through its last finite demixer."""
    label = f": {run.config.label}" if run.config.label else ""
    if run.status == "diverged":
        return f"Outputs just before diverging{label}", run.outputs
    if run.heard is not None and run.position == len(run.heard):
        return f"Outputs while adapting{label}", run.heard
    return f"Final outputs{label}", run.outputs


def _paper(each: Reproduction) -> str:
    return COLLECTIONS.get(each.name.partition("/")[0], "Your own")


def _contents(paper: str, reproductions: Iterable[Reproduction]) -> str:
    return f"<h3>{paper}</h3><nav>{''.join(map(_contents_entry, reproductions))}</nav>"


def _contents_entry(each: Reproduction) -> str:
    marks = "".join(_mark(finding.result) for finding in each.findings)
    return f'<a href="#{escape(each.name)}"><span>{escape(each.experiment.title)}</span>{marks}</a>'


def _mark(result: ClaimResult) -> str:
    return f'<i class="{result.outcome.replace(" ", "-")}" title="{result.outcome}"></i>'


def _section(each: Reproduction) -> str:
    name, notes = escape(each.name), each.experiment.notes
    departures = notes.departures and f"<b>Departures from the paper.</b> {escape(notes.departures)}"
    claims = f"<p><b>Not run:</b> {escape(each.skipped)}.</p>" if each.skipped else _claims(each.findings)
    return (
        f'\n<section id="{name}"><p class="origin">{_paper(each)} · <code>bssworkbench gui {name}</code></p>'
        f"<h2>{escape(each.experiment.title)}</h2><p>{escape(notes.shows)}</p>"
        f'{claims}{each.exhibits}<p class="aside">{departures}</p></section>'
    )


def _claims(findings: Sequence[Finding]) -> str:
    def cells(finding: Finding) -> list[str]:
        result, claim = finding.result, finding.result.claim
        control = f"Control. {finding.control.summary}" if finding.control else ""
        held = f"Other speakers: {finding.held}" if finding.survey else ""
        reason = claim.does_not_reproduce if result.outcome == "does not reproduce" else ""
        return [
            f'{escape(claim.paper)}<div class="aside">{escape(reason)}</div>',
            f'{escape(claim.what or claim.measure)}<div class="aside">{escape(control)}</div>',
            escape(result.bound),
            f"<b>{escape(result.measured)}</b>",
            f'{_mark(result)}{result.outcome}<div class="aside">{held}</div>',
        ]

    return _table("claims", ["The paper says", "We measure", "Bound", "We get", ""], map(cells, findings))


def _table(style: str, header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(f"<th>{cell}</th>" for cell in header)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f'<div class="{style}"><table><tr>{head}</tr>{body}</table></div>'


def _figure(figure: Figure | Table) -> str:
    check_cancelled()
    if isinstance(figure, Table):
        rows = ([escape(shown(cell)) for cell in row] for row in figure.rows)
        return (
            f"<div><h3>{escape(figure.title)}</h3>{_table('numbers', map(escape, figure.header), rows)}</div>"
        )
    picture = as_picture(figure, "png", size=(5.6, 3.5), dpi=120)
    return f'<img alt="{escape(figure.title)}" src="{data_uri("image/png", picture)}">'


def _players(label: str, x: np.ndarray, rate: int) -> str:
    players = [
        f'<label>{number}<audio controls preload="none" src="{sound_uri(signal, rate)}"></audio></label>'
        for number, signal in enumerate(x[: _CLIP_SECONDS * rate].T, 1)
    ]
    return f'<h3>{escape(label)}</h3><div class="players">{"".join(players)}</div>'
