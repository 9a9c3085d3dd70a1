"""Curves against time."""

from dataclasses import replace
from typing import Any

import numpy as np

from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base.colours import NEUTRAL, colour, run_colour
from bssworkbench.evaluation.measures import curve_values, lookup, mean_curve, outputs_over_time, with_unit
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run_config import describe, grouped
from bssworkbench.figures.model import Figure, Series, Style, Ticks, limits
from bssworkbench.mixing.room import RoomMixing
from bssworkbench.mixing.system import MixingSystem

_TRACK_UNITS = {"delay": "samples"}
_MOST_FAINT_LINES = 40
_MOST_DIVERGED = 3  # runs that are marked, besides the selected one
_OF_SEPARATION = ("sir", "attenuation", "fidelity", "clarity")  # whose axes reach at least from 0 to _GOOD_DB
_GOOD_DB = 20
_UNMIXED_DB = 100  # above which the microphones hold no mixture, so that there is no level to beat
_WITH_UNPROCESSED = (*_OF_SEPARATION, "crosstalk", "overlap", "prediction-error")
_ROUGH = 0.015  # the typical zigzag, as a share of the axis, above which a figure's curves are smoothed
_FEWEST_SMOOTHED = 16  # points
_SMOOTHING = 0.022  # the kernel's standard deviation, as a share of the time axis


class _TimeAxis:
    """One time axis for several runs: their own unit if they share it, else the share of each run."""

    def __init__(self, runs: tuple[RunState, ...]) -> None:
        self.shared = len({run.time_unit for run in runs}) == 1
        unit = runs[0].time_unit
        self.label = {"s": "Time (s)"}.get(unit, unit.capitalize()) if self.shared else "Progress (% of run)"
        self.end = max(float(self.at(run, run.length)) for run in runs)

    def at(self, run: RunState, position: np.ndarray | int) -> np.ndarray:
        return run.time(position) if self.shared else 100 * np.asarray(position) / run.length

    def times(self, run: RunState) -> np.ndarray:
        return self.at(run, run.positions)


def curve_figure(name: str, snapshot: Snapshot) -> Figure:
    """One line per source for a lone run; else one per run, with the median over seeds."""
    curve = lookup(name)
    axis = _TimeAxis(snapshot.runs + snapshot.pinned)
    # Der plots A1 and A2 apart, so two runs of two sources keep all four lines.
    pairs = name == "attenuation" and len(grouped(snapshot.runs)) == 2 == snapshot.run.scene.problem.n_sources
    by_source = curve.per_source and len(snapshot.runs) == 1 + pairs and not snapshot.pinned
    series = _per_source(name, snapshot, axis) if by_source else _per_group(name, snapshot, axis)
    for index, run in enumerate(snapshot.pinned):
        shade = run_colour(len(grouped(snapshot.runs)) + index)
        series.append(Series(axis.times(run), mean_curve(run, name), run.config.label, shade, "dashed"))
    label = curve.heading
    if curve.per_source and not by_source:
        label = with_unit(f"Mean {curve.label if curve.label.isupper() else curve.label.lower()}", curve.unit)
    unprocessed = _unprocessed(name, snapshot, axis, by_source) if name in _WITH_UNPROCESSED else []
    figure = _figure(curve.title, label, series + unprocessed, snapshot, axis)
    values = np.concatenate([np.zeros(1), *(line.y[np.isfinite(line.y)] for line in figure.series)])
    if name == "crosstalk":
        figure = replace(figure, y_range=(0, max(values.max() * 1.05, 1e-3)))
    elif name in _OF_SEPARATION:
        low, high = 5 * np.floor(values.min() / 5 + 0.05), 5 * np.ceil(values.max() / 5)
        figure = replace(figure, y_range=(low, max(high, _GOOD_DB)))
    bold = [line for line in series if line.style in ("line", "dashed") and len(line.y) >= _FEWEST_SMOOTHED]
    bold = [line for line in bold if np.isfinite(line.y).all()]
    zigzags = (np.percentile(np.abs(np.diff(line.y, 2)), 60) / 2 for line in bold)
    if snapshot.run.online and max(zigzags, default=0) > _ROUGH * np.ptp(limits(figure)[1]):
        edits = [position for position, _ in figure.marks]
        series = [_smoothed(line, axis.end, edits) if line in bold else line for line in series]
    marks = tuple(sorted((*figure.marks, *_walk(snapshot.run, axis), *_others_diverged(snapshot, axis))))
    return replace(figure, series=series + unprocessed, marks=marks)


def _unprocessed(name: str, snapshot: Snapshot, axis: _TimeAxis, by_source: bool) -> list[Series]:
    """One grey line or, where the runs' mixtures differ, one for each. Over seeds it is the median."""
    series = []
    for index, (label, runs) in enumerate(grouped(snapshot.runs).items()):
        lines = [_of_microphones(name, run, axis) for run in runs]
        x, y = lines[0]
        if len(runs) > 1:
            y = np.median([np.interp(x, *line) for line in lines], axis=0)
        if np.isfinite(y).any() and np.nanmax(y) < _UNMIXED_DB:
            shade = NEUTRAL if by_source else run_colour(index)
            series.append(Series(x, y, f"{label}, unprocessed", shade, "dotted", in_legend=False))
    if not series:
        return []
    key = replace(series[0], label="Unprocessed", colour=NEUTRAL, in_legend=True)
    if all(np.allclose(line.y[[0, -1]], key.y[[0, -1]], rtol=0.02, atol=0.1) for line in series):
        return [key]
    return [*series, replace(key, x=np.zeros(0), y=np.zeros(0))]


def _of_microphones(name: str, run: RunState, axis: _TimeAxis) -> tuple[np.ndarray, np.ndarray]:
    """The measure of the microphones themselves, found again wherever the mixing has changed."""
    history, identity = run.history, FirDemixer.from_matrix(np.eye(run.scene.x.shape[1]))
    changes = run.online and run.scene.truth and type(run.scene.truth.mixing) is not MixingSystem
    points = [
        point
        for i, point in enumerate(history)
        if not i or point.truth is not history[i - 1].truth or (changes and i % 8 == 0)
    ]
    for point in (point for point in points if "unprocessed" not in point.measured):
        twin = replace(point, demixer=identity, tracks={"prediction-error": 0.0}, measured={})
        point.measured["unprocessed"] = twin
    values = mean_curve(replace(run, history=tuple(point.measured["unprocessed"] for point in points)), name)
    x = np.append(axis.at(run, np.array([point.position for point in points])), axis.end)
    return (x, np.append(values, values[-1])) if changes else (x.repeat(2)[1:-1], values.repeat(2))


def _smoothed(line: Series, width: float, edits: list[float]) -> Series:
    """A straight line is fitted around each point, never across an edit, so ends and slopes are kept."""
    x, y = line.x, line.y
    offsets, stretch = x - x[:, None], np.searchsorted(edits, x)
    weights = np.exp(-0.5 * (offsets / (_SMOOTHING * width)) ** 2) * (stretch == stretch[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    centres = np.sum(weights * offsets, axis=1)
    offsets -= centres[:, None]
    slopes = (weights * offsets) @ y / (np.sum(weights * offsets**2, axis=1) + 1e-12 * width**2)
    fitted = (weights @ y - slopes * centres).clip(y.min(), y.max())
    return replace(line, smoothed=np.r_[y[0], fitted[1:]])  # the start is known exactly


def track_figure(quantity: str, snapshot: Snapshot) -> Figure:
    """Every line that the selected run's algorithm reports for one quantity."""
    run, axis = snapshot.run, _TimeAxis((snapshot.run,))
    names = [name for name in run.now.tracks if name.startswith(f"{quantity}: ")]
    series = [
        Series(axis.times(run), curve_values(run, name)[:, 0], name.partition(": ")[2], run_colour(i))
        for i, name in enumerate(names)
    ]
    label = with_unit(quantity.capitalize(), _TRACK_UNITS.get(quantity, ""))
    return _figure(f"{quantity.capitalize()}s", label, series, snapshot, axis)


def assignment_figure(snapshot: Snapshot) -> Figure:
    run, axis = snapshot.run, _TimeAxis((snapshot.run,))
    series = [
        Series(axis.times(run), line, f"Source {i + 1}", colour(i), "markers")
        for i, line in enumerate(outputs_over_time(run).T)
    ]
    n = run.scene.problem.n_sources
    figure = _figure("Which output carries each source", "Output", series, snapshot, axis)
    return replace(figure, y_range=(0.5, n + 0.5), y_ticks=tuple((i, str(i)) for i in range(1, n + 1)))


def _figure(title: str, label: str, series: list[Series], snapshot: Snapshot, axis: _TimeAxis) -> Figure:
    run = snapshot.run
    looking_back = run.position < run.history[-1].position
    return Figure(
        title,
        axis.label,
        label,
        series,
        x_range=(0, axis.end),
        marks=_marks(run, axis),
        cursor=float(axis.at(run, run.position)) if looking_back else None,
    )


def _marks(run: RunState, axis: _TimeAxis) -> Ticks:
    """Where settings changed. Edits too close to label apart, as a drag makes, share the first one's mark."""
    merged: list[tuple[float, dict[str, Any]]] = []
    last = -np.inf
    for edit in run.config.experiment.edits:
        time = float(axis.at(run, edit.at))
        first, earlier = merged.pop() if time - last < axis.end / 25 else (time, {})
        merged.append((first, earlier | edit.set))
        last = time
    marks = [(time, describe(changes)) for time, changes in merged]
    if run.status == "diverged":
        time = float(axis.at(run, run.position))
        marks = [(at, label if time - at > axis.end / 25 else " ") for at, label in marks]
        marks.append((time, "diverged"))
    return tuple(marks[-12:])


def _walk(run: RunState, axis: _TimeAxis) -> Ticks:
    """When a lone walker sets off and stops."""
    room = run.config.experiment.mixing
    if not (run.online and isinstance(room, RoomMixing)):
        return ()
    walks = [walk for walk in room.walks if walk.path]
    if len(walks) != 1:
        return ()
    (walk,) = walks
    events = [(walk.start, f"talker {walk.talker} walks")]
    if walk.then == "stop":
        events.append((walk.start + walk.length(room.talkers[walk.talker - 1]) / walk.speed, "stops"))
    marks = ((float(axis.at(run, round(at * run.scene.sample_rate))), label) for at, label in events)
    return tuple(mark for mark in marks if 0 < mark[0] < axis.end)


def _others_diverged(snapshot: Snapshot, axis: _TimeAxis) -> Ticks:
    """Where the other runs overflowed, if they are few. Their curves would otherwise just vanish."""
    others = [run for run in snapshot.runs if run.status == "diverged" and run is not snapshot.run]
    marks = tuple((float(axis.at(run, run.position)), f"{run.config.label} diverged") for run in others)
    return marks if len(marks) <= _MOST_DIVERGED else ()


def _per_source(name: str, snapshot: Snapshot, axis: _TimeAxis) -> list[Series]:
    styles: tuple[Style, ...] = ("line", "dashed")
    series = []
    for run, style in zip(snapshot.runs, styles, strict=False):
        for source, line in enumerate(curve_values(run, name).T):
            label = ", ".join(filter(None, [run.config.label, f"source {source + 1}"]))
            series.append(Series(axis.times(run), line, label[0].upper() + label[1:], colour(source), style))
    return series


def _per_group(name: str, snapshot: Snapshot, axis: _TimeAxis) -> list[Series]:
    series = []
    for index, (label, runs) in enumerate(grouped(snapshot.runs).items()):
        shade = run_colour(index)
        lines = [(axis.times(run), mean_curve(run, name)) for run in runs]
        if len(runs) == 1:
            series.append(Series(*lines[0], label or ("This run" if snapshot.pinned else ""), shade))
            continue
        band, median = quartiles(lines, label or f"Median of {len(runs)} runs", shade)
        if len(snapshot.runs) <= _MOST_FAINT_LINES:
            series += [
                Series(*line, run.config.label, shade if label else NEUTRAL, "faint", in_legend=False)
                for line, run in zip(lines, runs, strict=True)
            ]
        else:
            series.append(band)
        series.append(median)
    return series


def quartiles(lines: list[tuple[np.ndarray, np.ndarray]], label: str, shade: str) -> list[Series]:
    """The quartile band and the median of several (x, y) lines. A short line holds its last value."""
    x = max((line[0] for line in lines), key=lambda x: (x[-1], len(x)))
    with np.errstate(invalid="ignore"):
        low, median, high = np.percentile([np.interp(x, *line) for line in lines], [25, 50, 75], axis=0)
    return [
        Series(x, low, f"{label}, quartiles", shade, "band", high, in_legend=False),
        Series(x, median, label, shade),
    ]
