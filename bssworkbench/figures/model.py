"""What a view shows, without saying how to draw it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bssworkbench.base.colours import NEUTRAL, colour
from bssworkbench.evaluation.curves import output_of_each_source, source_powers
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState

_CARRIED = 0.8  # the share of an output's power above which it is one source's

Style = Literal["line", "dashed", "thin", "faint", "dots", "markers", "band", "squares"]
Range = tuple[float, float]
Ticks = tuple[tuple[float, str], ...]


@dataclass(frozen=True, eq=False)
class Series:
    """NaN breaks a line. A "band" runs from `y` to `extra`. A square of negative side `extra` is hollow."""

    x: np.ndarray
    y: np.ndarray
    label: str = ""  # its name in the legend and in CSV
    colour: str = NEUTRAL
    style: Style = "line"
    extra: np.ndarray | None = None
    in_legend: bool = True


@dataclass(frozen=True, eq=False)
class Image:
    values: np.ndarray  # [row from the bottom, column]
    x_range: Range
    y_range: Range
    levels: Range


@dataclass(frozen=True, eq=False)
class Figure:
    title: str
    x_label: str = ""
    y_label: str = ""
    series: Sequence[Series] = ()
    x_range: Range | None = None  # None fits the data
    y_range: Range | None = None
    log_x: bool = False
    log_y: bool = False
    square: bool = False  # one unit is as long on both axes
    x_ticks: Ticks | None = None
    y_ticks: Ticks | None = None
    marks: Ticks = ()  # labelled vertical lines
    cursor: float | None = None
    image: Image | None = None
    message: str = ""  # said in place of data
    data: "Figure | None" = None  # the numbers for CSV, where `series` are shifted for display


def kilohertz(run: RunState, n_fft: int) -> np.ndarray:
    """The frequency of each bin."""
    return np.fft.rfftfreq(n_fft, 1000 / run.scene.sample_rate)


def frequency_figure(title: str, label: str, series: list[Series], y_range: Range | None = None) -> Figure:
    highest = max(line.x.max(initial=0) for line in series)
    return Figure(title, "Frequency (kHz)", label, series, (0, highest), y_range)


def carried_sources(run: RunState) -> list[int | None]:
    """For each output, the source whose colour it takes: the one it carries, or None while it is a blend."""
    if run.scene.truth:
        power = source_powers(run.now)
        carried: list[int | None] = [None] * len(power)
        for source, output in enumerate(output_of_each_source(run.now)):
            if output >= 0 and power[output, source] > _CARRIED * power[output].sum():
                carried[output] = source
        return carried
    if run.scene.sources:  # only BSS Eval can tell, which is too slow to follow a run
        carried = [None] * run.now.demixer.shape[0]
        if run.done and (metrics := run.bss_metrics) and run.demixer.shape[0] == len(carried):
            for source in np.flatnonzero(10 ** (metrics.sdr / 10) > _CARRIED / (1 - _CARRIED)).tolist():
                carried[run.order[metrics.estimate[source]]] = source
        return carried
    return list(range(run.now.demixer.filters().n_outputs))


def output_colours(run: RunState) -> list[str]:
    return [colour(source) for source in carried_sources(run)]


def per_run_title(title: str, snapshot: Snapshot) -> str:
    label = snapshot.run.config.label
    return f"{title}: {label}" if label else title
