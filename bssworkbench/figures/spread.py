"""Where many runs end, side by side, so that a lucky one does not pass for a result."""

from itertools import zip_longest

import numpy as np

from bssworkbench.base.colours import colour, run_colour
from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.measures import curve_values, mean, measure
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import grouped
from bssworkbench.figures.model import Figure, Series

_HALF_HEIGHT = 0.3  # of a row of dots, where rows are 1 apart
_LONGEST_NAME = 24  # characters, of a row


def spread_figure(snapshot: Snapshot) -> Figure:
    """A row for each group, from the top down. A dot is one seed or, if there is only one, one source."""
    groups = grouped(snapshot.runs)
    by_source = len(groups) == len(snapshot.runs)
    if by_source:
        series = _sources(snapshot.runs)
    else:
        series = [_seeds(row, label, runs) for row, (label, runs) in enumerate(groups.items())]
    values = np.concatenate([[0, 20], *(dots.x[np.isfinite(dots.x)] for dots in series)])
    return Figure(
        "SIR of each run",
        "SIR (dB)" if by_source else "Mean SIR (dB)",
        series=series,
        x_range=(5 * np.floor(values.min() / 5), 5 * np.ceil(values.max() / 5)),
        y_range=(0.5 - len(groups), 0.5),
        y_ticks=tuple((-row, label[:_LONGEST_NAME]) for row, label in enumerate(groups)),
    )


def _settled(run: RunState) -> np.ndarray:
    """Each source's SIR. An online rule jitters, so it gets the median over the last fifth so far."""
    if not run.online:
        return measure(run, "sir")
    points = run.history_until(run.position)
    return np.median(curve_values(run, "sir", points[4 * len(points) // 5 :]), axis=0)


def _sources(runs: tuple[RunState, ...]) -> list[Series]:
    by_source = zip_longest(*map(_settled, runs), fillvalue=np.nan)
    return [
        Series(np.array(sirs), -np.arange(len(runs), dtype=float), f"Source {k + 1}", colour(k), "markers")
        for k, sirs in enumerate(by_source)
    ]


def _seeds(row: int, label: str, runs: list[RunState]) -> Series:
    sirs = np.array([mean(_settled(run)) for run in runs])
    offsets = np.linspace(_HALF_HEIGHT, -_HALF_HEIGHT, len(runs) + 2)[1:-1]
    labels = [run.config.label or "This run" for run in runs]

    def read(k: int) -> str:
        return f"{labels[k]}\nMean SIR: {shown(float(sirs[k]))} dB"

    return Series(sirs, offsets - row, label, run_colour(row), "markers", in_legend=False, read=read)
