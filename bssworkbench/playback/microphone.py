"""Capturing live sound."""

import time
from collections import deque
from typing import Any

import numpy as np

from bssworkbench.playback.devices import AudioUnavailable, Device, close_stream, open_stream
from bssworkbench.playback.rate_converter import RateConverter

_BACKLOG_SECONDS = 30
_BLOCK_SECONDS = 0.02
_SECONDS_UNTIL_LOST = 3


class Microphone:
    """Captures the device's first `channels` from construction, which raises AudioUnavailable, to `close`."""

    def __init__(self, device: str | None, channels: int, sample_rate: int) -> None:
        self.channels, self.sample_rate = channels, sample_rate
        self.overruns = 0  # times that sound was lost, because the device or `read` was served too late
        self._blocks: deque[np.ndarray] = deque(maxlen=round(_BACKLOG_SECONDS / _BLOCK_SECONDS))
        self._latest: deque[np.ndarray] = deque([np.zeros((1, channels), np.float32)], maxlen=5)
        self._captured_at = time.monotonic()
        self._finished = self._closed = False
        self._stream = open_stream("input", device, self._options)
        self._converter = RateConverter(round(self._stream.samplerate), sample_rate, channels)

    def read(self) -> np.ndarray:
        """All that has arrived since the last call, at once: float32 (n, channels). For one thread only."""
        blocks = [np.nan_to_num(self._blocks.popleft(), posinf=0, neginf=0) for _ in range(len(self._blocks))]
        return np.concatenate(
            [np.zeros((0, self.channels), np.float32), *map(self._converter.convert, blocks)]
        )

    @property
    def levels(self) -> np.ndarray:
        """Each channel's peak over the last tenth of a second, where full scale is 1."""
        return np.abs(np.concatenate(self._latest.copy())).max(axis=0)

    @property
    def failure(self) -> str | None:
        lost = self._finished or time.monotonic() - self._captured_at > _SECONDS_UNTIL_LOST
        return (
            "the sound input stopped; connect it again, or choose another"
            if lost and not self._closed
            else None
        )

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            close_stream(self._stream)

    def _options(self, device: Device) -> dict[str, Any]:
        if not 1 <= self.channels <= device.channels:
            raise AudioUnavailable(
                f"the sound input '{device.name}' has {device.channels} channel(s), "
                f"not {self.channels}; choose another, or fewer channels"
            )
        return {
            "channels": self.channels,
            "blocksize": round(_BLOCK_SECONDS * device.sample_rate),
            "latency": 0.15,  # how long the callback may wait for the GIL
            "callback": self._capture,
            "finished_callback": self._finish,
        }

    def _capture(self, samples: np.ndarray, n_samples: int, times: Any, status: Any) -> None:
        self.overruns += bool(status.input_overflow or len(self._blocks) == self._blocks.maxlen)
        block = samples.copy()
        self._blocks.append(block)
        self._latest.append(block)
        self._captured_at = time.monotonic()

    def _finish(self) -> None:
        self._finished = True
