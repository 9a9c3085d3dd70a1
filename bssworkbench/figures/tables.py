"""Views that are tables: the measures of each run, its recorders' clocks, and Der's Tables 1 and 2."""

import math
from itertools import groupby

import numpy as np

from bssworkbench.evaluation.measures import lookup, mean, measure, summary
from bssworkbench.evaluation.table import Row, Table
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run_config import grouped
from bssworkbench.preprocessing.clocks import Clock, ClockFindings

_MOST_RUNS = 8


def results(snapshot: Snapshot) -> Table:
    """By source for one run; else by run, averaged over sources, with the median over seeds."""
    if len(snapshot.runs) + len(snapshot.pinned) == 1:
        values = summary(snapshot.run)
        return Table.by_source("Results", [(lookup(name).heading, *row) for name, row in values.items()])
    shown = snapshot.runs + snapshot.pinned
    names, timed = ["sir", "sir-gain", "attenuation"] if snapshot.run.scene.truth else ["sdr"], True
    if any(run.scene.sources and not lookup("sir").is_known(run) for run in shown):
        names, timed = ["sdr"], False
    elif any(getattr(run.settings.mixing, "diffuse_noise_db", None) is not None for run in shown):
        names, timed = ["sir", "sdr"], False  # SIR does not count the noise
    labelled = {**grouped(snapshot.runs), **{run.config.label: [run] for run in snapshot.pinned}}
    rows: list[Row] = [
        (
            label or "This run",
            *(float(np.median([mean(measure(run, name)) for run in runs])) for name in names),
            *[float(np.median([run.seconds for run in runs]))] * timed,
        )
        for label, runs in labelled.items()
    ]
    return Table(
        "Results", ("", *(lookup(name).heading for name in names), *["Time (s)"] * timed), tuple(rows)
    )


def _under_baseline(snapshot: Snapshot, title: str, name: str, baseline: str, label: str) -> Table:
    """Each run's measure by source, under a row with the `baseline` measure of its own input."""
    rows: list[Row] = []
    for values, runs in groupby(snapshot.runs[:_MOST_RUNS], key=lambda run: measure(run, baseline).tolist()):
        rows.append((label, *values))
        rows += [(run.config.label or "At its output", *measure(run, name).tolist()) for run in runs]
    return Table.by_source(title, rows)


def correlation_factors(snapshot: Snapshot) -> Table:
    title = "Correlation factors"
    return _under_baseline(snapshot, title, "correlation-factor", "source-correlation-factor", "As spoken")


def dry_sdr(snapshot: Snapshot) -> Table:
    title = lookup("dry-sdr").heading
    return _under_baseline(snapshot, title, "dry-sdr", "input-dry-sdr", "Raw tracks")


def recorders(snapshot: Snapshot) -> Table:
    """Each recorder's true clock, above what each run's preprocessing took it to be."""
    found: dict[tuple[str, Clock], dict[str, Clock]] = {}  # by recorder and true clock, then by run
    for run in snapshot.runs[:_MOST_RUNS]:
        if (truth := run.scene.recorded_truth) and run.scene.recording:
            first, *others = run.scene.recording.found(ClockFindings).clocks
            names = truth.recorders.names
            for name in sorted(set(names) - {names[first.channel - 1]}):
                for clock in [each for each in others if names[each.channel - 1] == name][:1]:
                    true = truth.recorders.true_clock(clock.channel, first.channel)
                    found.setdefault((name, true), {})[run.config.label or "As corrected"] = clock
    rows = (
        (label, f"{clock.start:z.4f}", f"{clock.drift:z.1f}")
        for (name, true), runs in found.items()
        for label, clock in ((f"{name}, in truth", true), *runs.items())
    )
    return Table("Recorders' clocks", ("", "Start (s)", "Drift (ppm)"), tuple(rows))


def convergence_times(snapshot: Snapshot) -> Table:
    rows = []
    for run in snapshot.runs[:_MOST_RUNS]:
        each = run.seconds * run.samples_per_update / run.position if run.position else math.nan
        updates = measure(run, "updates-to-converge")[0]
        rows.append((run.config.label or "This run", 1e6 * each, f"{updates:,.0f}", 1e3 * each * updates))
    return Table("Time to converge", ("", "One update (µs)", "Updates", "In all (ms)"), tuple(rows))
