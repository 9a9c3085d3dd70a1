"""Reading, resampling and writing whole signals."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled
from bssworkbench.io.decoding import BLOCK, AudioFile, native_name, open_audio

# For file dialogs. Reading goes by the content, not the name.
AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".aif", ".aiff", ".aifc", ".caf", ".au"),
    *(".ogg", ".oga", ".opus", ".mp3", ".m4a", ".mp4", ".mov", ".aac", ".webm", ".mkv", ".mka"),
)


def read_audio(path: Path) -> tuple[np.ndarray, int]:
    """A file's float32 (samples, channels), with full scale at 1, and its sample rate."""
    with open_audio(Path(path)) as file:
        return read_side_by_side([file], file.sample_rate)[0], file.sample_rate


def read_side_by_side(
    files: list[AudioFile], sample_rate: int, start: int = 0, stop: int | None = None
) -> tuple[np.ndarray, list[int]]:
    """All the files' channels in one array, padded with zeros to the longest, and each file's length.

    `start` and `stop` select the same samples of each file.
    """
    n_channels = sum(file.n_channels for file in files)
    expected = max(file.n_samples * sample_rate // file.sample_rate for file in files) + 1
    x = storage.zeros((max(min(expected, stop or expected) - start, 0), n_channels))
    lengths, column = [], 0
    for file in files:
        end = 0
        for block in resampled_blocks(
            file.blocks(start, stop), file.n_channels, file.sample_rate, sample_rate
        ):
            first, end = end, end + len(block)
            if end > len(x):  # the header held an estimate
                x, filled = storage.zeros((end + end // 2, n_channels)), x
                x[: len(filled)] = filled
            x[first:end, column : column + file.n_channels] = block
        lengths.append(end)
        column += file.n_channels
    return x[: max(lengths)], lengths


def in_blocks(x: np.ndarray) -> Iterator[np.ndarray]:
    """Consecutive views of `x`, of BLOCK samples each, checking for cancellation between them."""
    for start in range(0, len(x), BLOCK):
        check_cancelled()
        storage.release_if_grown()
        yield x[start : start + BLOCK]


def resample(x: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    """(samples,) or (samples, channels) at another rate, aligned with `x`; float64 stays float64."""
    if rate == new_rate or len(x) == 0:
        return x
    dtype = np.float64 if x.dtype == np.float64 else np.float32
    shape = (len(x) * new_rate // rate + 1, *x.shape[1:])
    y, end = storage.zeros(shape, dtype), 0
    for block in resampled_blocks(in_blocks(x), x[0].size, rate, new_rate, dtype):
        start, end = end, end + len(block)
        y[start:end] = block.reshape(-1, *x.shape[1:])
    return y[:end]


def resampled_blocks(
    blocks: Iterable[np.ndarray], n_channels: int, rate: int, new_rate: int, dtype: type = np.float32
) -> Iterator[np.ndarray]:
    if rate == new_rate:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(rate, new_rate, n_channels, dtype)
    for block in blocks:
        yield stream.resample_chunk(np.ascontiguousarray(block, dtype))
    yield stream.resample_chunk(np.empty((0, n_channels), dtype), last=True)


def peak(x: np.ndarray) -> float:
    """The largest magnitude, found without a copy; NaN if `x` holds one."""
    blocks = (x[rows] for rows in storage.row_blocks(x))
    return float(np.max([np.maximum(b.max(initial=0), -b.min(initial=0)) for b in blocks], initial=0))


def energy(x: np.ndarray) -> float:
    """The sum of squares of (samples, channels), in double precision and without a copy."""
    return sum(float(np.einsum("ti,ti->", x[rows], x[rows], dtype=float)) for rows in storage.row_blocks(x))


def write_wav(scratch: Path, x: np.ndarray, rate: int, gain: float = 1.0) -> None:
    """Write 32-bit float WAV straight to a scratch path. Any failure is an OSError."""
    import soundfile

    if not gain * peak(x) <= float(np.finfo(np.float32).max):
        raise OSError("the signal has NaN or infinite samples")
    container = "WAV" if 4 * x.size < 2**32 - 4096 else "RF64"
    n_channels = 1 if x.ndim == 1 else x.shape[1]
    try:
        with soundfile.SoundFile(
            native_name(scratch), "w", rate, n_channels, "FLOAT", format=container
        ) as file:
            for block in in_blocks(x):
                file.write(block * gain)
    except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
        raise OSError("the disk is full or failed") from error
