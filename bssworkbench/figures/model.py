"""What a view shows, without saying how to draw it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bssworkbench.base.colours import NEUTRAL, colour
from bssworkbench.evaluation.curves import output_of_each_source, source_powers
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run.state import RunState

_CARRIED = 0.8  # the share of an output's power above which it is one source's
_BY_MORE_THAN_LUCK = 0.999  # the same for one of several Gaussian noises, which nothing can tell apart
_LEAST_DB = 10  # that an axis spans, so that a small change looks small

Style = Literal["line", "dashed", "dotted", "thin", "faint", "dots", "markers", "band", "squares"]
Range = tuple[float, float]
Ticks = tuple[tuple[float, str], ...]
EditAt = Callable[[float, float], dict[str, Any]]  # from a point on the axes to changes of settings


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
    smoothed: np.ndarray | None = None  # drawn over a faint `y`
    read: Callable[[int], str] | None = None  # what a point says on hovering, if not its place on the axes


@dataclass(frozen=True, eq=False)
class Image:
    values: np.ndarray  # [row from the bottom, column]; or with a third axis, bytes of RGBA
    x_range: Range
    y_range: Range
    levels: Range
    label: str = ""  # of its colour bar
    colours: Literal["cividis", "magma"] = "cividis"

    @property
    def is_picture(self) -> bool:
        """It has colours of its own, so there is no colour bar and no value to read."""
        return self.values.ndim == 3


@dataclass(frozen=True, eq=False)
class Handle:
    """A point that can be dragged in the window."""

    x: float
    y: float
    label: str
    colour: str
    moved: EditAt
    about: str
    heard: int | None = None  # the output, from 0, that it changes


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
    meaning: str = ""  # said on hovering
    handles: Sequence[Handle] = ()
    start_at: EditAt | None = None  # what a click changes, before it starts the run
    hint: str = ""  # on what can be done with the mouse


def layers(figure: Figure) -> list[Series]:
    """The series as they are drawn: a smoothed one is two."""
    drawn = []
    for series in figure.series:
        if series.smoothed is not None:
            drawn.append(replace(series, style="faint", in_legend=False, smoothed=None))
            series = replace(series, y=series.smoothed, smoothed=None)
        drawn.append(series)
    return drawn


def on_axes(series: Series, figure: Figure) -> Series:
    """With the logarithm of whatever is on a log axis."""
    if not (figure.log_x or figure.log_y):
        return series
    with np.errstate(all="ignore"):
        heights = {name: getattr(series, name) for name in ("y", "extra", "smoothed") if figure.log_y}
        logs: dict[str, Any] = {name: np.log10(y) for name, y in heights.items() if y is not None}
        return replace(series, x=np.log10(series.x) if figure.log_x else series.x, **logs)


def limits(figure: Figure) -> tuple[Range, Range]:
    """Of both axes, in decades on a log axis."""
    lines = [on_axes(series, figure) for series in figure.series]
    tops = [line.extra for line in lines if line.style == "band" and line.extra is not None]
    return (
        _limits(figure.x_range, figure.log_x, figure.x_label, [line.x for line in lines]),
        _limits(figure.y_range, figure.log_y, figure.y_label, [line.y for line in lines] + tops),
    )


def _limits(stated: Range | None, log: bool, label: str, values: list[np.ndarray]) -> Range:
    """The stated range, or else the data's, widened to round numbers so that it seldom has to change."""
    if stated:
        return (float(np.log10(stated[0])), float(np.log10(stated[1]))) if log else stated
    known = np.concatenate([np.zeros(0), *values])
    known = known[np.isfinite(known)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 1.0)
    if label.endswith("(dB)") and (short := _LEAST_DB - (high - low)) > 0:
        low, high = low - short / 2, high + short / 2
    span = max(high - low, 1e-3 * abs(high)) if high - low > 1e-9 * abs(high) else max(abs(high), 1.0)
    step = 10 ** np.floor(np.log10(span)) / (2 if span >= 2 * 10 ** np.floor(np.log10(span)) else 5)
    return float(np.floor(low / step - 0.1) * step), float(np.ceil(high / step + 0.1) * step)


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
        gaussian = [each.kind == "signal" and each.name == "gaussian" for each in run.settings.sources]
        lucky = [source for source, is_one in enumerate(gaussian) if is_one and sum(gaussian) > 1]
        for source, output in enumerate(output_of_each_source(run.now)):
            least = _BY_MORE_THAN_LUCK if source in lucky else _CARRIED
            if output >= 0 and power[output, source] > least * power[output].sum():
                carried[output] = source
        return carried
    if run.scene.sources:  # only BSS Eval can tell, which is too slow to follow a run
        carried = [None] * run.now.demixer.shape[0]
        if run.done and (metrics := run.bss_metrics) and run.demixer.shape[0] == len(carried):
            for source in np.flatnonzero(10 ** (metrics.sdr / 10) > _CARRIED / (1 - _CARRIED)).tolist():
                carried[run.order[metrics.estimate[source]]] = source
        return carried
    return list(range(run.now.demixer.filters().n_outputs))


def input_word(run: RunState) -> str:
    """What one column of the mixture is called."""
    return "Microphone" if run.scene.is_sound else "Mixture" if run.scene.pictures else "Channel"


def output_colours(run: RunState) -> list[str]:
    return [colour(source) for source in carried_sources(run)]


def per_run_title(title: str, snapshot: Snapshot) -> str:
    label = snapshot.run.config.label
    return f"{title}: {label}" if label else title
