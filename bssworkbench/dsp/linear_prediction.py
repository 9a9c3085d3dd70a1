"""Linear prediction by the autocorrelation method, with one filter shared by all channels.

A shared filter commutes with the mixing, so whatever separates the residuals separates the signals.
"""

from dataclasses import dataclass

import numpy as np

from bssworkbench.base import storage
from bssworkbench.dsp.kernel import kernel

# Raising lag 0 by this fraction keeps the equations solvable for a pure tone or a constant.
_FLOOR = 1e-9


def analysis_filter(x: np.ndarray, order: int, floor: float = _FLOOR) -> np.ndarray:
    """The prediction-error filter [1, a_1, ..., a_order] of (samples, channels); the identity in silence.

    `floor` is the power, relative to the signal's, of a white noise below which nothing is whitened.
    """
    return _fit(np.ascontiguousarray(x.T, dtype=float), order, floor)


@dataclass(eq=False)
class Prewhitener:
    """Applies one fixed filter to every channel of a stream. A deep copy resumes exactly."""

    taps: np.ndarray
    past: np.ndarray  # (len(taps) − 1, channels) the latest input

    def process(self, block: np.ndarray) -> np.ndarray:
        x, out = np.concatenate([self.past, block]), np.zeros(block.shape)
        self.past = x[len(block) :].copy()
        _convolve(x.ravel(), self.taps, x.shape[1], out.ravel())
        return out


@dataclass(eq=False)
class ResidualFilter:
    """Turns a stream into its LP residual, frame by frame. A deep copy resumes exactly.

    Each frame is filtered with the coefficients of its own Hamming-windowed analysis, so the residual
    lags the input by one frame. Use it to drive an update, and apply the demixer to the input itself.
    """

    frame: np.ndarray  # [channel, order + window]: the end of the last frame, then the one being filled
    residual: np.ndarray  # [channel, window]: of the last whole frame
    filled: int = 0

    @classmethod
    def start(cls, n_channels: int, order: int, window: int) -> "ResidualFilter":
        return cls(np.zeros((n_channels, order + window)), np.zeros((n_channels, window)))

    def process(self, block: np.ndarray) -> np.ndarray:
        """(n, channels) to the float64 residual `window` samples earlier. Cutting changes nothing."""
        x = np.require(block, float, ["C", "W"])
        out = np.empty_like(x)
        hamming = np.hamming(self.residual.shape[1])
        self.filled = _stream(x, out, self.frame, self.residual, self.filled, hamming)
        return out


def residual(x: np.ndarray, order: int, window: int) -> np.ndarray:
    """What a ResidualFilter makes of a whole signal, aligned with it."""
    lp, late = (
        ResidualFilter.start(x.shape[1], order, window),
        storage.zeros((len(x) + window, x.shape[1]), float),
    )
    for rows in storage.row_blocks(x):
        late[: len(x)][rows] = lp.process(x[rows].astype(float))
    late[len(x) :] = lp.process(np.zeros((window, x.shape[1])))
    return late[window:]


@kernel
def _convolve(interleaved: np.ndarray, taps: np.ndarray, n_channels: int, out: np.ndarray) -> None:
    for k in range(len(taps)):
        delayed = interleaved[(len(taps) - 1 - k) * n_channels :]
        for s in range(len(out)):
            out[s] += taps[k] * delayed[s]


@kernel
def _fit(x: np.ndarray, order: int, floor: float) -> np.ndarray:
    """Levinson's recursion on the summed autocorrelations of x[channel, sample]."""
    r = np.zeros(order + 1)
    for channel in range(len(x)):
        for lag in range(order + 1):
            early, late = x[channel], x[channel, lag:]
            total = 0.0
            for t in range(len(late)):
                total += early[t] * late[t]
            r[lag] += total
    a = np.zeros(order + 1)
    a[0] = 1.0
    error = r[0] * (1.0 + floor)
    for m in range(1, order + 1):
        if not error > 1e-290:  # silence
            break
        reflection = 0.0
        for k in range(m):
            reflection -= a[k] * r[m - k] / error
        for k in range(m // 2 + 1):
            a[k], a[m - k] = a[k] + reflection * a[m - k], a[m - k] + reflection * a[k]
        error *= 1.0 - reflection * reflection
    return a


@kernel
def _stream(
    x: np.ndarray, out: np.ndarray, frame: np.ndarray, last: np.ndarray, filled: int, hamming: np.ndarray
) -> int:
    n_channels, window = last.shape
    order = frame.shape[1] - window
    windowed = np.empty((n_channels, window))
    for t in range(len(x)):
        for c in range(n_channels):
            out[t, c] = last[c, filled]
            frame[c, order + filled] = x[t, c]
        filled += 1
        if filled < window:
            continue
        filled = 0
        for c in range(n_channels):
            samples = frame[c, order:]
            for s in range(window):
                windowed[c, s] = samples[s] * hamming[s]
        a = _fit(windowed, order, _FLOOR)
        for c in range(n_channels):
            last[c] = 0.0
            _convolve(frame[c], a, 1, last[c])
            for k in range(order):
                frame[c, k] = frame[c, window + k]
    return filled
