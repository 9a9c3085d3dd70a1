"""Loading a recording from files or from an array, checking it, and passing it through the stages."""

import zlib
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from bssworkbench.base import limits, storage
from bssworkbench.base.errors import InputError, MonoError
from bssworkbench.base.settings import FilePath, Settings, setting
from bssworkbench.io.audio import AUDIO_SUFFIXES, in_blocks, peak, read_side_by_side
from bssworkbench.io.data import checked_rate, is_data_file, read_data
from bssworkbench.io.data_file import DataFile, named
from bssworkbench.io.decoding import (
    BLOCK,
    AudioFile,
    check_finite,
    check_sample_rate,
    open_audio,
)
from bssworkbench.io.matrices import NpyLayout
from bssworkbench.io.pictures import are_pictures
from bssworkbench.preprocessing.channels import check_channels
from bssworkbench.preprocessing.clocks import ClockFindings
from bssworkbench.preprocessing.overview import overview_of
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.references import load_references
from bssworkbench.preprocessing.stage import ChannelInfo, LoadedRecording

CONTEXT = 30  # seconds read on each side of a stretch, for the stages to judge the channels by

Content = Literal["sound", "data"]


class Recording(Settings):
    """One multichannel file, or one file per microphone. Channels are numbered through the files."""

    files: tuple[FilePath, ...] = Field(min_length=1, max_length=limits.MAX_CHANNELS)
    channels: tuple[Annotated[int, Field(ge=1)], ...] | None = None  # None: all that are usable
    start: float = setting(0.0, "Where the stretch to separate begins.", low=0, high=1e12, unit="s")
    end: float | None = setting(
        None, "Where it ends; by default, with the recording.", low=0, high=1e12, unit="s"
    )
    sources: int | None = setting(None, "How many sources to look for.", low=1, high=limits.MAX_DATA_CHANNELS)
    references: tuple[FilePath, ...] = Field((), max_length=limits.MAX_SOURCES)
    sample_rate: float | None = setting(
        None, "Of a data file; by default, the file's own.", low=limits.DATA_SAMPLE_RATES[0],
        high=limits.DATA_SAMPLE_RATES[1], unit="Hz",
    )  # fmt: skip
    variable: str | None = None  # the matrix to read from a MAT file
    content: Content | None = setting(
        None, "Sound in a room, or other data such as EEG. By default, only audio files hold sound."
    )

    @property
    def is_sound(self) -> bool:
        return self.content == "sound" if self.content else not self.is_data_file

    @property
    def is_pictures(self) -> bool:
        """Each file is one mixture of pictures."""
        return are_pictures(self.files)

    @property
    def is_data_file(self) -> bool:
        if self.content == "data" and self.files[0].suffix.lower() not in AUDIO_SUFFIXES:
            return True
        return any(map(is_data_file, self.files))

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if self.is_pictures:
            for key in self.model_dump(exclude_defaults=True, exclude={"files", "sources"}):
                raise InputError(f"{key}: does not apply to pictures")
        elif any(are_pictures([path]) for path in self.files):
            raise InputError("files: pictures cannot go with sound or other data")
        if self.is_data_file and len(self.files) > 1:
            raise InputError("files: a data file is a whole recording; open one at a time, or use --each")
        if not self.is_data_file and (self.sample_rate or self.variable):
            raise InputError(
                f"{'sample_rate' if self.sample_rate else 'variable'}: is for data files, not audio"
            )
        if self.references and not self.is_sound:
            raise InputError("references: are for sound, and this is other data")
        bounds = {
            "sources": limits.MAX_SOURCES,
            **dict.fromkeys(("start", "end"), limits.MAX_RECORDING_SECONDS),
        }
        for key, most in bounds.items() if self.is_sound else ():
            if (getattr(self, key) or 0) > most:
                raise InputError(f"{key}: should be less than or equal to {most}, not {getattr(self, key):g}")
        return self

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

    def prepared(read: LoadedRecording) -> LoadedRecording:
        start, stop = (
            None if seconds is None else round(seconds * read.exact_rate) - read.first_row
            for seconds in (recording.start, recording.end)
        )
        overview = read.overview if read.partly_read else overview_of(read.x)
        return _preprocess(replace(read, region=slice(start, stop), overview=overview), stages, allow_mono)

    loaded = prepared(_read(recording, stages, only_stretch=not stages.clocks.known))
    if loaded.partly_read and not _on_one_clock(loaded):
        loaded = prepared(_read(recording, stages, only_stretch=False))
    references, names, notes = load_references(
        recording.references, loaded.x, loaded.sample_rate, loaded.first_row - loaded.origin
    )
    loaded = replace(
        loaded, references=references, reference_names=names, reference_files=recording.references
    )
    return loaded.noting(*notes)


def load_array(
    x: Any,
    sample_rate: Any,
    channels: tuple[int, ...] | None = None,
    stages: Preprocessing | None = None,
    allow_mono: bool = False,
    is_sound: bool = True,
) -> LoadedRecording:
    """The same for (samples, channels) numbers of any real type, at their own scale. `x` is not changed."""
    x, rate = checked_array(x, sample_rate, is_sound)
    dtype = np.dtype(np.float64 if x.dtype.kind == "f" and x.itemsize >= 8 else np.float32)
    for k, block in enumerate(in_blocks(x)):
        check_finite(block, "x", k * BLOCK / rate, rate)
    if not is_sound:
        return load_data(_as_data(x, rate), "x", channels, stages)
    infos = tuple(ChannelInfo(f"channel {k + 1}", range(len(x))) for k in range(x.shape[1]))
    copy = storage.by_blocks(lambda block: np.array(block, dtype, order="C"), x)
    return _preprocess(_unprocessed(copy, int(rate), "x", infos, channels), stages, allow_mono)


def load_data(
    data: DataFile, name: str, channels: tuple[int, ...] | None, stages: Preprocessing | None
) -> LoadedRecording:
    """The same for the whole of some data that has been read."""
    return _preprocess(_of_data(data, name, channels), stages)


def load_tracks(
    x: np.ndarray, rate: int, name: str, channels: tuple[ChannelInfo, ...], stages: Preprocessing
) -> LoadedRecording:
    """The same for simulated files, side by side and padded with zeros. The memory of `x` is reused."""
    return _preprocess(_unprocessed(x, rate, name, channels, None), stages)


def could_be_sound(x: np.ndarray, sample_rate: float) -> bool:
    """Whether (samples, channels) at this rate are within the limits for sound."""
    usual = limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE and sample_rate % 1 == 0
    return usual and x.shape[1] <= limits.MAX_CHANNELS


def checked_array(x: Any, sample_rate: Any, is_sound: bool = True) -> tuple[np.ndarray, float]:
    """A user's array as real (samples, channels), and their sample rate, both within the limits."""
    try:
        x = np.asarray(x)
    except ValueError:
        raise InputError("x: its rows must all have the same length") from None
    rate = checked_rate(sample_rate)
    if is_sound:
        if not rate.is_integer():
            raise InputError(f"sample_rate: must be a whole number of hertz for sound, not {rate}")
        check_sample_rate(int(rate), "sample_rate")
    if x.dtype.kind not in "iuf":
        raise InputError(f"x: must be an array of real numbers, not of {x.dtype.name}")
    if x.ndim not in (1, 2) or x.size == 0:
        raise InputError(f"x: must have the shape (samples, channels), not {x.shape}")
    x = x.reshape(len(x), -1)
    if x.shape[1] > max(len(x), limits.MAX_CHANNELS):
        raise InputError(f"x: the shape {x.shape} is transposed; pass x.T, which is (samples, channels)")
    if x.shape[1] > (most := limits.MAX_CHANNELS if is_sound else limits.MAX_DATA_CHANNELS):
        raise InputError(f"x: {x.shape[1]} channels; the limit is {most}")
    if is_sound:
        _check_stretch(len(x) / rate, "x")
    return x, rate


def _check_stretch(seconds: float, name: str) -> None:
    if seconds > limits.MAX_STRETCH_SECONDS:
        raise InputError(
            f"{name}: {seconds / 60:,.0f} minutes long; the limit is {limits.MAX_STRETCH_SECONDS // 60} "
            "minutes at once, so choose a stretch by its start and end"
        )


def count_channels(paths: tuple[Path, ...]) -> int:
    """How many channels the files hold in all, from their headers."""
    with ExitStack() as closing:
        return sum(closing.enter_context(open_audio(path)).n_channels for path in paths)


def _on_one_clock(loaded: LoadedRecording) -> bool:
    """If not, the timeline that `start` counts on is found only from the whole of each recorder's sound."""
    found = loaded.found(ClockFindings)
    shifted = any(clock.start or clock.drift for clock in found.clocks) and not found.late_leak
    return not shifted and not (found.unrelated and len(loaded.partly_read) > 1)


def _read(recording: Recording, stages: Preprocessing, only_stretch: bool) -> LoadedRecording:
    """The files, as sound or as data, before any stage."""
    chosen = recording.channels
    if recording.is_pictures:
        raise InputError(f"{recording.files[0]}: this takes sound or other data, not a picture")
    if not recording.is_data_file:
        loaded = _read_files(recording, stages.channels.cut_to_shortest, only_stretch and recording.is_sound)
        if recording.is_sound:
            return loaded
        return _of_data(_as_data(loaded.x, loaded.sample_rate), loaded.name, chosen).noting(*loaded.notes)
    data = read_data(recording.files[0], recording.sample_rate, recording.variable)
    loaded = _of_data(data, str(recording.files[0]), chosen)
    if recording.is_sound:
        try:
            checked_array(data.x, data.sample_rate)
        except InputError as error:
            raise InputError(f"{loaded.name} cannot be sound: {str(error).partition(': ')[2]}") from None
        return replace(loaded, data=None)
    return loaded


def _as_data(x: np.ndarray, rate: float) -> DataFile:
    """Channels that have no names, and that are exported as NPY."""
    x, blank = np.array(x, float), ("",) * x.shape[1]
    return DataFile(x, float(rate), named(blank), blank, NpyLayout(x, range(len(blank))))


def _of_data(data: DataFile, name: str, chosen: tuple[int, ...] | None) -> LoadedRecording:
    limits.require_memory(data.x.nbytes, f"preparing {name}")
    rows, rate = range(len(data.x)), data.sample_rate
    infos = tuple(
        ChannelInfo(label, rows, unit=unit) for label, unit in zip(data.names, data.units, strict=True)
    )
    loaded = _unprocessed(np.array(data.x, order="C"), max(round(rate), 1), name, infos, chosen)
    return replace(loaded, data=data, duration=len(rows) / rate, notes=data.notes)


def _rows_to_read(recording: Recording, files: list[AudioFile]) -> tuple[int, int | None]:
    """The stretch with its context; or everything, for files that cannot be one recorder's."""
    if len({(file.sample_rate, file.n_samples) for file in files}) > 1:
        return 0, None
    rate, length = files[0].sample_rate, files[0].n_samples
    start = max(min(round(recording.start * rate), length) - CONTEXT * rate, 0)
    stop = None if recording.end is None else round((recording.end + CONTEXT) * rate)
    return start, stop


def _read_files(recording: Recording, cut_to_shortest: bool, only_stretch: bool) -> LoadedRecording:
    """Bring the files to the lowest rate among those that hold its channels, padded to the longest.

    Above that rate some microphone has nothing, so nothing could be separated there.
    """
    paths, channels = recording.files, recording.channels
    subject = str(paths[0]) if len(paths) == 1 else ", ".join(path.name for path in paths)
    with ExitStack() as closing:
        files = [closing.enter_context(open_audio(path)) for path in paths]
        owners = [k for k, file in enumerate(files) for _ in range(file.n_channels)]
        if len(owners) > limits.MAX_CHANNELS:
            raise InputError(f"{subject}: {len(owners)} channels in all; the limit is {limits.MAX_CHANNELS}")
        check_channels(channels or (), len(owners), subject)
        needed = sorted({owners[number - 1] for number in channels} if channels else set(owners))
        rate = min(files[k].sample_rate for k in needed)
        seconds = max(files[k].n_samples / files[k].sample_rate for k in needed)
        _check_stretch(min(seconds, recording.end or seconds) - recording.start, subject)
        start, stop = _rows_to_read(recording, files) if only_stretch else (0, None)
        x, lengths = read_side_by_side(files, rate, start, stop)
    if not min(lengths):  # the header's length was an estimate, and the stretch lies past the end
        return _read_files(recording, cut_to_shortest, only_stretch=False)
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
            f"{(start + lengths[shortest]) / rate:.2f} s of {paths[shortest].name}."
        )
    infos = tuple(
        ChannelInfo(name, range(min(n, length)), label, file.lossy or file.sample_rate != rate)
        for file, n, label in zip(files, lengths, _file_names(paths), strict=True)
        for name in _channel_names(file, alone=len(files) == 1)
    )
    loaded = _unprocessed(x[:length], rate, subject, infos, channels).noting(*notes)
    if not start and length != stop:
        return loaded
    total = max(files[0].n_samples, start + length) if start + length == stop else start + length
    versions = tuple((path, path.stat().st_mtime_ns) for path in paths)
    return replace(loaded, first_row=start, duration=total / rate, partly_read=versions)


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
        spread = storage.gather(x, np.arange(0, len(x), len(x) // 4_096 + 1))
        checksum = zlib.crc32(spread.astype(np.float32).tobytes(), len(x))
    return LoadedRecording(
        x, rate, name, channels, used, chosen, slice(0, None), len(x) / rate, overview, checksum
    )


def _preprocess(
    recording: LoadedRecording, stages: Preprocessing | None, allow_mono: bool = False
) -> LoadedRecording:
    """Refuse what no stage can work on, and run the stages."""
    x, name = recording.x, recording.name
    if x.shape[1] == 1 and not recording.is_sound:
        raise InputError(f"{name}: only one channel; separation needs at least two")
    if x.shape[1] == 1 and not allow_mono:
        raise MonoError(f"{name}: mono; separation needs at least two microphones")
    recording.require_length(len(x))
    if peak(x) > (1e15 if recording.is_sound else 1e30):
        what = "audio" if recording.is_sound else "measurements"
        raise InputError(f"{name}: samples as large as {peak(x):.0e} cannot be {what}")
    return (stages or Preprocessing()).run(replace(recording, fewest_channels=1 if allow_mono else 2))
