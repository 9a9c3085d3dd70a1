"""Mixing by impulse responses that were measured in a real room."""

from functools import lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_CHANNELS, MAX_SOURCES, MAX_TAPS
from bssworkbench.base.settings import FilePath
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.io.arrays import read_arrays
from bssworkbench.io.audio import read_audio, resample
from bssworkbench.io.decoding import check_sample_rate
from bssworkbench.mixing.base import FileVersion, MixingSettings, require_separable, version
from bssworkbench.mixing.system import MixingSystem


class MeasuredMixing(MixingSettings):
    """An audio file holds one position, with a channel for each microphone. An NPZ file holds several,
    as `h[microphone, source, tap]` and `fs`. Positions are numbered on through the files, from 1.
    """

    kind: Literal["measured"] = "measured"
    files: tuple[FilePath, ...] = Field(min_length=1, max_length=256)
    microphones: tuple[PositiveInt, ...] = Field((), max_length=MAX_CHANNELS)  # none: one for each source
    sources: tuple[PositiveInt, ...] = Field((), max_length=MAX_SOURCES)  # none: spread over the positions

    @field_validator("microphones", "sources")
    @classmethod
    def _distinct(cls, numbers: tuple[int, ...]) -> tuple[int, ...]:
        if len(numbers) == 1:
            raise InputError("choose at least 2")
        for number in numbers:
            if numbers.count(number) > 1:
                raise InputError(f"{number} is listed twice")
        return numbers

    @property
    def n_sources(self) -> int | None:
        return len(self.sources) or None

    def resized(self, n_sources: int) -> Self:
        if not self.sources:
            return self
        unused = (number for number in count(1) if number not in self.sources)
        return self.changed(sources=(*self.sources, *islice(unused, n_sources))[:n_sources])

    def _system(self, n_sources: int, sample_rate: int, seed: int) -> MixingSystem:
        files = tuple(map(version, self.files))
        return MixingSystem(_chosen(files, self.microphones, self.sources, n_sources, sample_rate))


@lru_cache(maxsize=4)
def _chosen(
    files: tuple[FileVersion, ...],
    microphones: tuple[int, ...],
    sources: tuple[int, ...],
    n_sources: int,
    sample_rate: int,
) -> FirMatrix:
    """The chosen responses, scaled together so that their mean energy is 1."""
    positions = []
    for file in files:
        h, rate = _read(file)
        positions += [(file.path, rate, h[:, index]) for index in range(h.shape[1])]
    name = str(files[0].path) + (" and the other files" if len(files) > 1 else "")
    # By default, the middles of n equal ranges. Neighbours, or the two ends, are harder to separate.
    sources = sources or tuple(int((k + 0.5) * len(positions) / n_sources) + 1 for k in range(n_sources))
    if (needed := max(*sources, n_sources)) > len(positions):
        raise InputError(f"{name}: source position {needed} is needed, but the last is {len(positions)}")
    microphones = microphones or tuple(range(1, max(2, min(n_sources, len(positions[0][2]))) + 1))
    columns = [_column(*positions[source - 1], microphones, sample_rate) for source in sources]
    taps = np.zeros((len(microphones), n_sources, max(column.shape[1] for column in columns)))
    for index, column in enumerate(columns):
        taps[:, index, : column.shape[1]] = column
    taps /= np.sqrt(np.square(taps).sum(axis=2).mean()) or 1.0
    try:
        require_separable(FirMatrix(taps).response(62))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return FirMatrix(taps)


def _column(
    path: Path, rate: int, h: np.ndarray, microphones: tuple[int, ...], sample_rate: int
) -> np.ndarray:
    """(microphones, taps) for one position, with the same frequency response at `sample_rate`."""
    if max(microphones) > len(h):
        raise InputError(f"{path}: microphone {max(microphones)} is needed, but it has only {len(h)}")
    if (length := h.shape[1] * sample_rate // rate) > MAX_TAPS:
        raise InputError(f"{path}: the responses have {length:,} taps, and the limit is {MAX_TAPS:,}")
    picked = h[np.array(microphones) - 1].astype(float)
    if not np.isfinite(picked).all():
        raise InputError(f"{path}: the responses have NaN or infinite taps")
    if rate == sample_rate:
        return picked
    # The resampler's own filter rings on both sides of a tap, so give it room.
    margin = 96 * max(rate, sample_rate) // sample_rate
    return resample(np.pad(picked.T, ((margin, margin), (0, 0))), rate, sample_rate).T * rate / sample_rate


@lru_cache(maxsize=MAX_SOURCES)
def _read(file: FileVersion) -> tuple[np.ndarray, int]:
    """h[microphone, source, tap] and its sample rate."""
    if file.path.suffix.lower() == ".npz":
        return _read_npz(file.path)
    x, rate = read_audio(file.path)
    return x.T[:, None], rate


def _read_npz(path: Path) -> tuple[np.ndarray, int]:
    layout = "an NPZ file of impulse responses holds real arrays h[microphone, source, tap] and fs"
    try:
        arrays = read_arrays(path)
        h, fs = arrays["h"], arrays["fs"]
    except InputError as error:
        raise InputError(f"{path}: {error}; {layout}") from None
    except KeyError as error:
        raise InputError(f"{path}: cannot be read, as it has no {error}; {layout}") from None
    if h.ndim != 3 or h.size == 0 or fs.size != 1 or not {h.dtype.kind, fs.dtype.kind} <= set("fiu"):
        raise InputError(f"{path}: h is {h.dtype} {h.shape} and fs is {fs.dtype} {fs.shape}; {layout}")
    check_sample_rate(fs.item(), str(path))
    return h, round(fs.item())
