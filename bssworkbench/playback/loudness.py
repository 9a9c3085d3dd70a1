"""Bringing every signal to one comfortable level, whatever its scale."""

from collections import deque

import numpy as np

TARGET = 0.22  # the RMS of a signal's loudest moments, which puts speech near -22 dB of full scale
_MOMENT_SECONDS = 0.05


def finite(samples: np.ndarray) -> np.ndarray:
    """As float64, with silence for NaN and for what could only have diverged."""
    samples = np.asarray(samples, float)
    return np.where(np.abs(samples) < 1e30, samples, 0)


def clip_gain(signal: np.ndarray, sample_rate: int) -> float:
    """The gain for a whole clip, judged from at most 300 moments, so a long one costs no more."""
    size = min(round(_MOMENT_SECONDS * sample_rate), len(signal))
    n_moments = min(len(signal) // size, 300)
    moments = signal[: len(signal) // n_moments * n_moments].reshape(n_moments, -1)[:, :size]
    levels = finite(moments).std(axis=1)
    if not levels.any():
        return 1.0
    return TARGET / float(np.quantile(levels[levels > 0.03 * levels.max()], 0.97))


class GainControl:
    """Follows the loudest moments of a stream: up at once, and down so slowly that a fall stays a fall."""

    _MEMORY = 160  # moments: 8 s
    _RELEASE = 10 ** (-0.2 * _MOMENT_SECONDS / 20)  # 0.2 dB a second

    def __init__(self, sample_rate: int) -> None:
        self._size = round(_MOMENT_SECONDS * sample_rate)
        self._unmeasured = np.empty(0)
        self._recent: deque[float] = deque(maxlen=self._MEMORY)
        self._level = 0.1  # a guess, until there is something to judge by
        self._judged = False
        self._gain: float | None = None

    def apply(self, block: np.ndarray) -> np.ndarray:
        block = finite(block)
        samples = np.concatenate([self._unmeasured, block])
        whole = len(samples) // self._size * self._size
        self._unmeasured = samples[whole:]
        for level in samples[:whole].reshape(-1, self._size).std(axis=1).tolist():
            self._follow(level)
        wanted = TARGET / self._level
        before = self._gain or wanted
        # The gain glides in dB: down within a moment, up within half a second.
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
            self._level, self._judged = level, True
        elif speech and (not self._judged or loudest < 0.03 * self._level):
            self._level, self._judged = loudest, True  # the first speech, or 30 dB down for a long time
        elif level > 0.1 * self._level:
            self._level *= self._RELEASE
