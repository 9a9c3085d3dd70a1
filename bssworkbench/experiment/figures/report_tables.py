"""Runs side by side, in the terms of Der's two tables: how much they whiten, and what converging costs."""

from bssworkbench.experiment.figures.model import Table
from bssworkbench.experiment.measures import measure
from bssworkbench.experiment.study import Snapshot

_MOST_RUNS = 8


def correlation_factors(snapshot: Snapshot) -> Table:
    spoken = measure(snapshot.run, "source-correlation-factor").tolist()
    rows = [
        (run.plan.label or "At its output", *measure(run, "correlation-factor").tolist())
        for run in snapshot.runs[:_MOST_RUNS]
    ]
    headings = ("", *(f"Source {i + 1}" for i in range(len(spoken))))
    return Table("Correlation factors", headings, (("As spoken", *spoken), *rows))


def convergence_times(snapshot: Snapshot) -> Table:
    rows = []
    for run in snapshot.runs[:_MOST_RUNS]:
        each = run.seconds * run.samples_per_update / max(run.position, 1)
        updates = measure(run, "updates-to-converge")[0]
        rows.append((run.plan.label or "This run", 1e6 * each, f"{updates:,.0f}", 1e3 * each * updates))
    return Table("Time to converge", ("", "One update (µs)", "Updates", "In all (ms)"), tuple(rows))
