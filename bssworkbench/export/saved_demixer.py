"""A demixer with what it needs to be used again, as an NPZ or MAT file of plain numbers."""

import json
import math
import zipfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.dereverberating import DereverberatingDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.kinds import load_kind
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer
from bssworkbench.algorithms.demixers.tracking import TrackingDemixer
from bssworkbench.base import limits
from bssworkbench.base.errors import InputError, MissingFileError, require_known_format
from bssworkbench.base.saving import replacing
from bssworkbench.experiment.run.state import RunState
from bssworkbench.io.arrays import CheckedArrays, read_arrays, write_arrays
from bssworkbench.io.audio import energy, peak
from bssworkbench.io.data import checked_rate
from bssworkbench.io.decoding import check_sample_rate
from bssworkbench.preprocessing.channels import ChannelFindings, check_channels
from bssworkbench.preprocessing.pipeline import FORMAT_1, Preprocessing
from bssworkbench.preprocessing.recording import checked_array, load_array
from bssworkbench.preprocessing.stage import LoadedRecording

FORMAT = 2
_SIGNATURE_PARTS = 32


@dataclass(frozen=True, eq=False)
class SavedDemixer:
    """A demixer for recordings from the same microphones, with the talkers in the same places.

    Attributes
    ----------
    demixer : Demixer
        The filters themselves.
    sample_rate : float
        In hertz; whole, for sound.
    channels : tuple of int
        The recording's channels that feed it, from 1.
    n_channels : int
        How many channels the recording had.
    signature : ndarray or None
        For a demixer that changes with time, what identifies the recording whose changes it follows.
    preprocessing : Preprocessing
        The stages that prepare a recording for it.
    content : "data" or None
        "data" if it was learnt from data that is not sound.

    Examples
    --------
    >>> saved = SavedDemixer(FirDemixer.from_matrix([[1, -1], [0, 1]]), 8_000, (1, 3), 3)
    >>> saved.apply(np.random.default_rng(0).laplace(size=(8_000, 3)), 8_000).shape
    (8000, 2)
    """

    demixer: Demixer
    sample_rate: float
    channels: tuple[int, ...]
    n_channels: int
    signature: np.ndarray | None = None
    preprocessing: Preprocessing = field(default_factory=lambda: Preprocessing.parse(FORMAT_1))
    content: Literal["data"] | None = None

    @classmethod
    def of(cls, run: RunState) -> "SavedDemixer":
        loaded, n = run.scene.recording, run.scene.x.shape[1]
        used, n_channels = (loaded.used, len(loaded.channels)) if loaded else (tuple(range(1, n + 1)), n)
        signature = _signature(run.scene.x) if run.demixer.at_sample(0) is not run.demixer else None
        saved = cls(run.demixer, run.scene.exact_rate, used, n_channels, signature)
        saved = saved if run.scene.is_sound else replace(saved, content="data")
        return (
            replace(saved, preprocessing=run.settings.preprocessing.for_demixer(loaded)) if loaded else saved
        )

    def apply(self, x: Any, sample_rate: float, channels: tuple[int, ...] | None = None) -> np.ndarray:
        """Separate a recording.

        Parameters
        ----------
        x : array_like, shape (samples, channels)
            The recording. A demixer that changes with time follows the changes of the recording that it
            was learnt from; to any other it applies its last filters.
        sample_rate : float
            In hertz. It must be the demixer's own, unless that is a plain matrix.
        channels : tuple of int, optional
            The channels to use, from 1; by default, those that it was learnt from.

        Returns
        -------
        ndarray, shape (samples, sources)
        """
        x, rate = checked_array(x, sample_rate, not self.content)
        used = self.channels_for(x.shape[1], channels)
        loaded = load_array(x, rate, used, self.preprocessing, len(self.channels) == 1, not self.content)
        sources = self.for_recording(loaded).apply_to(loaded, chosen=channels is not None)
        return loaded.as_recorded(sources, self.demixer.microphones)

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

    def for_recording(self, loaded: LoadedRecording) -> "SavedDemixer":
        """Itself, unless it follows the changes of another recording: then its last filters."""
        if self.signature is None or np.linalg.norm(self.signature - _signature(loaded.x)) < 0.01:
            return self
        return replace(self, demixer=self.demixer.at_sample(int(self.signature[0])), signature=None)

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
        about = {"format": FORMAT} | {name: value for name, value in vars(self).items() if value is not None}
        del about["demixer"]
        about["preprocessing"] = self.preprocessing.model_dump_json()
        write_arrays(scratch, about | self.demixer.to_arrays())


def load_demixer(path: str | Path) -> SavedDemixer:
    """Read and check a saved demixer. Nothing in the file is ever run.

    Parameters
    ----------
    path : str or Path
        An NPZ or MAT file, of this or any earlier format.

    Returns
    -------
    SavedDemixer

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     SavedDemixer(FirDemixer.from_matrix(np.eye(2)), 8_000, (1, 3), 3).save(f"{folder}/room.npz")
    ...     load_demixer(f"{folder}/room.npz").channels
    (1, 3)
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the demixer in it, such as {path / 'demixer.npz'}")
    if not path.is_file():
        raise MissingFileError(path)
    if path.suffix.lower() != ".mat" and not zipfile.is_zipfile(path):
        raise InputError(f"{path}: not a saved demixer, or only part of one")
    try:
        return _parsed(CheckedArrays(read_arrays(path)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parsed(saved: CheckedArrays) -> SavedDemixer:
    if "format" not in saved:
        raise InputError("not a saved demixer: it has no 'format'")
    version = saved.integer("format", 1, 10**6)
    require_known_format(version, FORMAT)
    if is_data := "content" in saved and saved.text("content") == "data":
        sample_rate = checked_rate(saved.array("sample_rate", 1).item())
    else:
        sample_rate = saved.integer("sample_rate", 1, 10**9)
        check_sample_rate(sample_rate, "sample_rate")
    n_channels = saved.integer("n_channels", 1, limits.MAX_DATA_CHANNELS if is_data else limits.MAX_CHANNELS)
    channels = saved.integers("channels", range(1, n_channels + 1), 1, n_channels)
    check_channels(channels, n_channels, "channels")
    demixer = load_kind(saved, len(channels), PiecewiseDemixer, TrackingDemixer, DereverberatingDemixer)
    if is_data and not (isinstance(demixer, FirDemixer) and demixer.taps.shape[2] == 1):
        raise InputError("taps: a demixer for data should be a plain matrix")
    signature = saved.array("signature", 1 + _SIGNATURE_PARTS) if "signature" in saved else None
    if version == 1:
        return SavedDemixer(_from_format_1(demixer), sample_rate, channels, n_channels)
    try:
        stages = Preprocessing.parse(json.loads(saved.text("preprocessing", limits.MAX_TEXT_BYTES)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"preprocessing: {error}") from None
    return SavedDemixer(
        demixer, sample_rate, channels, n_channels, signature, stages, "data" if is_data else None
    )


def _from_format_1(demixer: Demixer) -> Demixer:
    """Format 1 does not say where the outputs are. All were at microphone 1, but for some square filters."""
    n, n_microphones = demixer.shape
    if demixer.kind in ("fir", "feedback") and n == n_microphones:
        filters = demixer.filters()
        total = filters.taps.sum(axis=0)  # images at microphone 1 add up to it
        total[0, filters.origin] -= 1
        if np.linalg.norm(total) > 0.1:
            return demixer
    return replace(demixer, microphones=(0,) * n)


def _signature(x: np.ndarray) -> np.ndarray:
    """What tells one recording from another, at any level: its length, and each part's share of its RMS."""
    levels = np.array([math.sqrt(energy(part)) for part in np.array_split(x, _SIGNATURE_PARTS)])
    return np.r_[len(x), levels / (np.linalg.norm(levels) or 1)]
