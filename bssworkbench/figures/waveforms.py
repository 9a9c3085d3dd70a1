"""Signals against time, one above the other."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bssworkbench.dsp.envelope import zigzag
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.lanes import Lane, channel_column, data_columns, input_columns, output_column
from bssworkbench.figures.model import Figure, Range, Series, per_run_title
from bssworkbench.figures.reading import value_at

_POINTS_ACROSS = 1000
_MOST_TRACES = 12  # whose labels fit a view


def stacked(title: str, lanes: Sequence[tuple[Lane, float]], seconds: Range | None = None) -> Figure:
    """Each lane, given with its sample rate, at its own scale. `seconds` is the stretch to show."""
    first, last = seconds or (0, max(len(lane.signal) / rate for lane, rate in lanes))
    series, data = [], []
    for row, (lane, rate) in enumerate(lanes):
        start = round(first * rate)
        index, y = zigzag(lane.signal[start : round(last * rate)], _POINTS_ACROSS)
        times = (start + index) / rate
        data.append(Series(times, np.asarray(y), lane.label))
        read = partial(value_at, Figure(title, "Time (s)", "Amplitude"), data[-1])
        series.append(
            Series(times, 0.48 * np.clip(y / lane.peak, -1, 1) - row, "", lane.colour, "thin", read=read)
        )
    ticks = tuple((-float(row), lane.label) for row, (lane, _) in enumerate(lanes))
    raw = Figure(title, "Time (s)", "Amplitude", data)
    return Figure(
        title, "Time (s)", "", series, (first, last), (0.5 - len(lanes), 0.5), y_ticks=ticks, data=raw
    )


def inputs(snapshot: Snapshot) -> Figure:
    scene = snapshot.run.scene
    column = input_columns(scene)[-1] if scene.is_sound else channel_column(scene)
    return _first_traces(column.title, column.lanes, snapshot)


def outputs(snapshot: Snapshot) -> Figure:
    """This moment's demixer, applied to the whole signal. Data has only its channels until the run begins."""
    run = snapshot.run
    with np.errstate(all="ignore"):
        column = output_column(run, as_heard=False) if run.scene.is_sound else data_columns(run)[-1]
    lanes = column.lanes
    if run.position and not run.scene.is_sound:
        lanes = tuple(replace(lane, label=f"{lane.label} ({lane.remark})") for lane in lanes)
    return _first_traces(column.title, lanes, snapshot)


def _first_traces(title: str, lanes: Sequence[Lane], snapshot: Snapshot) -> Figure:
    if len(lanes) > _MOST_TRACES:
        title += f" 1 to {_MOST_TRACES} of {len(lanes)}"
    rate = snapshot.run.scene.exact_rate
    return stacked(per_run_title(title, snapshot), [(lane, rate) for lane in lanes[:_MOST_TRACES]])
