"""Capturing live sound."""

import numpy as np

from bssworkbench.playback.devices import Stream
from bssworkbench.playback.rate_converter import RateConverter

_BACKLOG_SECONDS = 20  # the least that can wait to be read


class Microphone:
    """Captures the device's first `channels` from construction, which raises AudioUnavailable, to `close`."""

    def __init__(self, device: str | None, channels: int, sample_rate: int) -> None:
        self.channels, self.sample_rate = channels, sample_rate
        self.overruns = 0  # times that sound was lost, because the device or `read` was served too late
        self._latest = np.zeros((1, channels), np.float32)
        self._stream = Stream("input", device, channels, _BACKLOG_SECONDS)
        self._converter = RateConverter(self._stream.sample_rate, sample_rate, channels)

    def read(self, seconds: float | None = None) -> np.ndarray:
        """What has arrived, or at most `seconds` of it, at once: float32 (n, channels). For one thread."""
        size = -1 if seconds is None else round(seconds * self._stream.sample_rate)
        captured = np.frombuffer(self._stream.ring.read(size), np.float32).reshape(-1, self.channels)
        self.overruns += self._stream.poll()
        pieces = np.array_split(np.nan_to_num(captured, posinf=0, neginf=0), len(captured) // 4096 + 1)
        block = np.concatenate([self._converter.convert(piece) for piece in pieces])  # in bounded memory
        self._latest = np.concatenate([self._latest, block])[-self.sample_rate // 10 :]
        return block

    @property
    def backlog(self) -> float:
        """The seconds of sound that wait to be read."""
        return self._stream.ring.read_available / self._stream.sample_rate

    @property
    def levels(self) -> np.ndarray:
        """Each channel's peak over the last 0.1 s that was read, where full scale is 1."""
        return np.abs(self._latest).max(axis=0)

    @property
    def failure(self) -> str | None:
        self.overruns += self._stream.poll()
        return "the sound input stopped; connect it again, or choose another" if self._stream.lost else None

    def close(self) -> None:
        self._stream.close()
