"""Protecting the listener: until it is learnt, a voice from a new place can come out 15 dB too loud."""

import math

import numpy as np

_HEADROOM = 2.0  # an output's peak, over the microphone's recent peak
_RELEASE = 0.3  # seconds


class Limiter:
    """For blocks of `size` samples, whose outputs lag by `latency`. Separated outputs pass unchanged."""

    def __init__(self, n_outputs: int, size: int, latency: int, sample_rate: int) -> None:
        self._decay = math.exp(-size / (_RELEASE * sample_rate + 3 * latency))
        self._ramp = np.linspace(1, 0, size, dtype=np.float32)[:, None]
        self._peak = 0.0
        self._gains = np.ones(n_outputs, np.float32)

    def limit(self, microphone: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The (samples, outputs) block y, given the microphone's newest samples."""
        self._peak = max(self._peak * self._decay, float(np.abs(microphone).max()))
        allowed = _HEADROOM * self._peak / (np.abs(y).max(axis=0) + np.float32(1e-20))
        old, self._gains = self._gains, np.minimum(allowed, 1 - (1 - self._gains) * self._decay)
        return y * (self._gains + self._ramp * (old - self._gains))
