"""A recording in memory, and the interface of the stages that prepare it for separation."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

import numpy as np

from bssworkbench.base.settings import Settings
from bssworkbench.io.audio import in_blocks

F = TypeVar("F")


@dataclass(frozen=True)
class ChannelInfo:
    """Where a channel came from."""

    name: str
    lossy: bool = False  # it went through a lossy codec or a resampler


@dataclass(frozen=True, eq=False)
class LoadedRecording:
    """A recording's samples and what is known about them. Each stage takes one and returns another."""

    x: np.ndarray  # (samples, channels in use)
    sample_rate: int
    name: str  # what messages call the recording
    channels: tuple[ChannelInfo, ...]  # all of them, in use or not
    used: tuple[int, ...]  # the channel number, from 1, of each column of x
    chosen: tuple[int, ...] | None  # the channels that the user asked for
    region: slice  # the rows of x to separate; the others are cut away after the stages
    duration: float  # of the whole recording, in seconds
    overview: np.ndarray  # (columns, all channels, 2): the whole recording's minima and maxima, to draw
    findings: tuple[Any, ...] = ()  # one for each stage that has run
    notes: tuple[str, ...] = ()
    references: np.ndarray | None = None  # (samples, sources), aligned with x
    reference_names: tuple[str, ...] = ()

    def found(self, kind: type[F]) -> F:
        """The findings of one stage, by their type."""
        return next(each for each in self.findings if isinstance(each, kind))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def cut_to(self, rows: slice, used: tuple[int, ...]) -> Self:
        """Keep some rows and channels. This shrinks `x` in place, so no view of it may be in use."""
        x, columns = self.x, [self.used.index(number) for number in used]
        if (rows.start, rows.stop, used) != (0, len(x), self.used):
            flat, end = x.reshape(-1), 0
            for block in in_blocks(x[rows]):
                kept = block.take(columns, axis=1)
                start, end = end, end + kept.size
                flat[start:end] = kept.reshape(-1)
            x.resize((end // len(used), len(used)), refcheck=False)
        return replace(
            self, used=used, region=slice(self.region.start - rows.start, self.region.stop - rows.start)
        )


class Stage(Settings, Generic[F]):
    """One step of preprocessing. Its fields are its settings, and F is the dataclass of its findings."""

    @abstractmethod
    def examine(self, recording: LoadedRecording) -> F:
        """Look at the signal without changing it. What the settings state takes the place of an estimate."""

    @abstractmethod
    def correct(self, recording: LoadedRecording, findings: F) -> LoadedRecording:
        """Act on the findings, and note what was done. This may overwrite `recording.x`."""

    def for_demixer(self, findings: F) -> Self:
        """The settings to save with a demixer, to prepare another recording so that the demixer fits."""
        return self


def channel_list(numbers: Sequence[int]) -> str:
    """'channel 2' or 'channels 2, 3', for notes."""
    return f"channel{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
