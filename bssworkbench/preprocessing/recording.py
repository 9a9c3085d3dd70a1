"""A real recording: which files, channels and stretch of time to separate."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import FilePath, Settings, setting
from bssworkbench.io.audio import read_side_by_side
from bssworkbench.io.decoding import AudioFile, open_audio
from bssworkbench.preprocessing.references import load_references
from bssworkbench.preprocessing.take import Take, check_channels, make_take, take_from_array

__all__ = ["Recording", "Take", "count_channels", "load_recording", "take_from_array"]


class Recording(Settings):
    """One multichannel file, or one file per microphone. Channels are numbered through the files."""

    files: tuple[FilePath, ...] = Field(min_length=1, max_length=limits.MAX_CHANNELS)
    channels: tuple[Annotated[int, Field(ge=1)], ...] | None = None  # None: all that are usable
    start: float = setting(
        0.0, "Where the stretch to separate begins.", low=0, high=limits.MAX_SECONDS, unit="s"
    )
    end: float | None = setting(
        None, "Where it ends; by default, with the recording.", low=0, high=limits.MAX_SECONDS, unit="s"
    )
    sources: int | None = setting(None, "How many sources to look for.", low=2, high=limits.MAX_SOURCES)
    references: tuple[FilePath, ...] = Field((), max_length=limits.MAX_SOURCES)

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise InputError(f"the end ({self.end:g} s) must come after the start ({self.start:g} s)")
        return self


@dataclass(frozen=True, eq=False)
class _Microphones:
    """Every channel of some files, at one rate and length."""

    x: np.ndarray
    sample_rate: int
    subject: str  # what messages call the files
    names: list[str]
    lossy: list[bool]
    notes: list[str]


def load_recording(recording: Recording) -> Take:
    read = _read_microphones(recording.files, recording.channels)
    rate, length = read.sample_rate, len(read.x)
    start = round(recording.start * rate)
    end = length if recording.end is None else min(round(recording.end * rate), length)
    if start and start >= length:
        raise InputError(f"start: {recording.start:g} s is past the recording's end at {length / rate:.2f} s")
    take = make_take(
        read.x, rate, read.subject, read.names, read.lossy, recording.channels, slice(start, end)
    )
    references, names, notes = load_references(recording.references, take.x, rate, start)
    return replace(
        take, references=references, reference_names=names, notes=(*read.notes, *take.notes, *notes)
    )


def count_channels(paths: tuple[Path, ...]) -> int:
    """From the headers alone."""
    with ExitStack() as closing:
        return sum(closing.enter_context(open_audio(path)).n_channels for path in paths)


def _read_microphones(paths: tuple[Path, ...], channels: tuple[int, ...] | None) -> _Microphones:
    """Bring the files to the lowest rate and the shortest length among those that hold `channels`.

    Above that rate or past that length some microphone has nothing, so nothing could be separated there.
    """
    subject = str(paths[0]) if len(paths) == 1 else ", ".join(path.name for path in paths)
    with ExitStack() as closing:
        files = [closing.enter_context(open_audio(path)) for path in paths]
        owners = [k for k, file in enumerate(files) for _ in range(file.n_channels)]
        if len(owners) > limits.MAX_CHANNELS:
            raise InputError(f"{subject}: {len(owners)} channels in all; the limit is {limits.MAX_CHANNELS}")
        check_channels(channels or (), len(owners), subject)
        needed = sorted({owners[number - 1] for number in channels} if channels else set(owners))
        rate = min(files[k].sample_rate for k in needed)
        x, lengths = read_side_by_side(files, rate)
    shortest = min(needed, key=lengths.__getitem__)
    notes = [
        f"{files[k].path.name} was resampled from {files[k].sample_rate:,} to {rate:,} Hz, the lowest rate."
        for k in needed
        if files[k].sample_rate != rate
    ]
    if (cut := max(lengths[k] for k in needed) - lengths[shortest]) > 1:
        notes.append(
            f"The files differ in length by {cut / rate:.3g} s, so all were cut to the "
            f"{lengths[shortest] / rate:.2f} s of {paths[shortest].name}."
        )
    x.resize((lengths[shortest], len(owners)), refcheck=False)
    names = [name for file in files for name in _channel_names(file, alone=len(files) == 1)]
    lossy = [files[k].lossy or files[k].sample_rate != rate for k in owners]
    return _Microphones(x, rate, subject, names, lossy, notes)


def _channel_names(file: AudioFile, alone: bool) -> list[str]:
    if file.n_channels == 1:
        return [file.path.name]
    return [f"{'' if alone else f'{file.path.name}, '}channel {k + 1}" for k in range(file.n_channels)]
