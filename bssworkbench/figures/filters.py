"""The filters themselves: taps, Hinton diagrams, frequency responses and directivity."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bssworkbench.base import numbers
from bssworkbench.base.colours import NEUTRAL, colour, run_colour
from bssworkbench.dsp.envelope import zigzag
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.model import (
    Figure,
    Series,
    Ticks,
    frequency_figure,
    input_word,
    kilohertz,
    output_colours,
    per_run_title,
)
from bssworkbench.metrics.separation import decibels
from bssworkbench.mixing.directivity import directivity
from bssworkbench.mixing.moving import MovingSystem
from bssworkbench.mixing.room import RoomMixing

_CELL = 0.92  # the share of a grid cell that its filter fills
_POINTS_ACROSS = 700


def demixer_taps(snapshot: Snapshot) -> Figure:
    run, title = snapshot.run, per_run_title("Demixer W", snapshot)
    figure = _grid(title, run.now.demixer.filters(), "Output", input_word(run), output_colours(run))
    if recording := run.scene.recording:
        return replace(figure, x_ticks=tuple((j + 0.5, str(k)) for j, k in enumerate(recording.used)))
    return figure


def overall_taps(snapshot: Snapshot) -> Figure:
    return _grid(per_run_title("Overall P = W A", snapshot), snapshot.run.now.overall(), "Output", "Source")


def mixing_taps(snapshot: Snapshot) -> Figure:
    now = snapshot.run.now
    assert now.truth
    a = now.truth.mixing.filters_at(now.sample)
    return _grid(per_run_title("Mixing A", snapshot), a, input_word(snapshot.run), "Source")


def _numbered(count: int, step: int) -> Ticks:
    return tuple((step * (index + 0.5), str(index + 1)) for index in range(count))


def _grid(title: str, filters: FirMatrix, rows: str, columns: str, row_colours: Sequence[str] = ()) -> Figure:
    """One cell per filter, in its row's colour or else its source's.

    An output's gain is arbitrary, so where the rows are outputs each is drawn at its own scale.
    """
    taps, lags = filters.taps, filters.lags
    n_rows, n_columns = taps.shape[:2]
    largest = np.abs(taps).max(axis=(1, 2) if rows == "Output" else None, keepdims=True)
    scaled = taps / np.maximum(largest, 1e-30)
    cells = {(i, j): row_colours[i] if row_colours else colour(j) for i, j in np.ndindex(n_rows, n_columns)}
    path = f"{columns} {{}} to {rows.lower()} {{}}".format
    places = np.zeros(1)  # of each point that is drawn, in taps

    def read(i: int, j: int, point: int) -> str:
        """The largest tap under that point, which may stand for many."""
        start = int(places[point])
        stop = int(places[places > start].min(initial=filters.n_taps))
        k = start + int(np.abs(taps[i, j, start:stop]).argmax())
        of_whom = "the largest in its row" if rows == "Output" else "the largest"
        lag = f" at lag {lags[k]:,}" if filters.n_taps > 1 else ""
        share = f"{100 * abs(scaled[i, j, k]):.3g}% of {of_whom}"
        return f"{path(j + 1, i + 1)}: {numbers.shown(float(taps[i, j, k]))}{lag}\n{share}"

    if filters.n_taps == 1:
        sides = _CELL * np.sign(scaled) * np.sqrt(np.abs(scaled))  # the area shows the size
        series = [
            Series(np.array([j + 0.5]), np.array([-i - 0.5]), "", cells[i, j], "squares", sides[i, j])
            for i, j in cells
        ]
    else:
        shown = _occupied(scaled)
        x, y = zigzag(scaled[..., shown], _POINTS_ACROSS // n_columns)
        places = shown.start + x
        x = (1 - _CELL) / 2 + _CELL * x / max(x[-1], 1)
        series = [Series(j + x, 0.48 * y[i, j] - i - 0.5, "", cells[i, j], "thin") for i, j in cells]
        columns += f" (lags {lags[shown][0]:,} to {lags[shown][-1]:,})"
    series = [replace(each, read=partial(read, *cell)) for each, cell in zip(series, cells, strict=True)]
    raw = [Series(lags, taps[i, j], f"Row {i + 1}, column {j + 1}") for i, j in cells]
    return Figure(
        title,
        columns,
        rows,
        series,
        x_range=(0, n_columns),
        y_range=(-n_rows, 0),
        square=filters.n_taps == 1,
        x_ticks=_numbered(n_columns, 1),
        y_ticks=_numbered(n_rows, -1),
        data=Figure(title, "Lag (samples)", "Tap", raw),
    )


def _occupied(scaled: np.ndarray) -> slice:
    """The taps worth showing. The ends move in coarse steps, so that the picture holds still."""
    n_taps = scaled.shape[-1]
    large = np.flatnonzero(np.abs(scaled).max(axis=(0, 1)) > 0.02)
    if n_taps <= 256 or not len(large):
        return slice(0, n_taps)
    step = max(64, 1 << (int(large[-1] - large[0]) // 4).bit_length())
    return slice(max(0, (large[0] - 8) // step * step), min(n_taps, (large[-1] // step + 1) * step))


def demixer_gain(snapshot: Snapshot) -> Figure:
    """|w_i(f)|², which is also the gain for sensor noise: per output for one run, else their mean per run."""
    n_fft, runs = 2048, snapshot.runs[:8]
    gains = [np.sum(np.abs(run.now.demixer.filters().response(n_fft)) ** 2, axis=2) for run in runs]
    if len(runs) == 1:
        shades = output_colours(runs[0])
        series = [
            Series(kilohertz(runs[0], n_fft), decibels(gain), f"Output {i + 1}", shades[i], "thin")
            for i, gain in enumerate(gains[0].T)
        ]
    else:
        means = [decibels(gain.mean(axis=1)) for gain in gains]
        series = [
            Series(kilohertz(run, n_fft), means[i], run.config.label, run_colour(i), "thin")
            for i, run in enumerate(runs)
        ]
    return frequency_figure("Demixer gain by frequency", "Gain (dB)", series)


def overall_response(snapshot: Snapshot) -> Figure:
    """Each source's path to its own output, and the strongest path of any other source to that output."""
    n_fft = 512
    power = np.abs(snapshot.run.now.overall().response(n_fft)) ** 2
    x, series = kilohertz(snapshot.run, n_fft), []
    strongest = power.sum(axis=0).argmax(axis=1)
    for output, source in enumerate(strongest):
        own = power[:, output, source] + 1e-30
        leak = np.delete(power[:, output], source, axis=1).max(axis=1)
        series.append(Series(x, decibels(own / own.mean()), f"Output {output + 1}", colour(source), "thin"))
        series.append(
            Series(x, decibels(leak / own.mean()), f"Leak into {output + 1}", colour(source), "faint")
        )
    title = per_run_title("Response of P = W A", snapshot)
    return frequency_figure(title, "Gain (dB)", series, (-60, 20))


def bands(snapshot: Snapshot) -> Figure:
    """How far the first output favours source 1 at each frequency, in the colour of the source that wins."""
    n_fft = 256
    power = np.abs(snapshot.run.now.overall().response(n_fft)[:, 0]) ** 2 + 1e-30
    x, winner = kilohertz(snapshot.run, n_fft), power.argmax(axis=1)
    lead = decibels(power[:, 0] / power[:, 1:].max(axis=1)).clip(-40, 40)
    series = [
        Series(x[winner == j], lead[winner == j], f"Source {j + 1} wins", colour(j), "markers")
        for j in range(power.shape[1])
    ]
    title = per_run_title("Output 1, band by band", snapshot)
    return frequency_figure(title, "Source 1 over the others (dB)", series, (-42, 42))


def floor_plan(snapshot: Snapshot, frequency: float = 1000.0) -> Figure:
    """The room from above, with each output's directivity drawn around the microphones."""
    run, room = snapshot.run, snapshot.run.settings.mixing
    assert isinstance(room, RoomMixing)
    microphones, talkers = np.array(room.positions), np.array(room.talkers)
    if run.online and run.now.truth and isinstance(run.now.truth.mixing, MovingSystem):
        talkers, microphones = run.now.truth.mixing.positions_at(run.now.sample)
    angles, (width, depth, _) = np.linspace(0, 2 * np.pi, 181), room.size
    w, rate = run.now.demixer.filters(), run.scene.sample_rate
    gains = directivity(w, microphones, min(frequency, rate / 2), rate, angles, talkers)
    radii = min(width, depth) / 4 * (1 + decibels(gains**2) / 30).clip(0)  # over 30 dB
    x, y = microphones[:, :2].mean(axis=0)
    outlines = [Series(np.array([0, width, width, 0, 0]), np.array([0, 0, depth, depth, 0]), "Walls")]
    for i, (radius, shade) in enumerate(
        zip(radii, output_colours(run), strict=True) if room.has_directivity else ()
    ):
        lobe = x + radius * np.cos(angles), y + radius * np.sin(angles)
        outlines.append(Series(*lobe, f"Output {i + 1}", shade, "thin"))
    outlines.append(Series(microphones[:, 0], microphones[:, 1], "Microphones", NEUTRAL, "markers"))
    for walk in (walk for walk in room.walks if walk.path):
        xs, ys, _ = walk.corners(room.talkers[walk.talker - 1]).T
        outlines.append(Series(xs, ys, f"Path of talker {walk.talker}", colour(walk.talker - 1), "dashed"))
    series = [replace(each, in_legend=False) for each in outlines]
    for i, talker in enumerate(talkers):
        series.append(Series(talker[:1], talker[1:2], f"Talker {i + 1}", colour(i), "markers"))
    title = f"Room, with directivity at {frequency:g} Hz" if room.has_directivity else "Room"
    return Figure(per_run_title(title, snapshot), "Width (m)", "Depth (m)", series, square=True)
