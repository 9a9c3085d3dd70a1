"""A demixer with what it needs to be used again, as an NPZ or MAT file of plain numbers."""

import math
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.base import limits
from bssworkbench.base.errors import InputError, MissingFileError, require_known_format, unknown
from bssworkbench.base.saving import replacing
from bssworkbench.experiment.run.state import RunState
from bssworkbench.export.demixer_kinds import KINDS, Content
from bssworkbench.io.audio import peak
from bssworkbench.io.decoding import check_sample_rate
from bssworkbench.preprocessing.channels import ChannelFindings, check_channels
from bssworkbench.preprocessing.recording import checked_array, load_array
from bssworkbench.preprocessing.stage import LoadedRecording

FORMAT = 1
_MAX_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class SavedDemixer:
    demixer: Demixer
    sample_rate: int
    channels: tuple[int, ...]  # the recording's channels that feed it, from 1
    n_channels: int  # how many the recording had

    @classmethod
    def of(cls, run: RunState) -> "SavedDemixer":
        loaded, n = run.scene.recording, run.scene.x.shape[1]
        used, n_channels = (loaded.used, len(loaded.channels)) if loaded else (tuple(range(1, n + 1)), n)
        return cls(run.demixer, run.scene.sample_rate, used, n_channels)

    def apply(self, x: Any, sample_rate: int, channels: tuple[int, ...] | None = None) -> np.ndarray:
        """Separate other (samples, channels) from the same microphones and positions."""
        x, rate = checked_array(x, sample_rate)
        loaded = load_array(x, rate, self.channels_for(x.shape[1], channels))
        return self.apply_to(loaded, chosen=channels is not None)

    def channels_for(self, n_channels: int, chosen: tuple[int, ...] | None) -> tuple[int, ...]:
        """Which channels of a recording with `n_channels` to feed it."""
        n = len(self.channels)
        if chosen is not None:
            if not (np.ndim(chosen) == 1 and np.asarray(chosen).dtype.kind in "iu"):
                raise InputError(f"channels: should be whole numbers such as (1, 2), not {chosen!r:.40}")
            if len(chosen) != n:
                raise InputError(f"channels: the demixer takes {n}, not {len(chosen)}")
            return tuple(chosen)
        if n_channels == self.n_channels:
            return self.channels
        if n_channels == n:
            return tuple(range(1, n + 1))
        raise InputError(
            f"the demixer takes {n} channels and the recording has {n_channels}"
            + ("; choose the channels to use" if n_channels > n else "")
        )

    def apply_to(self, loaded: LoadedRecording, chosen: bool) -> np.ndarray:
        """Only a channel that the user has `chosen` may be dead."""
        for number in () if chosen else loaded.used:
            if loaded.found(ChannelFindings).reports[number - 1].dead:
                raise InputError(
                    f"channel {number} is dead, and the demixer needs it; separate this recording afresh"
                )
        any_rate = isinstance(self.demixer, FirDemixer) and self.demixer.taps.shape[2] == 1
        if loaded.sample_rate != self.sample_rate and not any_rate:
            raise InputError(
                f"the demixer is for {self.sample_rate:,} Hz, not the recording's {loaded.sample_rate:,} Hz; "
                "resample the recording, or separate it afresh"
            )
        limits.require_memory(16 * len(loaded.x) * limits.MAX_SOURCES, "applying the demixer")
        with np.errstate(all="ignore"):
            sources = self.demixer.apply(loaded.x)
        if not math.isfinite(peak(sources)):
            raise InputError("the demixer is unstable: its outputs grow without bound")
        return sources

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """As MAT if the name ends in .mat, or else as NPZ."""
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} exists; choose another name, or overwrite it")
        with replacing(Path(path)) as scratch:
            self.write(scratch)

    def write(self, scratch: Path) -> None:
        demixer: Any = self.demixer
        content: dict[str, Any] = {
            "format": FORMAT,
            "kind": demixer.kind,
            "sample_rate": self.sample_rate,
            "channels": self.channels,
            "n_channels": self.n_channels,
            **{field.name: getattr(demixer, field.name) for field in fields(demixer)},
        }
        with scratch.open("wb") as file:
            if scratch.suffix.lower() == ".mat":
                from scipy.io import savemat

                # MATLAB rounds any arithmetic that involves an integer, so it gets doubles.
                whole = {key: np.array(v, float) for key, v in content.items() if isinstance(v, int | tuple)}
                savemat(file, content | whole)
            else:
                np.savez(file, **content)


def load_demixer(path: str | Path) -> SavedDemixer:
    """Read and check an NPZ or MAT file. Nothing in it is ever run."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the demixer in it, such as {path / 'demixer.npz'}")
    if not path.is_file():
        raise MissingFileError(path)
    try:
        return _parsed(Content(_read_arrays(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_arrays(path: Path) -> dict[str, Any]:
    def check_size(n_bytes: int) -> None:
        if n_bytes > _MAX_BYTES:
            raise InputError(f"holds {n_bytes / 2**30:.1f} GB; the limit for a demixer is 1 GB")

    try:
        check_size(path.stat().st_size)
        with path.open("rb") as file:
            if path.suffix.lower() == ".mat":
                from scipy.io import loadmat, whosmat

                plain = [
                    (name, shape) for name, shape, kind in whosmat(file) if kind not in ("cell", "struct")
                ]
                check_size(sum(8 * math.prod(shape) for _, shape in plain))
                return loadmat(file, variable_names=[name for name, _ in plain])
            check_size(sum(member.file_size for member in zipfile.ZipFile(file).infolist()))
            file.seek(0)
            return dict(np.load(file, allow_pickle=False))
    except InputError:
        raise
    except Exception as error:  # the readers raise a dozen unrelated types for a damaged file
        raise InputError(f"not a saved demixer, or damaged ({error})") from None


def _parsed(content: Content) -> SavedDemixer:
    require_known_format(content.integer("format", 1, 10**6), FORMAT)
    if (kind := content.text("kind")) not in KINDS:
        raise unknown("kind of demixer", kind, KINDS)
    sample_rate = content.integer("sample_rate", 1, 10**9)
    check_sample_rate(sample_rate, "sample_rate")
    n_channels = content.integer("n_channels", 2, limits.MAX_CHANNELS)
    channels = content.integers("channels", range(2, n_channels + 1), 1, n_channels)
    check_channels(channels, n_channels, "channels")
    return SavedDemixer(KINDS[kind](content, len(channels)), sample_rate, channels, n_channels)
