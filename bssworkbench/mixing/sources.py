"""What is mixed: bundled voices, the user's files and test signals; or pictures."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base.errors import InputError
from bssworkbench.base.limits import MAX_CHANNELS, MAX_SAMPLE_RATE, MAX_SECONDS, require_memory
from bssworkbench.base.settings import FilePath, Settings, setting
from bssworkbench.io.audio import resample
from bssworkbench.io.decoding import open_audio
from bssworkbench.io.pictures import picture_path
from bssworkbench.io.voices import voice_path
from bssworkbench.mixing.base import FileVersion, known_kind, version

TONES = ("sine", "square", "sawtooth")
NOISES = {"uniform": "uniform", "gaussian": "normal", "laplacian": "laplace"}  # with numpy's name for each

_STREAM = 1  # keeps noise sources independent of sensor noise that has the same seed
_SHORTEST_SECONDS = 0.05


_GAIN = setting(0.0, "Level relative to the other sources.", low=-60.0, high=40.0, unit="dB", label="Gain")
_START = setting(0.0, "Where in the recording to begin.", low=0.0, high=MAX_SECONDS, unit="s")


class _Sound(Settings):
    @property
    def picture(self) -> None:
        """The file of a source that is a picture."""


class VoiceSource(_Sound):
    kind: Literal["voice"] = "voice"
    name: str
    start: float = _START
    gain_db: float = _GAIN

    @field_validator("name")
    @classmethod
    def _bundled(cls, name: str) -> str:
        voice_path(name)
        return name

    @property
    def label(self) -> str:
        return self.name.replace("-", " ").capitalize()

    def samples(self, n_samples: int, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
        return _excerpt(version(voice_path(self.name)), 1, self.start, n_samples, sample_rate)


class FileSource(_Sound):
    kind: Literal["file"] = "file"
    path: FilePath
    channel: int = setting(1, "Which of the file's channels to use.", low=1, high=MAX_CHANNELS)
    start: float = _START
    gain_db: float = _GAIN

    @property
    def label(self) -> str:
        return self.path.stem if self.channel == 1 else f"{self.path.stem}, channel {self.channel}"

    def samples(self, n_samples: int, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
        return _excerpt(version(self.path), self.channel, self.start, n_samples, sample_rate)


class SignalSource(_Sound):
    kind: Literal["signal"] = "signal"
    name: Literal["sine", "square", "sawtooth", "uniform", "gaussian", "laplacian"]
    frequency: float = setting(
        440.0, "The pitch of a sine, square or sawtooth.", low=0.1, high=MAX_SAMPLE_RATE / 2, unit="Hz"
    )
    gain_db: float = _GAIN

    @property
    def label(self) -> str:
        name = self.name.capitalize()
        return f"{name} {self.frequency:g} Hz" if self.name in TONES else f"{name} noise"

    def samples(self, n_samples: int, sample_rate: int, generator: np.random.Generator) -> np.ndarray:
        if self.name in NOISES:
            return getattr(generator, NOISES[self.name])(size=n_samples)
        if self.frequency >= sample_rate / 2:
            raise InputError(
                f"frequency: {self.frequency:g} Hz must be below half the sample rate, {sample_rate / 2:g} Hz"
            )
        # Not band-limited: these are here for their exact amplitude distributions.
        cycle = np.arange(n_samples) * self.frequency / sample_rate % 1
        if self.name == "sine":
            return np.sin(2 * np.pi * cycle)
        return np.where(cycle < 0.5, 1.0, -1.0) if self.name == "square" else cycle


class PictureSource(Settings):
    kind: Literal["picture"] = "picture"
    name: str
    gain_db: float = _GAIN

    @field_validator("name")
    @classmethod
    def _bundled(cls, name: str) -> str:
        picture_path(name)
        return name

    @property
    def label(self) -> str:
        return self.name.capitalize()

    @property
    def picture(self) -> Path:
        return picture_path(self.name)


class PictureFileSource(Settings):
    kind: Literal["picture-file"] = "picture-file"
    path: FilePath
    gain_db: float = _GAIN

    @property
    def label(self) -> str:
        return self.path.stem

    @property
    def picture(self) -> Path:
        return self.path


Source = Annotated[
    VoiceSource | FileSource | SignalSource | PictureSource | PictureFileSource,
    Field(discriminator="kind"),
    known_kind("voice", "file", "signal", "picture", "picture-file"),
]


def load_sources(
    sources: Sequence[Source], n_samples: int, sample_rate: int, level: float, seed: int
) -> np.ndarray:
    """(samples, sources), each with zero mean and an RMS of `level` times its gain."""
    loaded = np.empty((n_samples, len(sources)))

    def load(index: int) -> None:
        source = sources[index]
        assert not isinstance(source, PictureSource | PictureFileSource)
        raw = source.samples(n_samples, sample_rate, np.random.default_rng([seed, _STREAM, index]))
        signal = raw.astype(float) - raw.mean(dtype=float)
        rms = math.sqrt(np.mean(np.square(signal)))
        if rms <= 1e-6 * abs(float(raw[0])):
            raise InputError(f"source {index + 1} ({source.label}) is silent in the stretch that is used")
        loaded[:, index] = signal * (level * 10 ** (source.gain_db / 20) / rms)

    parallel_map(load, range(len(sources)))
    require_distinct(loaded, sources, "change one, or its start or frequency")
    return loaded


def require_distinct(loaded: np.ndarray, sources: Sequence[Source], remedy: str) -> None:
    products = loaded.T @ loaded
    norms = np.sqrt(products.diagonal())
    for first, second in np.argwhere(np.triu(np.abs(products) > (1 - 1e-9) * np.outer(norms, norms), 1)):
        raise InputError(
            f"sources {first + 1} and {second + 1} are the same signal ({sources[first].label}), so they "
            f"cannot be told apart; {remedy}"
        )


@lru_cache(maxsize=16)
def _excerpt(file: FileVersion, channel: int, start: float, n_samples: int, sample_rate: int) -> np.ndarray:
    """From `start` on, going round to the beginning if the file ends."""
    head, rate = _read_until(file.path, channel, start + n_samples / sample_rate + 0.1)
    seconds = len(head) / rate
    if seconds < _SHORTEST_SECONDS:
        raise InputError(f"{file.path}: too short for a source ({len(head)} samples)")
    if start >= seconds:
        raise InputError(f"{file.path}: start is {start:g} s, but it is only {seconds:.2f} s long")
    signal = resample(head, rate, sample_rate)
    return np.resize(np.roll(signal, -round(start * sample_rate))[:n_samples], n_samples)


def _read_until(path: Path, channel: int, seconds: float) -> tuple[np.ndarray, int]:
    with open_audio(path) as file:
        if channel > file.n_channels:
            raise InputError(f"{path}: there is no channel {channel}; it has {file.n_channels}")
        wanted = seconds * file.sample_rate
        require_memory(12 * min(wanted, file.n_samples), f"reading {path}")
        pieces = [np.zeros(0, np.float32)]
        for block in file.blocks():
            pieces.append(block[:, channel - 1].copy())
            wanted -= len(block)
            if wanted <= 0:
                break
        return np.concatenate(pieces), file.sample_rate
