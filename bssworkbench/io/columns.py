"""Telling a table's channels from its times, counters and markers, and finding its sample rate."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bssworkbench.base.errors import InputError
from bssworkbench.io.data_file import NO_RATE, DataFile, Layout, named

_SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hours"), 3_600.0),
    **dict.fromkeys(("day", "days"), 86_400.0),
}
_TIME = re.compile(r"(elapsed[ _]?)?(time[ _]?stamps?|times?|zeit|temps|tiempo)(?![a-z]).*", re.I)
_NO_SIGNAL = re.compile(
    r"(status|trigger|trig|marker|event|stim|annotation|label|class|epoch)s?([ _]?(channel|code|id|\d+))?"
    r"|sti ?\d+|(sample|packet)[ _]?(index|number|count|counter)|index|counter",
    re.I,
)
RATE_NAME = r"fs|s_?rate|s_?freq|f_?sample|sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)"
_MOST_JITTER = 0.1  # seconds by which a logger's time stamps may stray from an even grid


def is_marker(name: str) -> bool:
    """Whether a column or an EDF signal of this name holds codes or counts, not a measurement."""
    return bool(_NO_SIGNAL.fullmatch(name.strip()))


@dataclass(frozen=True)
class Timing:
    """What a column of times says. The rate is 0 if it says none, and then `remark` is the reason."""

    sample_rate: float = 0.0
    remark: str = NO_RATE

    def given_to(self, data: DataFile) -> DataFile:
        if not self.sample_rate:
            return replace(data, why_no_rate=self.remark)
        return replace(data, sample_rate=self.sample_rate, notes=(*data.notes, self.remark))


@dataclass(frozen=True)
class Columns:
    """The part that each column of a (rows, columns) array plays."""

    names: Sequence[str]
    units: Sequence[str]
    channels: list[int]
    time: int | None
    timing: Timing

    @classmethod
    def of(
        cls, values: np.ndarray, names: Sequence[str], units: Sequence[str], place: Callable[[int], str]
    ) -> "Columns":
        """`place` says where a row is in the file, for messages."""
        axes = [
            k
            for k, name in enumerate(names)
            if _is_time(name, values[:, k]) or _is_axis(values[:, k], k == 0)
        ]
        channels = [k for k, name in enumerate(names) if k not in axes and not is_marker(name)]
        for k in channels:
            if not (finite := np.isfinite(values[:, k])).all():
                name, row = names[k] or f"channel {channels.index(k) + 1}", int(finite.argmin())
                raise InputError(f"{place(row)}: {name} is {values[row, k]}; fill the gap, or cut it out")
        timings = {k: time_column(values[:, k], names[k], units[k], place) for k in axes}
        time = max(axes, key=lambda k: (timings[k].sample_rate > 0, timings[k] != Timing()), default=None)
        return cls(names, units, channels, time, Timing() if time is None else timings[time])

    def data(self, values: np.ndarray, layout: Layout, rate: float, left_out: Sequence[str] = ()) -> DataFile:
        """`rate` is what the file states outright, or 0. `left_out` names its columns that `values` lacks."""
        others = [name for k, name in enumerate(self.names) if k not in (*self.channels, self.time) and name]
        names = named([self.names[k] for k in self.channels])
        units = tuple(self.units[k] for k in self.channels)
        x = np.ascontiguousarray(values[:, self.channels], float)
        data = DataFile(x, rate, names, units, layout, not_signals([*others, *left_out]))
        return data if rate else self.timing.given_to(data)


def not_signals(names: Sequence[str]) -> tuple[str, ...]:
    """The note on columns that are left out, if any are."""
    return (f"Not taken for signals: {', '.join(names)[:300]}.",) if names else ()


def _is_time(name: str, values: np.ndarray) -> bool:
    """By its name. One such as "t" or "ms" could be a signal's, so then it must never fall."""
    if name.lower() in ("t", *_SECONDS):
        return bool(values[-1] > values[0] and np.all(values[1:] >= values[:-1]))
    return bool(_TIME.fullmatch(name))


def _is_axis(values: np.ndarray, first: bool) -> bool:
    """Whether it moves steadily one way, as times and row numbers do. The first column may have gaps."""
    steps = np.diff(values.astype(float))
    if len(steps) < 2 or not np.isfinite(steps).all() or not (typical := np.median(steps)):
        return False
    even = np.abs(steps / typical - 1) < 0.55  # rounding makes steps of 2 and 3 ms out of 2.78
    straight = np.ptp([part.mean() for part in np.array_split(steps[even], 2) if len(part)] or [0])
    forwards = np.mean(steps / typical >= 0) == 1
    return bool((even.all() or (first and forwards and even.mean() > 0.9)) and straight < 0.02 * abs(typical))


def time_column(times: np.ndarray, name: str, unit: str, place: Callable[[int], str]) -> Timing:
    """The sample rate by a column of times, whose unit may be in its name, as in "time_ms"."""
    words = [unit.lower(), *re.split(r"[\W_]+", name.lower())]
    scale = next((_SECONDS[word] for word in words if word in _SECONDS), None)
    if not (finite := np.isfinite(times)).all():
        return Timing(0, f"it has no time at {place(int(finite.argmin()))}")
    times = times.astype(float) - float(times[0])
    steps, step = np.diff(times), times[-1] / max(len(times) - 1, 1)
    if is_marker(name) or (scale is None and np.all(steps == 1)):
        return Timing()
    if not (step > 0 and np.all(steps >= 0)):
        return Timing(0, f"its times do not rise at {place(int(np.argmin(steps > 0)) + 1)}")
    if scale is None and step >= 1:
        return Timing(0, f"its times rise by {step:.4g} in an unknown unit")
    step, start = np.polyfit(np.arange(len(times)), times, 1)
    stray, seconds = np.abs(times - start - step * np.arange(len(times))).max(), scale or 1.0
    uneven = np.abs(steps / step - 1).max() > 0.6
    worst = place(int(np.abs(steps - step).argmax()) + 1)
    if uneven and stray * seconds > _MOST_JITTER:
        return Timing(0, f"its times are not evenly spaced, as at {worst}")
    rate = float(1 / (step * seconds))
    # The times are rounded, so take the roundest rate that they allow.
    tolerance = rate * (2 * stray / times[-1] + 1e-9)
    rounded = (float(f"{rate:.{digits}g}") for digits in range(1, 18))
    rate = next(each for each in rounded if abs(each - rate) <= tolerance)
    remark = f"Its times{'' if scale else ', taken as seconds,'} give a sample rate of {rate:,.8g} Hz."
    return Timing(rate, remark + f" They are uneven, as at {worst}, but are taken as even." * bool(uneven))
