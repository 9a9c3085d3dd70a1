"""Gain control, cross-fades and a limiter: every signal is heard at one safe level, without clicks."""

from collections import deque
from itertools import pairwise

import numpy as np

from bssworkbench.base import storage
from bssworkbench.base.cancel import check_cancelled

TARGET_RMS = 0.22  # of a signal's loudest windows, which puts speech near -22 dB of full scale
PEAK_CEILING = 0.9
RMS_CEILING = 0.35  # over 5 ms
_GUESS = 0.1  # at the level, until the first speech
_WINDOW_SECONDS = 0.05  # over which a level (an RMS) is measured


def finite(samples: np.ndarray) -> np.ndarray:
    """As float64, with 0 in place of NaN and of the huge values of a diverged signal."""
    samples = np.asarray(samples, float)
    return np.where(np.abs(samples) < 1e30, samples, 0)


def clip_gain(signal: np.ndarray, sample_rate: int) -> float:
    """The gain for a whole clip, measured on at most 300 windows, so a long one costs no more."""
    size = min(round(_WINDOW_SECONDS * sample_rate), len(signal))
    n_windows = min(len(signal) // size, 300)
    windows = storage.gather(
        signal, len(signal) // n_windows * np.arange(n_windows)[:, None] + np.arange(size)
    )
    levels = finite(windows).std(axis=1)
    if not levels.any():
        return 1.0
    return TARGET_RMS / float(np.quantile(levels[levels > 0.03 * levels.max()], 0.97))


class GainControl:
    """Automatic gain control. Its release is slow, so that a source that is being suppressed sounds so."""

    _MEMORY = 160  # windows: 8 s
    _RELEASE = 10 ** (-0.2 * _WINDOW_SECONDS / 20)  # 0.2 dB a second

    def __init__(self, sample_rate: int) -> None:
        self._size = round(_WINDOW_SECONDS * sample_rate)
        self._unmeasured = np.empty(0)
        self._recent: deque[float] = deque(maxlen=self._MEMORY)
        self._level = _GUESS
        self._measured = False
        self._gain: float | None = None

    def apply(self, block: np.ndarray) -> np.ndarray:
        block = finite(block)
        samples = np.concatenate([self._unmeasured, block])
        whole = len(samples) // self._size * self._size
        self._unmeasured = samples[whole:]
        for level in samples[:whole].reshape(-1, self._size).std(axis=1).tolist():
            self._follow(level)
        wanted = TARGET_RMS / self._level
        before = self._gain or wanted
        # The gain glides in dB: down within a window, up within half a second.
        glide = min(len(block) / (self._size * (1 if wanted < before else 10)), 1)
        self._gain = before * (wanted / before) ** glide
        return block * np.linspace(before, self._gain, len(block))

    def _follow(self, level: float) -> None:
        if level < 1e-12:
            return
        self._recent.append(level)
        loudest = max(self._recent)
        # Speech rises and falls; the hiss of a pause does not, and must not be turned up.
        speech = len(self._recent) >= 20 and loudest > 4 * sorted(self._recent)[len(self._recent) // 10]
        if level > self._level:
            self._level, self._measured = level, True
        elif speech and (not self._measured or loudest < 0.03 * self._level):
            self._level, self._measured = loudest, True  # the first speech, or 30 dB down for a long time
        elif level > 0.1 * self._level:
            self._level *= self._RELEASE


class OutputQueue:
    """Mono samples on their way to the device. The last 10 ms can still be faded out."""

    _RELEASE = 0.05  # the limiter's gain recovers this share of the way to 1 in each hop

    def __init__(self, sample_rate: int) -> None:
        self.hop = sample_rate // 200  # 5 ms; all lengths here are in samples
        self._fade = 2 * self.hop
        self.held_back = self._fade + self.hop  # so that no fade changes the hop that the limiter has seen
        self.taken = 0
        self.queued = 0
        self._buffer = np.zeros(0)  # past `queued` lies the fading tail of the sound before
        self._fade_in = np.sin(np.linspace(0, np.pi / 2, self._fade)) ** 2
        self._faded_in = 0
        self._gain = 1.0

    @property
    def ready(self) -> int:
        """The number of samples that can be taken."""
        return max(self.queued - self.held_back, 0) // self.hop * self.hop

    def append(self, samples: np.ndarray) -> None:
        added = np.zeros(max(self.queued + len(samples), len(self._buffer)))
        new = added[self.queued : self.queued + len(samples)]
        new[:] = np.nan_to_num(samples, posinf=0, neginf=0)
        ramp = self._fade_in[self._faded_in :][: len(new)]
        new[: len(ramp)] *= ramp
        added[: len(self._buffer)] += self._buffer
        self._buffer = added
        self._faded_in += len(ramp)
        self.queued += len(new)

    def cross_fade(self) -> None:
        """Fade out the end of the queue, and let what is appended next fade in over it."""
        if self._faded_in:
            self._buffer = self._buffer[: self.queued]
            n = min(self._fade, self.queued)
            self.queued -= n
            self._buffer[self.queued :] *= np.cos(np.linspace(0, np.pi / 2, n)) ** 2
            self._faded_in = 0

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
            gains.append(min(gains[-1] + self._RELEASE * (1 - gains[-1]), 1 / max(this, following, 1)))
        samples = self._buffer[:n] * np.interp(np.arange(n) / self.hop, np.arange(len(gains)), gains)
        self._buffer, self._gain = self._buffer[n:], gains[-1]
        self.queued -= n
        self.taken += n
        return samples.astype(np.float32)


def control_gain(signal: np.ndarray, sample_rate: int) -> None:
    """Pass a whole signal through the gain control, in place, as a run in real time is heard."""
    control, size = GainControl(sample_rate), round(_WINDOW_SECONDS * sample_rate)
    scale = clip_gain(signal[: 2 * sample_rate], sample_rate) * _GUESS / TARGET_RMS  # makes its guess right
    for start in range(0, len(signal), size):
        check_cancelled()
        signal[start : start + size] = control.apply(scale * finite(signal[start : start + size]))


def match_level(signal: np.ndarray, sample_rate: int) -> None:
    """Level and limit a whole signal, in place and with no delay, as a clip is heard."""
    queue, gain = OutputQueue(sample_rate), clip_gain(signal, sample_rate)
    for start in range(0, len(signal) + sample_rate, sample_rate):
        check_cancelled()
        block = signal[start : start + sample_rate]
        queue.append(gain * finite(block) if len(block) else np.zeros(2 * queue.held_back))
        room = signal[queue.taken : queue.taken + queue.ready]
        room[:] = queue.take(queue.ready)[: len(room)]
