"""Signals made ready to be drawn at any zoom, and heard."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.colours import NEUTRAL, colour
from bssworkbench.dsp.envelope import extremes
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.experiment.run.state import RunState
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.experiment.scene import Scene
from bssworkbench.figures.components import percent
from bssworkbench.figures.model import carried_sources

_CHUNK = 2**18


def _block_size(n_samples: int) -> int:
    """How many samples share one minimum and maximum: 128, or enough to leave at most 2**19 blocks."""
    return max(128, power_of_two(n_samples) >> 19)


@dataclass(frozen=True, eq=False)
class Lane:
    key: LaneKey
    label: str
    colour: str
    signal: np.ndarray
    low: np.ndarray  # of each block; see `_block_size`
    high: np.ndarray
    peak: float
    remark: str = ""  # beside the label of a trace: its scale, or its share of the variance
    original: "Lane | None" = None  # of a cleaned channel, at the same scale

    def envelope(self, start: int, stop: int, n_columns: int) -> tuple[np.ndarray, np.ndarray]:
        """The least and greatest sample under each of `n_columns` pixels, as shares of the peak."""
        size = _block_size(len(self.signal))
        if stop - start >= 2 * size * n_columns:
            blocks = slice(start // size, -(-stop // size))
            _, low, high = extremes(self.low[blocks], self.high[blocks], n_columns)
        else:
            piece = self.signal[start:stop]
            if len(piece) < n_columns:
                places = np.linspace(0, len(piece) - 1, n_columns)
                piece = np.interp(places, np.arange(len(piece)), _drawable(piece))
            low, high = map(_drawable, extremes(piece, piece, n_columns)[1:])
        return low / self.peak, high / self.peak

    def spectrogram(self, start: int, stop: int, n_columns: int, n_fft: int) -> np.ndarray:
        """One frame per pixel, in dB below the peak sample: (bins, columns)."""
        centres = np.linspace(start, stop, n_columns, endpoint=False).astype(int)
        samples = (centres[:, None] + np.arange(n_fft) - n_fft // 2).clip(0, len(self.signal) - 1)
        frames = storage.gather(self.signal, samples)
        window = np.hanning(n_fft) / (self.peak * n_fft / 4)
        return 20 * np.log10(np.abs(np.fft.rfft(_drawable(frames) * window)).T + 1e-9)


@dataclass(frozen=True, eq=False)
class Column:
    title: str
    lanes: tuple[Lane, ...]
    sample_rate: int
    filled: int | None = None  # how many samples there are so far


def _drawable(samples: np.ndarray) -> np.ndarray:
    """Finite, with room to be scaled: a diverging run reaches the limit of 32-bit floats, and passes it."""
    return np.nan_to_num(samples.astype(float), copy=False, posinf=0, neginf=0)


def column_of(
    title: str, kind: Any, x: np.ndarray, labels: list[str], colours: list[str], rate: int
) -> Column:
    lows, highs = [], []
    for start in range(0, len(x), _CHUNK):
        check_cancelled()
        rows = np.ascontiguousarray(x[start : start + _CHUNK].T)
        starts = np.arange(0, rows.shape[1], _block_size(len(x)))
        lows.append(np.minimum.reduceat(rows, starts, axis=1))
        highs.append(np.maximum.reduceat(rows, starts, axis=1))
    low, high = _drawable(np.hstack(lows)), _drawable(np.hstack(highs))
    sizes = np.maximum(high, -low)
    # Scale by a high quantile, so that one burst while adapting does not flatten the rest.
    peaks = [min(size.max(), 2 * np.quantile(size[size > 0], 0.97)) if size.any() else 1.0 for size in sizes]
    lanes = (
        Lane(LaneKey(kind, i), label, shade, x[:, i], low[i], high[i], float(peaks[i]))
        for i, (label, shade) in enumerate(zip(labels[: x.shape[1]], colours, strict=False))
    )
    return Column(title, tuple(lanes), rate)


def input_columns(scene: Scene) -> list[Column]:
    numbers = scene.recording.used if scene.recording else range(1, scene.x.shape[1] + 1)
    labels = [f"Microphone {number}" for number in numbers]
    columns = [column_of("Mixtures", "mixture", scene.x, labels, [NEUTRAL] * len(labels), scene.sample_rate)]
    if sources := scene.sources:
        labels = [f"{i + 1} {label}" for i, label in enumerate(sources.labels)]
        colours = [colour(i) for i in range(len(labels))]
        columns.insert(0, column_of("Sources", "source", sources.samples, labels, colours, scene.sample_rate))
    return columns


def output_column(run: RunState, as_heard: bool) -> Column:
    """The outputs as they were heard while adapting, or else this moment's demixer applied to everything."""
    carried = carried_sources(run)
    if run.scene.sources and not (as_heard and run.heard is not None):
        carried = [carried[k] for k in run.order]
    labels = [
        f"Output {i + 1}" + (f": source {source + 1}" if run.scene.sources and source is not None else "")
        for i, source in enumerate(carried)
    ]
    colours = [colour(source) for source in carried]
    if as_heard and run.heard is not None:
        column = column_of(
            "Outputs, as they adapt", "output", run.heard, labels, colours, run.scene.sample_rate
        )
        return replace(column, filled=run.position)
    column = column_of("Outputs", "output", run.outputs, labels, colours, run.scene.sample_rate)
    if not (run.scene.recording and run.position):
        return column
    # Each lane is drawn at full height, so say when an output is only what was left over.
    levels = 20 * np.log10([lane.peak for lane in column.lanes])
    faint = [f" ({level:.0f} dB)" if level < -15 else "" for level in levels - levels.max()]
    lanes = (replace(lane, label=lane.label + note) for lane, note in zip(column.lanes, faint, strict=True))
    return replace(column, lanes=tuple(lanes))


def pinned_columns(pinned: tuple[RunState, ...]) -> list[Column]:
    columns = []
    for pin, run in enumerate(pinned):
        column = output_column(run, as_heard=False)
        lanes = tuple(replace(lane, key=LaneKey("pinned", lane.key.index, pin)) for lane in column.lanes)
        columns.append(replace(column, title=run.config.label, lanes=lanes))
    return columns


def data_columns(run: RunState) -> list[Column]:
    """For data that is not sound: `channel_column`, cleaned of any ticked components, and the components."""
    channels = channel_column(run.scene)
    if not run.position:
        return [channels]
    parts, rate = run.decomposition, run.scene.sample_rate
    labels = [str(k + 1) for k in range(len(parts.variances))]
    column = column_of(
        "Components", "output", run.outputs, labels, list(map(colour, range(len(labels)))), rate
    )
    shares = map(percent, parts.variances)
    lanes = tuple(replace(lane, remark=share) for lane, share in zip(column.lanes, shares, strict=True))
    if run.done and run.removed:
        names, x = [lane.label for lane in channels.lanes], parts.without(run.scene.x, run.removed)
        cleaned = column_of(
            "Cleaned channels, over the originals", "mixture", x, names, [NEUTRAL] * len(names), rate
        )
        pairs = zip(cleaned.lanes, channels.lanes, strict=True)
        channels = replace(
            cleaned,
            lanes=tuple(replace(new, peak=old.peak, remark=old.remark, original=old) for new, old in pairs),
        )
    return [channels, replace(column, lanes=lanes)]


@lru_cache(maxsize=1)
def channel_column(scene: Scene) -> Column:
    """The channels of data that is not sound, each with the value at the top of its trace."""
    assert scene.recording
    infos = [scene.recording.channels[number - 1] for number in scene.recording.used]
    names = [info.name for info in infos]
    column = column_of("Channels", "mixture", scene.x, names, [NEUTRAL] * len(names), scene.sample_rate)
    scales = (
        f"{float(f'{lane.peak:.2g}'):g} {info.unit}" for lane, info in zip(column.lanes, infos, strict=True)
    )
    lanes = (
        replace(lane, remark=f"±{scale}".strip()) for lane, scale in zip(column.lanes, scales, strict=True)
    )
    return replace(column, lanes=tuple(lanes))
