"""Resampling for live sound. soxr holds back up to 130 ms, released in bursts; this holds 2 ms at most."""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_PHASES = 1024
_ZERO_CROSSINGS = 16


@lru_cache(maxsize=8)
def _filters(step: float) -> np.ndarray:
    """A Blackman-windowed sinc at each fraction of an input sample: (phases, taps)."""
    stretch = max(step, 1)
    half = int(np.ceil(_ZERO_CROSSINGS * stretch))
    t = np.arange(1 - half, half + 1) - np.arange(_PHASES)[:, None] / _PHASES
    window = 0.42 + 0.5 * np.cos(np.pi * t / half) + 0.08 * np.cos(2 * np.pi * t / half)
    filters = np.sinc(0.92 * t / stretch) * window
    return (filters / filters.sum(axis=1, keepdims=True)).astype(np.float32)


class RateConverter:
    """Output sample k is the input at time k / new_rate, however the input is cut into blocks."""

    def __init__(self, rate: int, new_rate: int, n_channels: int = 1) -> None:
        self._rate, self._new_rate = rate, new_rate
        self._filters = _filters(rate / new_rate)
        self._held = np.zeros((self._filters.shape[1] // 2 - 1, n_channels), np.float32)
        self._position = 0  # of the next output in `_held`, in 1 / new_rate of a sample

    def convert(self, block: np.ndarray) -> np.ndarray:
        """(n, channels) in, and as many (m, channels) out as that completes."""
        held = np.concatenate([self._held, block], dtype=np.float32)
        n_taps = self._filters.shape[1]
        positions = np.arange(self._position, (len(held) - n_taps + 1) * self._new_rate, self._rate)
        if len(positions) == 0:
            self._held = held
            return held[:0]
        whole, fraction = np.divmod(positions, self._new_rate)
        used, self._position = divmod(int(positions[-1]) + self._rate, self._new_rate)
        self._held = held[used:]
        windows = sliding_window_view(held, n_taps, axis=0)[whole]
        return np.einsum("nct,nt->nc", windows, self._filters[fraction * _PHASES // self._new_rate])
