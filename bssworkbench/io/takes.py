"""Takes: recordings that are written as they are made, so that a crash or a kill loses none of them.

While it grows, a take is STEM.unfinished-PROCESS-TOKEN.wav, and a valid WAV file after every block.
"""

import os
import secrets
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.limits import MAX_SECONDS

LIVE_STEM = "live"  # begins the name of a recorded live run
_HEADER_BYTES = 44
_PART_BYTES = 2**30  # a WAV file holds 4 GB at most, and a recording is opened whole


class TakeWriter:
    """Appends to an unfinished take, as 32-bit PCM. The file is made by the first block."""

    def __init__(self, folder: Path, stem: str, sample_rate: int) -> None:
        self.path = folder / f"{stem}.unfinished-{os.getpid()}-{secrets.token_hex(4)}.wav"
        self._sample_rate = sample_rate
        self._wave: wave.Wave_write | None = None
        self._closed = False

    def write(self, block: np.ndarray) -> None:
        """(samples, channels), with full scale at 1. After an error it takes no more, so it has no hole."""
        if self._closed or len(block) == 0:
            return
        try:
            if self._wave is None:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self.path.open("xb")
                self._wave = wave.Wave_write(self._file)  # unlike libsndfile, it keeps the header up to date
                self._wave.setparams((block.shape[1], 4, self._sample_rate, 0, "NONE", ""))
            samples = np.clip(block, -1, 1, dtype=float) * (2**31 - 1)
            self._wave.writeframes(samples.astype(np.int32).tobytes())
            self._file.flush()
        except OSError as error:
            self.close()
            raise WorkbenchError(f"cannot write to {self.path.parent}: {error.strerror or error}") from error

    def close(self) -> None:
        """Leave the take unfinished."""
        if self._wave and not self._closed:
            with suppress(OSError), self._file:  # `write` has reported it
                self._wave.close()
        self._closed = True

    def finish(self) -> Path | None:
        """The finished take, or None if nothing was written."""
        self.close()
        return finish_take(self.path) if _keep_unless_empty(self.path) else None


class LongTake:
    """A take of any length, in parts that can each be opened. A thread writes it, so `write` never waits."""

    def __init__(self, folder: Path, stem: str, sample_rate: int) -> None:
        self.failure = ""  # why it takes no more
        self._folder, self._stem, self._sample_rate = folder, stem, sample_rate
        self._part = TakeWriter(folder, stem, sample_rate)
        self._finished: list[Path] = []
        self._n_samples = 0
        self._writer = ThreadPoolExecutor(1, "bssworkbench-take")

    @property
    def seconds(self) -> float:
        """That are on disk."""
        return self._n_samples / self._sample_rate

    def write(self, block: np.ndarray) -> None:
        """(samples, channels), which must not be changed afterwards."""
        if len(block):
            self._writer.submit(self._append, block)

    def _append(self, block: np.ndarray) -> None:
        longest = min(_PART_BYTES // (4 * block.shape[1]), MAX_SECONDS * self._sample_rate)
        try:
            while len(block) and not self.failure:
                piece, block = np.split(block, [longest - self._n_samples % longest])
                self._part.write(piece)
                self._n_samples += len(piece)
                if self._n_samples % longest == 0:
                    self._finish_part()
        except WorkbenchError as error:
            self.failure = str(error)

    def _finish_part(self) -> None:
        self._finished += filter(None, [self._part.finish()])
        self._part = TakeWriter(self._folder, self._stem, self._sample_rate)

    def close(self) -> None:
        """Leave the last part unfinished."""
        self._writer.shutdown()
        self._part.close()

    def finish(self) -> list[Path]:
        """The parts, in order; none if nothing was written."""
        self.close()
        self._finish_part()
        return self._finished


def finish_take(unfinished: Path) -> Path:
    """Rename it to the first free STEM-NUMBER.wav."""
    stem = unfinished.name.partition(".")[0]
    names = (unfinished.with_name(f"{stem}-{number}.wav") for number in count(1))
    try:
        return unfinished.rename(next(path for path in names if not path.exists()))
    except OSError as error:
        raise WorkbenchError(f"cannot rename {unfinished}: {error.strerror or error}") from error


def abandoned_takes(folder: Path) -> list[Path]:
    """Unfinished takes whose processes have ended, newest first. Empty ones are removed."""
    found = {}
    for path in folder.glob("*.unfinished-*.wav"):
        with suppress(OSError, ValueError, OverflowError):  # it has just gone, or it is not ours
            written_at = path.stat().st_mtime
            if not _was_running(int(path.stem.split("-")[-2]), written_at) and _keep_unless_empty(path):
                found[path] = written_at
    return sorted(found, key=found.__getitem__, reverse=True)


def _was_running(process: int, when: float) -> bool:
    """Whether the process that has this number now had it then. Numbers are used again."""
    try:
        return psutil.Process(process).create_time() <= when
    except psutil.Error:
        return False


def _keep_unless_empty(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size > _HEADER_BYTES:
            return True
        path.unlink()
    return False
