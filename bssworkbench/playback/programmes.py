"""What the player can be playing: a finished clip, or a stream that is still being computed."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from bssworkbench.playback.loudness import GainControl, finite
from bssworkbench.playback.rate_converter import RateConverter

_EDGE_SECONDS = 0.005


class Clip:
    """Read a little at a time, so starting costs the same at any length."""

    def __init__(self, signal: np.ndarray, sample_rate: int, gain: float, loop: bool) -> None:
        self._signal, self._rate, self._gain, self.loop = signal, sample_rate, gain, loop
        self.duration = len(signal) / sample_rate

    def cue(self, start: float, device_time: float, device_rate: int, earliest: float) -> None:
        """`start` seconds into the clip will sound at `device_time`; until then it shows `earliest`."""
        self._next = round(start * self._rate)
        self._offset, self._earliest = start - device_time, earliest
        self._step = self._rate / device_rate
        self._converter = RateConverter(self._rate, device_rate)

    def position(self, device_time: float) -> float:
        seconds = max(device_time + self._offset, self._earliest)
        return seconds % self.duration if self.loop else min(max(seconds, 0), self.duration)

    def render(self, about: int) -> np.ndarray:
        """About so many samples at the device's rate. Its ends are faded, so that a loop has no seam."""
        at = self._next + np.arange(int(about * self._step) + 1)
        self._next += len(at)
        length = len(self._signal)
        if self.loop:
            at %= length
        edges = np.clip(np.minimum(at, length - 1 - at) / (_EDGE_SECONDS * self._rate), 0, 1)
        samples = finite(self._signal[np.minimum(at, length - 1)]) * edges * self._gain
        return _converted(self._converter, samples)


@dataclass
class Stream:
    """Blocks as they are fed. Each key has its own gain control, which remembers its level."""

    sample_rate: int
    device_rate: int
    key: Hashable = None
    flowing: bool = False  # False before the first block, and after running dry
    ran_dry: bool = False
    skipped: bool = False  # the next block does not follow on from the last
    _controls: dict[Hashable, GainControl] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.switch(None)

    def switch(self, key: Hashable) -> None:
        self.key = key
        self._controls.setdefault(key, GainControl(self.sample_rate))
        self._converter = RateConverter(self.sample_rate, self.device_rate)

    def render(self, block: np.ndarray) -> np.ndarray:
        return _converted(self._converter, self._controls[self.key].apply(block))


def _converted(converter: RateConverter, samples: np.ndarray) -> np.ndarray:
    # The bound keeps float32 finite; the outlet's limiter does the rest.
    return converter.convert(np.clip(samples, -1e6, 1e6)[:, None])[:, 0]
