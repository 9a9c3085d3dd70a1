"""Runs side by side, in the terms of Der's two tables: how much they whiten, and what converging costs."""

from itertools import groupby

from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.model import Row, Table

_MOST_RUNS = 8


def correlation_factors(snapshot: Snapshot) -> Table:
    """Each run comes under a row for its own sources, as spoken."""
    rows: list[Row] = []
    for spoken, runs in groupby(
        snapshot.runs[:_MOST_RUNS], key=lambda run: measure(run, "source-correlation-factor").tolist()
    ):
        rows.append(("As spoken", *spoken))
        for run in runs:
            rows.append((run.config.label or "At its output", *measure(run, "correlation-factor").tolist()))
    return Table.by_source("Correlation factors", rows)


def convergence_times(snapshot: Snapshot) -> Table:
    rows = []
    for run in snapshot.runs[:_MOST_RUNS]:
        each = run.seconds * run.samples_per_update / max(run.position, 1)
        updates = measure(run, "updates-to-converge")[0]
        rows.append((run.config.label or "This run", 1e6 * each, f"{updates:,.0f}", 1e3 * each * updates))
    return Table("Time to converge", ("", "One update (µs)", "Updates", "In all (ms)"), tuple(rows))
