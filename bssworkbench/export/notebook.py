"""Results as a notebook shows them: a summary, with audio players."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.claims import ClaimResult, claims_table
from bssworkbench.evaluation.measures import lookup
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.embedding import data_uri, filled, sound_uri
from bssworkbench.figures.registry import build_view
from bssworkbench.figures.render import as_picture

_SECONDS = 30  # of each signal, which adds about 0.3 MB to the notebook
_MOST_PLAYERS = 8
_RATE = 32_000


def run_html(run: RunState, summary: dict[str, Any], sources: np.ndarray) -> str:
    """One run: its notes and measures, and the mixture and `sources` to listen to, if sound."""
    rate, n_sources = run.scene.sample_rate, sources.shape[1]
    title = f"{run.settings.algorithm.name}: {n_sources} source{'s' * (n_sources > 1)}, {run.status}"
    notes, tables = list(summary["notes"]), []
    if measures := summary["measures"]:
        rows = [(lookup(name).heading, *values) for name, values in measures.items()]
        tables.append(Table("", ("", *summary["references"]), tuple(rows)))
    if not run.scene.is_sound:
        snapshot = Snapshot(run.config.experiment, (run,))
        name = "pictures" if run.scene.pictures else "waveforms"
        picture = as_picture(build_view(name, snapshot), "png", dpi=150)
        return _html(title, notes, tables, picture=data_uri("image/png", picture))
    signals = {"Mixture": run.scene.x[:, 0]}
    signals |= {f"Source {k}": source for k, source in enumerate(sources.T[:_MOST_PLAYERS], 1)}
    if len(sources) > _SECONDS * rate or n_sources > _MOST_PLAYERS:
        notes.append(f"Below are at most {_SECONDS} s of {_MOST_PLAYERS} sources; `sources` has everything.")
    sounds = [(label, sound_uri(signal[: _SECONDS * rate], rate, _RATE)) for label, signal in signals.items()]
    return _html(title, notes, tables, sounds)


def experiment_html(title: str, notes: Sequence[str], runs: Table, claims: Sequence[ClaimResult]) -> str:
    """A whole experiment: a row for each run, and one for each claim."""
    return _html(title, notes, [runs, claims_table(claims)])


def _html(
    title: str,
    notes: Sequence[str],
    tables: Sequence[Table],
    sounds: Sequence[tuple[str, str]] = (),
    picture: str = "",
) -> str:
    cells = [(each.header, [map(shown, row) for row in each.rows]) for each in tables if each.rows]
    return filled("notebook.html", title=title, notes=notes, tables=cells, sounds=sounds, picture=picture)
