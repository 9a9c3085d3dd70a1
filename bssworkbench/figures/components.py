"""One component of data that is not sound: its weight in each channel, and its spectrum."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bssworkbench.base.colours import NEUTRAL, colour
from bssworkbench.base.numbers import shown
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.model import Figure, Series, Ticks, per_run_title
from bssworkbench.metrics.separation import decibels
from bssworkbench.metrics.statistics import power_spectrum, standardised

_LETTERS_ACROSS = 40  # that fit under a small plot
_LONGEST_NAME = 12
_EXCERPT = 2**18  # samples that are enough for a spectrum
_BEFORE_THE_RUN = "Run, then click a component below."


def percent(share: float) -> str:
    return "<0.1%" if share < 0.0005 else f"{100 * share:.{0 if share >= 0.0995 else 1}f}%"


def chosen_component(snapshot: Snapshot) -> int:
    return min(snapshot.component, snapshot.run.now.demixer.shape[0] - 1)


def weights(snapshot: Snapshot) -> Figure:
    """A column of the estimated mixing matrix, as bars of the component's signed RMS in each channel."""
    run, k = snapshot.run, chosen_component(snapshot)
    title = per_run_title(f"Weights of component {k + 1}", snapshot)
    if not (run.position and (loaded := run.scene.recording)):
        return Figure(title, message=_BEFORE_THE_RUN)
    parts, infos = run.decomposition, [loaded.channels[number - 1] for number in loaded.used]
    units = {info.unit for info in infos}
    heights = np.sign(parts.weights[:, k]) * np.sqrt(parts.shares[:, k])
    label = "× the channel's RMS"
    if len(units) == 1:
        heights, unit = heights * np.sqrt(run.scene.covariance.diagonal()), units.pop()
        label = f"RMS ({unit})" if unit else "RMS"
    places = np.arange(len(infos), dtype=float)
    x, y = np.add.outer(places, [-0.36, -0.36, 0.36, 0.36]).ravel(), np.outer(heights, [0, 1, 1, 0]).ravel()
    about = f"Component {k + 1}: {percent(parts.variances[k])} of the variance"
    series = [Series(x, np.zeros_like(y), "", colour(k), "band", y), Series(x, y, about, colour(k), "thin")]
    readings = [
        f"{info.name}: {shown(float(height))}, {label}" for info, height in zip(infos, heights, strict=True)
    ]
    series = [replace(each, read=lambda point: readings[point // 4]) for each in series]
    table = [Series(places[[m]] + 1, heights[[m]], info.name) for m, info in enumerate(infos)]
    return Figure(
        title,
        "Channel",
        label,
        series,
        x_range=(-0.6, len(infos) - 0.4),
        x_ticks=_names_that_fit([info.name.removeprefix("Channel ") for info in infos], np.abs(heights)),
        data=Figure(title, "Channel", label, table),
    )


def _names_that_fit(names: list[str], sizes: np.ndarray) -> Ticks:
    """On one line or two. If even that is too little, the channels with the largest weights get theirs."""
    names = [
        name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}…{name[-2:]}" for name in names
    ]
    half_widths = [(1.1 * len(name) + 1) * len(names) / _LETTERS_ACROSS / 2 for name in names]
    line_of: dict[int, int] = {}  # by channel
    crowded = any(a + b > 1 for a, b in pairwise(half_widths))
    for m in np.argsort(-sizes).tolist():
        line = m % 2 if crowded else 0
        beside = (other for other in line_of if line_of[other] == line)
        if all(abs(m - other) >= half_widths[m] + half_widths[other] for other in beside):
            line_of[m] = line
    return tuple((float(m), "\n" * line + names[m]) for m, line in sorted(line_of.items()))


def spectrum(snapshot: Snapshot) -> Figure:
    """Welch's estimate for the component, over that of the channel of which it is the largest part."""
    run, k = snapshot.run, chosen_component(snapshot)
    title = per_run_title(f"Spectrum of component {k + 1}", snapshot)
    if not (run.position and (loaded := run.scene.recording)):
        return Figure(title, message=_BEFORE_THE_RUN)
    parts, x = run.decomposition, run.scene.x[:_EXCERPT]
    m = int(parts.shares[:, k].argmax())
    n_fft = min(power_of_two(len(x) // 12), 4_096)
    pair = standardised(np.column_stack([x[:, m], x @ parts.demixing[k]])) * [1, np.sqrt(parts.shares[m, k])]
    power = power_spectrum(pair, n_fft)[1:]
    channel, component = decibels(power / power.max()).clip(-100).T
    hertz = np.fft.rfftfreq(n_fft, 1 / loaded.exact_rate)[1:]
    series = [
        Series(hertz, channel, loaded.channels[loaded.used[m] - 1].name, NEUTRAL, "thin"),
        Series(hertz, component, f"Component {k + 1} in it", colour(k)),
    ]
    return Figure(title, "Frequency (Hz)", "Power (dB)", series, (0, hertz[-1]))
