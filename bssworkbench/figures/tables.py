"""Numbers in rows."""

import numpy as np

from bssworkbench.evaluation.measures import described, mean, measure, summary
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run_config import grouped
from bssworkbench.figures.model import Row, Table, axis_label


def _heading(name: str) -> str:
    return axis_label(*described(name))


def results(snapshot: Snapshot) -> Table:
    """By source for one run; else by run, averaged over sources, with the median over seeds."""
    if len(snapshot.runs) + len(snapshot.pinned) == 1:
        values = summary(snapshot.run)
        return Table.by_source("Results", [(_heading(name), *row) for name, row in values.items()])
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
    return Table("Results", ("", *map(_heading, names), "Time (s)"), tuple(rows))
