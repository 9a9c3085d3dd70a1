"""An audio file as a checked header and a stream of blocks: by libsndfile, or else by FFmpeg."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from bssworkbench.base import limits
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, MissingFileError

BLOCK = 32_768

# Only containers that hold their own audio: FFmpeg would follow a playlist to other files or the network.
_CONTAINERS = "mov,mp3,aac,matroska,flac,ogg,wav"
# libsndfile opens a file that was cut short, and says so only in its log.
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_FRAMES = 2**62


@dataclass(frozen=True)
class AudioFile:
    path: Path
    sample_rate: int
    n_channels: int
    n_samples: int  # by the header, which for a compressed file may be an estimate
    lossy: bool
    _decoded: Iterable[np.ndarray]

    def __post_init__(self) -> None:
        if not 1 <= self.n_channels <= limits.MAX_CHANNELS:
            raise InputError(f"{self.path}: {self.n_channels} channels; the limit is {limits.MAX_CHANNELS}")
        check_sample_rate(self.sample_rate, str(self.path))
        check_duration(self.n_samples, self.sample_rate, str(self.path))

    def blocks(self) -> Iterator[np.ndarray]:
        """Finite float32 (n, channels) blocks, once through."""
        position = 0
        for block in self._decoded:
            check_cancelled()
            check_finite(block, str(self.path), position / self.sample_rate, self.sample_rate)
            position += len(block)
            check_duration(position, self.sample_rate, str(self.path))
            yield block
        if position == 0:
            raise InputError(f"{self.path}: the file is empty: it holds no samples")


def check_sample_rate(sample_rate: float, name: str) -> None:
    if not limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE:
        raise InputError(
            f"{name}: a sample rate of {sample_rate:,} Hz is outside the limits, "
            f"{limits.MIN_SAMPLE_RATE:,} to {limits.MAX_SAMPLE_RATE:,} Hz"
        )


def check_duration(n_samples: int, sample_rate: int, name: str) -> None:
    if n_samples > limits.MAX_SECONDS * sample_rate:
        raise InputError(
            f"{name}: {n_samples / sample_rate / 60:,.0f} minutes long; "
            f"the limit is {limits.MAX_SECONDS // 60} minutes"
        )


def check_finite(block: np.ndarray, name: str, start: float, sample_rate: int) -> None:
    finite = np.isfinite(block)
    if not finite.all():
        sample, channel = np.argwhere(~finite)[0]
        raise InputError(
            f"{name}: channel {channel + 1} has NaN or infinite samples, "
            f"the first at {start + sample / sample_rate:.3f} s"
        )


@contextmanager
def open_audio(path: Path) -> Iterator[AudioFile]:
    """Read and check the header. The format is told from the content, whatever the file's name."""
    with ExitStack() as closing:
        try:
            _check_file(path)
            audio = _by_libsndfile(path, closing) or _by_ffmpeg(path, closing)
        except FileNotFoundError:
            raise MissingFileError(path) from None
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
        yield audio


def native_name(path: Path) -> str | bytes:
    """For soundfile, which cannot encode a name that is not valid UTF-8."""
    return str(path) if os.name == "nt" else os.fsencode(path)


def _check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, ' if path.is_dir() else ''}not an audio file")
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if size > limits.MAX_AUDIO_FILE_BYTES:
        limit = limits.MAX_AUDIO_FILE_BYTES // 2**30
        raise InputError(f"{path}: {size / 2**30:.1f} GB; the limit for an audio file is {limit} GB")


def _truncated(path: Path) -> InputError:
    return InputError(
        f"{path}: the file is truncated or damaged; copy it again, or repair it in an audio editor"
    )


def _by_libsndfile(path: Path, closing: ExitStack) -> AudioFile | None:
    """None for what is left to FFmpeg. That includes MP3, where libsndfile stops at a guessed length."""
    import soundfile

    if path.suffix.lower() == ".mp3":
        return None
    try:
        file = closing.enter_context(soundfile.SoundFile(native_name(path)))
    except (soundfile.SoundFileError, TypeError):  # the TypeError is for a name that ends in .raw
        return None
    if file.format == "MP3" or file.frames > _UNKNOWN_FRAMES:
        return None
    if _was_cut_short(file.extra_info):
        raise _truncated(path)

    def decode() -> Iterator[np.ndarray]:
        n_read = 0
        try:
            while len(block := file.read(BLOCK, "float32", always_2d=True)):
                n_read += len(block)
                yield block
        except soundfile.SoundFileError:
            raise _truncated(path) from None
        if n_read < 0.99 * file.frames:
            raise _truncated(path)

    lossy = not file.subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ALAC"))
    return AudioFile(path, file.samplerate, file.channels, file.frames, lossy, decode())


def _was_cut_short(log: str) -> bool:
    if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        return True
    for promised, present in (map(int, sizes) for sizes in _WRONG_SIZE.findall(log)):
        # A recorder that writes to a pipe cannot know the size, and puts about 2 or 4 GB.
        unknown = min(abs(promised - 2**31), abs(promised - 2**32)) <= 2**24
        if promised > present + 1 and not unknown:
            return True
    return False


def _by_ffmpeg(path: Path, closing: ExitStack) -> AudioFile:
    import av

    raw = closing.enter_context(path.open("rb"))
    try:
        container = closing.enter_context(av.open(raw, "r", options={"format_whitelist": _CONTAINERS}))
        stream = container.streams.audio[0]
        frames = container.decode(stream)
        first = next(frames)
    except (av.FFmpegError, OSError, IndexError, StopIteration):
        raise InputError(
            f"{path}: not audio, or truncated; WAV, FLAC, AIFF, Ogg, Opus, MP3 and M4A/MP4 can be read"
        ) from None
    rate, n_channels = first.sample_rate, first.layout.nb_channels
    seconds = float((stream.duration or 0) * (stream.time_base or 0)) or (container.duration or 0) / 1e6
    # An MP3 states its length only in the tag that also gives its start; without one, FFmpeg guesses.
    stated = "mp4" in container.format.name or (container.format.name == "mp3" and bool(stream.start_time))

    def decode() -> Iterator[np.ndarray]:
        # Packed, since PyAV miscounts the planes of eight channels or more.
        converter = av.AudioResampler("flt", frame_size=BLOCK)
        n_read = 0
        try:
            for frame in chain([first], frames, [None]):
                for converted in converter.resample(frame):
                    n_read += converted.samples
                    yield converted.to_ndarray().reshape(-1, n_channels)
        except (av.FFmpegError, ValueError):
            raise _truncated(path) from None
        if stated and n_read / rate < 0.99 * seconds - 0.2:
            raise _truncated(path)

    return AudioFile(path, rate, n_channels, round(seconds * rate), not stream.cctx.codec.lossless, decode())
