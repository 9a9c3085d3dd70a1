"""The last stage before the loudspeaker: a queue that joins sounds without clicks and limits their level."""

from itertools import pairwise

import numpy as np

PEAK_CEILING = 0.9
RMS_CEILING = 0.35
_RELEASE = 0.05  # of the way back to a gain of 1, per hop


class Outlet:
    """Mono samples at the device's rate. The last 10 ms stay queued, so that they can still be faded out."""

    def __init__(self, sample_rate: int) -> None:
        self.hop = sample_rate // 200
        self.fade = 2 * self.hop
        self.taken = 0
        self.queued = 0
        self._buffer = np.zeros(0)  # past `queued` lies the fading tail of the sound before
        self._rise = np.sin(np.linspace(0, np.pi / 2, self.fade)) ** 2
        self._risen = 0
        self._gain = 1.0

    @property
    def ready(self) -> int:
        return max(self.queued - self.fade, 0) // self.hop * self.hop

    def append(self, samples: np.ndarray) -> None:
        added = np.zeros(max(self.queued + len(samples), len(self._buffer)))
        new = added[self.queued : self.queued + len(samples)]
        new[:] = np.nan_to_num(samples, posinf=0, neginf=0)
        rise = self._rise[self._risen :][: len(new)]
        new[: len(rise)] *= rise
        added[: len(self._buffer)] += self._buffer
        self._buffer = added
        self._risen += len(rise)
        self.queued += len(new)

    def cross_fade(self) -> None:
        """Fade out the end of the queue, and let what is appended next fade in over it."""
        if self._risen:
            self._buffer = self._buffer[: self.queued]
            n = min(self.fade, self.queued)
            self.queued -= n
            self._buffer[self.queued :] *= np.cos(np.linspace(0, np.pi / 2, n)) ** 2
            self._risen = 0

    def take(self, at_most: int) -> np.ndarray:
        """Whole hops, through a limiter that looks one hop ahead and so never has to clip."""
        n = min(self.ready, max(at_most, 0) // self.hop * self.hop)
        if n == 0:
            return np.zeros(0, np.float32)
        hops = self._buffer[: n + self.hop].reshape(-1, self.hop)
        rms = np.sqrt((hops**2).mean(axis=1))
        excess = np.maximum(np.abs(hops).max(axis=1) / PEAK_CEILING, rms / RMS_CEILING).tolist()
        gains = [min(self._gain, 1 / max(excess[0], 1))]
        for this, following in pairwise(excess):
            gains.append(min(gains[-1] + _RELEASE * (1 - gains[-1]), 1 / max(this, following, 1)))
        samples = self._buffer[:n] * np.interp(np.arange(n) / self.hop, np.arange(len(gains)), gains)
        self._buffer, self._gain = self._buffer[n:], gains[-1]
        self.queued -= n
        self.taken += n
        return samples.astype(np.float32)
