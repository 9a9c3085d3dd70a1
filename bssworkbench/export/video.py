"""A run as an MP4: its views moving, over the waveforms and the sound as they adapted."""

import math
import textwrap
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.progress import Progress, part_of
from bssworkbench.base.saving import replacing
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Experiment
from bssworkbench.export.credit import voices_credit
from bssworkbench.export.replay import Replay
from bssworkbench.figures.animation import Panel
from bssworkbench.figures.lanes import Lane
from bssworkbench.figures.registry import build_view, shown_views
from bssworkbench.figures.waveforms import stacked
from bssworkbench.io.audio import in_blocks, resampled_blocks

FRAME_RATE = 25
WIDTH, HEIGHT = 1280, 720
_HEADER, _STRIP, _MARGIN = 56, 176, 16  # pixels
_SOUND_RATE = 48_000
_LONGEST = 120  # seconds of several passes that are still shown in real time
_HOLD_SECONDS = 1.0  # of the last picture
_DRAWING_SHARE = 0.3  # of the video's length, that drawing all of its views may take
_HEAD_START = 0.15  # a further share, spent at the start, where a run changes fastest
_MOST_OUTPUTS = 4  # in the strip
_PLAYHEAD = (214, 39, 40, 255)


def write_video(
    experiment: Experiment, path: Path, run: int = 1, hear: int = 1, progress: Progress | None = None
) -> None:
    """`run` is the one to hear and to show. `hear` is one of its outputs, or 0 for the first microphone."""
    if experiment.display.comparison:
        raise InputError("a comparison has no one run to film; publish it as a page, or as figures")
    if not 1 <= run <= (n_runs := len(run_configs(experiment))):
        raise InputError(f"run: should be from 1 to {n_runs}, not {run}")
    if path.exists() and any(file.exists() and path.samefile(file) for file in experiment.files):
        raise InputError(f"{path} is an input and would be lost; choose another name")
    with replacing(path) as scratch:
        replay = Replay(experiment, [run - 1], _LONGEST, part_of(progress, 0, 0.2))
        scene = replay.final.run.scene
        lanes = replay.lanes(run - 1) if scene.is_sound else ()
        if lanes and not 0 <= hear < len(lanes):
            raise InputError(f"hear: should be an output from 1 to {len(lanes) - 1}, or 0, not {hear}")
        frames = _frames(replay, lanes, hear, part_of(progress, 0.2, 1))
        track = _in_frames(lanes[hear].signal, scene.sample_rate) if lanes else None
        about = {"title": experiment.title, "copyright": voices_credit([experiment])}
        _encode(scratch, frames, track, about)


def _in_frames(signal: np.ndarray, sample_rate: int) -> Iterator[np.ndarray]:
    """The samples that each frame spans, at the video's rate, and then silence."""
    size, rest = _SOUND_RATE // FRAME_RATE, np.zeros(0, np.float32)
    converted = resampled_blocks(in_blocks(signal), 1, sample_rate, _SOUND_RATE)
    for block in chain(converted, repeat(np.zeros(size, np.float32))):
        rest = np.concatenate([rest, block.ravel()])
        while len(rest) >= size:
            yield rest[:size]
            rest = rest[size:]


def _encode(
    path: Path, frames: Iterable[np.ndarray], track: Iterator[np.ndarray] | None, about: dict[str, str]
) -> None:
    """H.264 and AAC, which slides and browsers play. Each frame goes in with the samples that it spans."""
    import av

    with path.open("r+b") as file, av.open(file, "w", format="mp4") as container:
        container.metadata.update(about)
        options = {
            "preset": "veryfast",
            "crf": "20",
            "colorspace": "bt470bg",
        }  # the matrix that PyAV converts by
        video: Any = container.add_stream(
            "libx264", FRAME_RATE, options, width=WIDTH, height=HEIGHT, pix_fmt="yuv420p"
        )
        audio: Any = None if track is None else container.add_stream("aac", _SOUND_RATE, layout="mono")
        for number, pixels in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(pixels, format="rgba")
            picture.pts, picture.time_base = number, Fraction(1, FRAME_RATE)
            container.mux(video.encode(picture))
            if track is not None:
                block = av.AudioFrame.from_ndarray(next(track)[None], "fltp", "mono")
                block.sample_rate, block.pts = _SOUND_RATE, number * block.samples
                container.mux(audio.encode(block))
        for stream in filter(None, (video, audio)):
            container.mux(stream.encode())


def _frames(replay: Replay, lanes: Sequence[Lane], hear: int, progress: Progress) -> Iterator[np.ndarray]:
    """One buffer, (height, width, RGBA), in which only what has changed is drawn for each frame."""
    screen = np.full((HEIGHT, WIDTH, 4), 255, np.uint8)
    names = shown_views(replay.final)
    strip = _Strip(screen[-_STRIP:], replay, lanes, hear) if lanes else None
    area = screen[_HEADER : HEIGHT - (_STRIP if strip else _MARGIN), _MARGIN:-_MARGIN]
    views = [
        _View(name, cell, replay.final)
        for name, cell in zip(names, _cells(area, len(names), not lanes), strict=True)
    ]
    final = replay.final
    title = ": ".join(filter(None, [final.experiment.title, final.run.config.label]))
    _write(screen[:_HEADER, _MARGIN:-340], textwrap.shorten(title, 64, placeholder="…"), 26, "lm")
    n_frames, clock = math.ceil((replay.seconds + _HOLD_SECONDS) * FRAME_RATE), ""
    head_start = _HEAD_START * min(replay.seconds, _LONGEST)
    for number in range(n_frames):
        check_cancelled()
        seconds = number / FRAME_RATE
        if due := [view for view in views if view.due <= number or seconds >= replay.seconds]:
            snapshot = replay.at(seconds + 1 / FRAME_RATE)  # the middle of the two frames that it stays for
            for view in due:
                cost = view.show(snapshot)
                head_start -= cost
                cost *= head_start < 0
                view.due = number + max(2, math.ceil(cost * len(views) * FRAME_RATE / _DRAWING_SHARE))
        if clock != (clock := replay.clock(seconds)):
            _write(screen[:_HEADER, -340:-_MARGIN], clock, 20, "rm")
        if strip:
            strip.show(seconds)
        yield screen
        progress((number + 1) / n_frames)


def _cells(area: np.ndarray, count: int, first_large: bool) -> Sequence[np.ndarray]:
    """Up to three views go side by side, and more in two rows; or two go beside a large one."""
    if first_large and count == 3:
        left, right = np.split(area, [area.shape[1] * 5 // 8], axis=1)
        return [left, *np.array_split(right, 2)]
    rows = np.array_split(area, 1 if count <= 3 else 2)
    return [cell for row in rows for cell in np.array_split(row, -(-count // len(rows)), axis=1)][:count]


def _write(area: np.ndarray, text: str, size: int, anchor: str) -> None:
    """One line, at the left ("lm") or the right ("rm") of an area, in the figures' typeface."""
    from matplotlib.font_manager import findfont
    from PIL import Image, ImageDraw, ImageFont

    height, width = area.shape[:2]
    picture, font = (
        Image.new("RGBA", (width, height), "white"),
        ImageFont.truetype(findfont("DejaVu Sans"), size),
    )
    ImageDraw.Draw(picture).text((0 if anchor == "lm" else width, height / 2), text, "#1d232b", font, anchor)
    area[:] = np.asarray(picture)


class _View:
    def __init__(self, name: str, cell: np.ndarray, final: Snapshot) -> None:
        self.due = 0  # the frame at which it is next drawn
        self._name, self._cell = name, cell
        height, width = cell.shape[:2]
        self._panel = Panel(
            (width, height), np.clip(min(width / 4.8, height / 3), 80, 120), build_view(name, final)
        )
        self._shown: list[Any] = []
        self._cost = 0.0

    def show(self, snapshot: Snapshot) -> float:
        """Returns the seconds that drawing takes as a rule: one slow frame, with new axes, is ignored."""
        moment = [(run.now, run.done) for run in snapshot.runs]
        if moment == self._shown:
            return 0
        started, self._shown, before = time.thread_time(), moment, self._cost
        self._cell[:] = self._panel.frame(build_view(self._name, snapshot)).data
        self._cost = time.thread_time() - started
        return min(before, self._cost)


class _Strip:
    """The waveforms, which are drawn once. A playhead passes over them, and they are pale ahead of it."""

    def __init__(self, area: np.ndarray, replay: Replay, lanes: Sequence[Lane], hear: int) -> None:
        rate = replay.final.run.scene.sample_rate
        marked = [replace(lane, label="♪ " * (k == hear) + lane.label) for k, lane in enumerate(lanes)]
        shown = sorted({*range(min(len(lanes), _MOST_OUTPUTS + (hear <= _MOST_OUTPUTS))), hear})
        figure = replace(stacked("", [(marked[k], rate) for k in shown], (0, replay.seconds)), x_label="")
        area = area[:, _MARGIN:-_MARGIN]
        panel = Panel((area.shape[1], area.shape[0]), 110, figure)
        area[:] = panel.frame(figure).data
        left, top, right, bottom = panel.box()
        self._plot, self._seconds = area[top:bottom, left:right], replay.seconds
        self._heard = self._plot.copy()
        self._ahead = 255 - (255 - self._heard) // 4

    def show(self, seconds: float) -> None:
        at = round(min(seconds / self._seconds, 1) * self._plot.shape[1])
        self._plot[:, :at], self._plot[:, at:] = self._heard[:, :at], self._ahead[:, at:]
        self._plot[:, max(at - 1, 0) : at + 1] = _PLAYHEAD
