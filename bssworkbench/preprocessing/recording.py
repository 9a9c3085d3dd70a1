"""Loading a recording from files or from an array, checking it, and passing it through the stages."""

import zlib
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import FilePath, Settings, setting
from bssworkbench.io.audio import in_blocks, peak, read_side_by_side
from bssworkbench.io.decoding import (
    BLOCK,
    AudioFile,
    check_duration,
    check_finite,
    check_sample_rate,
    open_audio,
)
from bssworkbench.preprocessing.channels import check_channels
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.references import load_references
from bssworkbench.preprocessing.stage import ChannelInfo, LoadedRecording

OVERVIEW_COLUMNS = 2_000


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
    sources: int | None = setting(None, "How many sources to look for.", low=1, high=limits.MAX_SOURCES)
    references: tuple[FilePath, ...] = Field((), max_length=limits.MAX_SOURCES)

    @model_validator(mode="after")
    def _check_region(self) -> Self:
        if self.end is not None and self.end <= self.start:
            raise InputError(f"the end ({self.end:g} s) must come after the start ({self.start:g} s)")
        return self


def load_recording(
    recording: Recording, stages: Preprocessing | None = None, allow_mono: bool = False
) -> LoadedRecording:
    """Read the files and their references, and run `stages`, or else the default stages."""
    stages = stages or Preprocessing()
    loaded = _read_files(recording.files, recording.channels, stages.channels.cut_to_shortest)
    rate = loaded.sample_rate
    region = slice(round(recording.start * rate), recording.end and round(recording.end * rate))
    loaded = _preprocess(replace(loaded, region=region, overview=_overview(loaded.x)), stages, allow_mono)
    references, names, notes = load_references(
        recording.references, loaded.x, rate, loaded.first_row - loaded.origin
    )
    loaded = replace(
        loaded, references=references, reference_names=names, reference_files=recording.references
    )
    return loaded.noting(*notes)


def load_array(
    x: Any,
    sample_rate: int,
    channels: tuple[int, ...] | None = None,
    stages: Preprocessing | None = None,
    allow_mono: bool = False,
) -> LoadedRecording:
    """The same for (samples, channels) numbers of any real type, at their own scale. `x` is not changed."""
    x, rate = checked_array(x, sample_rate)
    dtype = np.dtype(np.float64 if x.dtype.kind == "f" and x.itemsize >= 8 else np.float32)
    limits.require_memory(dtype.itemsize * x.size, "copying x")
    for k, block in enumerate(in_blocks(x)):
        check_finite(block, "x", k * BLOCK / rate, rate)
    infos = tuple(ChannelInfo(f"channel {k + 1}", range(len(x))) for k in range(x.shape[1]))
    return _preprocess(
        _unprocessed(np.array(x, dtype, order="C"), rate, "x", infos, channels), stages, allow_mono
    )


def load_tracks(
    x: np.ndarray, rate: int, name: str, channels: tuple[ChannelInfo, ...], stages: Preprocessing
) -> LoadedRecording:
    """The same for simulated files, side by side and padded with zeros. The memory of `x` is reused."""
    return _preprocess(_unprocessed(x, rate, name, channels, None), stages)


def checked_array(x: Any, sample_rate: Any) -> tuple[np.ndarray, int]:
    """A user's array as real (samples, channels) within the limits, and their sample rate as an int."""
    try:
        x = np.asarray(x)
    except ValueError:
        raise InputError("x: its rows must all have the same length") from None
    if not isinstance(sample_rate, Real) or not float(sample_rate).is_integer():
        raise InputError(f"sample_rate: must be a whole number of hertz, not {sample_rate!r:.40}")
    rate = int(float(sample_rate))
    check_sample_rate(rate, "sample_rate")
    if x.dtype.kind not in "iuf":
        raise InputError(f"x: must be an array of real numbers, not of {x.dtype.name}")
    if x.ndim not in (1, 2) or x.size == 0:
        raise InputError(f"x: must have the shape (samples, channels), not {x.shape}")
    x = x.reshape(len(x), -1)
    if x.shape[1] > limits.MAX_CHANNELS:
        if len(x) < x.shape[1]:
            raise InputError(f"x: the shape {x.shape} is transposed; pass x.T, which is (samples, channels)")
        raise InputError(f"x: {x.shape[1]} channels; the limit is {limits.MAX_CHANNELS}")
    check_duration(len(x), rate, "x")
    return x, rate


def count_channels(paths: tuple[Path, ...]) -> int:
    """How many channels the files hold in all, from their headers."""
    with ExitStack() as closing:
        return sum(closing.enter_context(open_audio(path)).n_channels for path in paths)


def _read_files(
    paths: tuple[Path, ...], channels: tuple[int, ...] | None, cut_to_shortest: bool
) -> LoadedRecording:
    """Bring the files to the lowest rate among those that hold `channels`, padded to the longest of them.

    Above that rate some microphone has nothing, so nothing could be separated there.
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
    notes = [note for file in files for note in file.notes]
    notes += [
        f"{files[k].path.name} was resampled from {files[k].sample_rate:,} to {rate:,} Hz, the lowest rate."
        for k in needed
        if files[k].sample_rate != rate
    ]
    longest = max(lengths[k] for k in needed)
    length = lengths[shortest] if cut_to_shortest or longest - lengths[shortest] <= 1 else longest
    if (cut := longest - length) > 1:
        notes.append(
            f"The files differ in length by {cut / rate:.3g} s, so all were cut to the "
            f"{lengths[shortest] / rate:.2f} s of {paths[shortest].name}."
        )
    x.resize((length, len(owners)), refcheck=False)
    infos = tuple(
        ChannelInfo(name, range(min(n, length)), label, file.lossy or file.sample_rate != rate)
        for file, n, label in zip(files, lengths, _file_names(paths), strict=True)
        for name in _channel_names(file, alone=len(files) == 1)
    )
    return _unprocessed(x, rate, subject, infos, channels).noting(*notes)


def _file_names(paths: tuple[Path, ...]) -> list[str]:
    """Names that tell several files apart; recorders often give the same name in different folders."""
    names = [path.name for path in paths]
    return [""] if len(paths) == 1 else [p.name if names.count(p.name) == 1 else str(p) for p in paths]


def _channel_names(file: AudioFile, alone: bool) -> list[str]:
    if file.n_channels == 1:
        return [file.path.name]
    return [f"{'' if alone else f'{file.path.name}, '}channel {k + 1}" for k in range(file.n_channels)]


def _unprocessed(
    x: np.ndarray, rate: int, name: str, channels: tuple[ChannelInfo, ...], chosen: tuple[int, ...] | None
) -> LoadedRecording:
    """The whole of `x`, with every channel in use and no overview."""
    used, overview = tuple(range(1, len(channels) + 1)), np.zeros((0, len(channels), 2))
    with np.errstate(over="ignore"):
        checksum = zlib.crc32(x[:: len(x) // 4_096 + 1].astype(np.float32).tobytes(), len(x))
    return LoadedRecording(
        x, rate, name, channels, used, chosen, slice(0, None), len(x) / rate, overview, checksum
    )


def _preprocess(
    recording: LoadedRecording, stages: Preprocessing | None, allow_mono: bool = False
) -> LoadedRecording:
    """Refuse what no stage can work on, and run the stages."""
    x, name = recording.x, recording.name
    if x.shape[1] == 1 and not allow_mono:
        raise InputError(f"{name}: mono; separation needs at least two microphones")
    recording.require_length(len(x))
    if peak(x) > 1e15:
        raise InputError(f"{name}: samples as large as {peak(x):.0e} cannot be audio")
    return (stages or Preprocessing()).run(replace(recording, fewest_channels=1 if allow_mono else 2))


def _overview(x: np.ndarray) -> np.ndarray:
    """Each channel's minimum and maximum in equal stretches of time: (stretches, channels, 2)."""
    edges = np.linspace(0, len(x), min(len(x), OVERVIEW_COLUMNS) + 1).astype(int)
    overview = np.empty((len(edges) - 1, x.shape[1], 2), np.float32)
    step = max(BLOCK * len(overview) // max(len(x), 1), 1)  # columns that fit the cache together
    for first in range(0, len(overview), step):
        bounds = edges[first : first + step + 1]
        rows = np.ascontiguousarray(x[bounds[0] : bounds[-1]].T)
        for side, extreme in enumerate((np.minimum, np.maximum)):
            overview[first : first + step, :, side] = extreme.reduceat(rows, bounds[:-1] - bounds[0], 1).T
    return overview
