"""An audio file as a checked header and a stream of blocks: by libsndfile, or else by FFmpeg."""

import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bssworkbench.base import limits
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.base.errors import InputError, MissingFileError, TruncatedFileError

BLOCK = 32_768

# libsndfile opens a file that was cut short, and says so only in its log.
_WRONG_SIZE = re.compile(r"^ *(?:data|SSND|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_FRAMES = 2**62
# By the number of channels. Vorbis puts the centre second and the subwoofer last; WAV, third and fourth.
_VORBIS_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}


@dataclass(frozen=True)
class AudioFile:
    """An open file, whose header is within the limits."""

    path: Path
    sample_rate: int
    n_channels: int
    n_samples: int  # by the header, which for a compressed file may be an estimate
    lossy: bool
    _decode: Callable[[int], Generator[np.ndarray, None, None]]  # blocks, from a sample on
    notes: list[str] = field(default_factory=list)  # on tracks joined or left out; complete after reading

    def __post_init__(self) -> None:
        if not 1 <= self.n_channels <= limits.MAX_CHANNELS:
            raise InputError(f"{self.path}: {self.n_channels} channels; the limit is {limits.MAX_CHANNELS}")
        check_sample_rate(self.sample_rate, str(self.path))
        check_duration(self.n_samples, self.sample_rate, str(self.path))

    def blocks(self, start: int = 0, stop: int | None = None) -> Iterator[np.ndarray]:
        """Finite float32 (samples, channels) blocks of those samples. The file can be read only once."""
        position = start
        for block in self._decode(start):
            check_cancelled()
            block = block if stop is None else block[: stop - position]
            check_finite(block, str(self.path), position / self.sample_rate, self.sample_rate)
            position += len(block)
            check_duration(position, self.sample_rate, str(self.path))
            yield block
            if position == stop:
                break
        if position == 0:
            raise InputError(f"{self.path}: the file is empty: it holds no samples")


def check_sample_rate(sample_rate: float, name: str) -> None:
    if not limits.MIN_SAMPLE_RATE <= sample_rate <= limits.MAX_SAMPLE_RATE:
        raise InputError(
            f"{name}: a sample rate of {sample_rate:,} Hz is outside the limits, "
            f"{limits.MIN_SAMPLE_RATE:,} to {limits.MAX_SAMPLE_RATE:,} Hz"
        )


def check_duration(n_samples: int, sample_rate: int, name: str) -> None:
    if n_samples > limits.MAX_RECORDING_SECONDS * sample_rate:
        raise InputError(
            f"{name}: {n_samples / sample_rate / 60:,.0f} minutes long; "
            f"the limit is {limits.MAX_RECORDING_SECONDS // 60} minutes"
        )


def check_finite(block: np.ndarray, name: str, start: float, sample_rate: float) -> None:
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
    """The path in a form for soundfile, which cannot encode a name that is not valid UTF-8."""
    return str(path) if os.name == "nt" else os.fsencode(path)


def _check_file(path: Path) -> None:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, ' if path.is_dir() else ''}not an audio file")
    path.open("rb").close()  # so that a file that may not be read is reported as such
    if size == 0:
        raise InputError(f"{path}: the file is empty")
    if size > limits.MAX_AUDIO_FILE_BYTES:
        limit = limits.MAX_AUDIO_FILE_BYTES // 2**30
        raise InputError(f"{path}: {size / 2**30:.1f} GB; the limit for an audio file is {limit} GB")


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
        raise TruncatedFileError(path)
    if file.format == "OGG":
        from bssworkbench.io.containers import count_tracks

        if count_tracks(path) > 1:  # libsndfile reads only the first
            return None
    order = _channel_order(path, file)

    def decode(start: int) -> Generator[np.ndarray, None, None]:
        try:
            # A lossy decoder needs a second to settle. A few, such as GSM's, cannot seek at all.
            target = min(start, file.frames) - lossy * file.samplerate
            n_read = file.seek(target) if target > 0 and file.seekable() else 0
            while len(block := file.read(BLOCK, "float32", always_2d=True)):
                n_read += len(block)
                if n_read > start:
                    yield block[start - n_read :, order]
        except soundfile.SoundFileError:
            raise TruncatedFileError(path) from None
        if n_read < 0.99 * file.frames:
            raise TruncatedFileError(path)

    lossy = not file.subtype.startswith(("PCM", "FLOAT", "DOUBLE", "ALAC"))
    return AudioFile(path, file.samplerate, file.channels, file.frames, lossy, decode)


def _was_cut_short(log: str) -> bool:
    """Whether libsndfile's log shows that the file ends before its header says."""
    if "lacks an end-of-stream bit" in log and "Junk after the last page" in log:
        return True
    for promised, present in (map(int, sizes) for sizes in _WRONG_SIZE.findall(log)):
        # A recorder that writes to a pipe cannot know the size, and puts about 2 or 4 GB.
        unknown = min(abs(promised - 2**31), abs(promised - 2**32)) <= 2**24
        if promised > present + 1 and not unknown:
            return True
    return False


def _channel_order(path: Path, file: Any) -> list[int] | slice:
    """Where each channel is in libsndfile's output, in the order that WAV and FFmpeg use."""
    if file.format != "OGG" or file.channels not in _VORBIS_ORDER:
        return slice(None)
    with path.open("rb") as raw:
        _, is_opus, header = raw.read(512).partition(b"OpusHead")
    # Opus has Vorbis's order only in channel mapping family 1 (RFC 7845, section 5.1.1).
    return slice(None) if is_opus and header[10:11] != b"\x01" else _VORBIS_ORDER[file.channels]


def _by_ffmpeg(path: Path, closing: ExitStack) -> AudioFile:
    from bssworkbench.io.containers import Container

    file = Container(path)

    def decode(start: int) -> Generator[np.ndarray, None, None]:
        blocks = file.blocks(BLOCK, start)
        closing.callback(blocks.close)
        return blocks

    return AudioFile(path, file.sample_rate, file.n_channels, file.n_samples, file.lossy, decode, file.notes)
