"""Views that are tables: the measures of each run, and Der's Tables 1 and 2."""

from itertools import groupby

import numpy as np

from bssworkbench.evaluation.measures import lookup, mean, measure, summary
from bssworkbench.evaluation.table import Row, Table
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run_config import grouped

_MOST_RUNS = 8


def results(snapshot: Snapshot) -> Table:
    """By source for one run; else by run, averaged over sources, with the median over seeds."""
    if len(snapshot.runs) + len(snapshot.pinned) == 1:
        values = summary(snapshot.run)
        return Table.by_source("Results", [(lookup(name).heading, *row) for name, row in values.items()])
    names = ["sir", "sir-gain", "attenuation"] if snapshot.run.scene.truth else ["sdr"]
    labelled = {**grouped(snapshot.runs), **{run.config.label: [run] for run in snapshot.pinned}}
    rows: list[Row] = [
        (
            label or "This run",
            *(float(np.median([mean(measure(run, name)) for run in runs])) for name in names),
            float(np.median([run.seconds for run in runs])),
        )
        for label, runs in labelled.items()
    ]
    return Table("Results", ("", *(lookup(name).heading for name in names), "Time (s)"), tuple(rows))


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
