"""A loaded recording, and the interface of the stages that prepare it for separation."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Settings
from bssworkbench.io.audio import in_blocks
from bssworkbench.io.data_file import DataFile

F = TypeVar("F")

MIN_SECONDS = 0.1
MIN_SAMPLES = 256
_MIN_DATA_SAMPLES = 16


@dataclass(frozen=True)
class ChannelInfo:
    """Where a channel came from."""

    name: str
    rows: range  # of x, that its recorder covers; the others hold zeros until dropouts are filled
    file: str = ""  # the name of its file, if there are several
    lossy: bool = False  # it went through a lossy codec or a resampler
    unit: str = ""  # of data that is not sound, if its file gives one


@dataclass(frozen=True, eq=False)
class LoadedRecording:
    """A recording's samples and what is known about them. Each stage takes one and returns another."""

    x: np.ndarray  # (samples, channels in use)
    sample_rate: int  # whole, for the sizes of windows; see `exact_rate`
    name: str  # what messages call the recording
    channels: tuple[ChannelInfo, ...]  # all of them, in use or not
    used: tuple[int, ...]  # the channel number, from 1, of each column of x
    chosen: tuple[int, ...] | None  # the channels that the user asked for
    region: slice  # the rows of x to separate; the others are cut away once the channels are aligned
    duration: float  # of the whole recording, in seconds
    overview: np.ndarray  # (columns, all channels, 2): the whole recording's extremes, if all was read
    checksum: int  # of the samples as they were read
    fewest_channels: int = 2  # that the stages must leave; dereverberation can do with one
    first_row: int = 0  # how many rows have been cut from the beginning of x, or were never read
    origin: int = 0  # the row, before that cut, at which the first channel in use begins
    delays: tuple[int, ...] = ()  # in samples, given to each column to line up a late leak; outputs lose them
    unreliable: tuple[range, ...] = ()  # rows that hold predictions, which no algorithm should learn from
    findings: tuple[Any, ...] = ()  # one for each stage that has run
    notes: tuple[str, ...] = ()
    references: np.ndarray | None = None  # (samples, sources), aligned with x
    reference_names: tuple[str, ...] = ()
    partly_read: tuple[tuple[Path, int], ...] = ()  # files and their times of change, if only a stretch was
    reference_files: tuple[Path, ...] = ()
    data: DataFile | None = None  # as it was read, if it is not sound
    rank: int = 0  # of such data: how many independent signals the channels in use hold
    offsets: np.ndarray | float = 0.0  # that its columns have lost, and that cleaned channels get back

    @property
    def is_sound(self) -> bool:
        return self.data is None

    @property
    def exact_rate(self) -> float:
        """In hertz. That of data need not be whole."""
        return self.data.sample_rate if self.data else self.sample_rate

    @property
    def as_read(self) -> np.ndarray:
        """Every channel of data that is not sound, over the rows of `x`."""
        assert self.data
        return self.data.x[self.first_row :][: len(self.x)]

    def found(self, kind: type[F]) -> F:
        """The findings of one stage, by their type."""
        return next(each for each in self.findings if isinstance(each, kind))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def describe(self, numbers: Sequence[int]) -> str:
        """Some channels as a note names them: by their files' names, if there are several files."""
        infos = [self.channels[number - 1] for number in numbers]
        files = dict.fromkeys(info.file for info in infos)
        whole = {k for k in self.used if self.channels[k - 1].file in files} == set(numbers)
        return ", ".join(files) if whole and all(files) else channel_list(numbers)

    def with_channels(self, used: tuple[int, ...]) -> Self:
        """Keep some channels. This overwrites `x`, so no view of it may be in use."""
        x = _shrunk(self.x, slice(0, len(self.x)), [self.used.index(number) for number in used])
        return replace(self, x=x, used=used)

    def cut_to_region(self) -> Self:
        """Keep the region only, likewise in place."""
        start, rate = self.region.start, self.exact_rate
        if start and start >= len(self.x):
            raise InputError(
                f"start: {(self.first_row + start) / rate:g} s is past the recording's end at "
                f"{self.duration:.2f} s"
            )
        self.require_length(len(self.x[self.region]) - max(self.delays, default=0))
        stop = start + len(self.x[self.region])
        spans = {number: self.channels[number - 1].rows for number in self.used}
        absent = [
            k for k, rows in spans.items() if min(rows.stop, stop) - max(rows.start, start) < MIN_SAMPLES
        ]
        if self.is_sound and len(absent) > len(self.used) - self.fewest_channels:
            raise InputError(
                f"{self.name}: there is next to nothing of {self.describe(absent)} from "
                f"{(self.first_row + start) / rate:g} to {(self.first_row + stop) / rate:g} s; "
                "separation needs at least two microphones"
            )
        x = _shrunk(self.x, self.region, list(range(len(self.used))))
        channels = (replace(c, rows=range(c.rows.start - start, c.rows.stop - start)) for c in self.channels)
        return replace(
            self, x=x, channels=tuple(channels), region=slice(0, None), first_row=self.first_row + start
        )

    def require_length(self, n_samples: int) -> None:
        needed = (
            max(round(MIN_SECONDS * self.sample_rate), MIN_SAMPLES) if self.is_sound else _MIN_DATA_SAMPLES
        )
        if n_samples < needed:
            raise InputError(
                f"{self.name}: too short: {max(n_samples, 0)} samples, and at least {needed} "
                f"({needed / self.exact_rate:.2g} s) are needed"
            )

    def for_learning(self) -> np.ndarray:
        """`x`, with silence in place of its unreliable rows."""
        unreliable = self.unreliable
        if self.delays:  # at each end, one track has nothing
            spans = [self.channels[number - 1].rows for number in self.used]
            first, last = max(rows.start for rows in spans), min(rows.stop for rows in spans)
            unreliable += tuple(rows for rows in (range(first), range(last, len(self.x))) if rows)
        if not unreliable:
            return self.x
        x = storage.by_blocks(np.copy, self.x)
        fade = np.hanning(2 * (self.sample_rate // 50) + 1)[: self.sample_rate // 50, None]
        for rows in unreliable:
            x[rows.start : rows.stop] = 0
            for beside in (x[rows.stop :], x[: rows.start][::-1]):
                beside[: len(fade)] *= fade[: len(beside)]
        return x

    def as_recorded(self, signals: np.ndarray, microphones: Sequence[int] | None = None) -> np.ndarray:
        """(samples, n) signals, each moved back to where it is on its microphone's track. See `delays`."""
        if not self.delays:
            return signals
        starts = [self.delays[m] for m in microphones or [0] * signals.shape[1]]
        length = len(signals) - max(self.delays)
        return storage.side_by_side([signals[start : start + length, k] for k, start in enumerate(starts)])


def _shrunk(x: np.ndarray, rows: slice, columns: list[int]) -> np.ndarray:
    """Those rows and columns, moved to the front of the memory of `x`."""
    if len(x[rows]) == len(x) and columns == list(range(x.shape[1])):
        return x
    flat, end = x.reshape(-1), 0
    for block in in_blocks(x[rows]):
        kept = block.take(columns, axis=1)
        start, end = end, end + kept.size
        flat[start:end] = kept.reshape(-1)
    return flat[:end].reshape(-1, len(columns))


class Stage(Settings, Generic[F]):
    """One step of preprocessing. Its fields are its settings, and F is the dataclass of its findings."""

    needs_whole: ClassVar[bool] = False  # it runs before the recording is cut to its region
    takes_data: ClassVar[bool] = False  # it also runs on data that is not sound

    @abstractmethod
    def examine(self, recording: LoadedRecording) -> F:
        """Look at the signal without changing it. What the settings state takes the place of an estimate."""

    @abstractmethod
    def correct(self, recording: LoadedRecording, findings: F) -> LoadedRecording:
        """Act on the findings, and note what was done. This may overwrite `recording.x`."""

    def for_demixer(self, recording: LoadedRecording) -> Self:
        """The settings to save with a demixer learnt from `recording`, with which to prepare others."""
        return self


def channel_list(numbers: Sequence[int]) -> str:
    """'channel 2' or 'channels 2, 3', for notes."""
    return f"channel{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
