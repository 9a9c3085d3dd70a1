"""Band-limited interpolation, for a delay of any fraction of a sample and a rate that differs very little."""

from functools import cache

import numpy as np

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.dsp.kernel import kernel

_TAPS = 64  # accurate to -75 dB up to 0.9 of the Nyquist frequency
_PHASES = 8_192
_BLOCK = 2**16


def read_between_samples(signal: np.ndarray, first: float, step: float, out: np.ndarray) -> None:
    """Set out[n] to the signal at position first + n step, or to 0 beyond its ends. `step` is close to 1."""
    for start in range(0, len(out), _BLOCK):
        check_cancelled()
        block, position = out[start : start + _BLOCK], first + start * step
        origin = int(np.floor(position)) - _TAPS // 2 + 1
        piece = np.zeros(int(len(block) * step) + _TAPS + 2, np.float32)
        inside = signal[max(origin, 0) : max(origin + len(piece), 0)]
        if step == 1 and position == round(position):
            piece = piece.astype(out.dtype)
        piece[max(-origin, 0) :][: len(inside)] = inside
        if step == 1 and position == round(position):
            block[:] = piece[_TAPS // 2 - 1 :][: len(block)]
        else:
            block[:] = _interpolate(piece, position % 1, step, len(block), _table())


@cache
def _table() -> np.ndarray:
    """(phases + 1, taps): a Kaiser-windowed sinc for each fraction of a sample."""
    from scipy.special import i0

    t = np.arange(_TAPS) - (_TAPS // 2 - 1) - np.linspace(0, 1, _PHASES + 1)[:, None]
    return (np.sinc(t) * i0(9 * np.sqrt(1 - (2 * t / _TAPS) ** 2)) / i0(9)).astype(np.float32)


@kernel
def _interpolate(piece: np.ndarray, first: float, step: float, n: int, table: np.ndarray) -> np.ndarray:
    out = np.empty(n, np.float32)
    for t in range(n):
        position = first + t * step
        whole = int(position)
        taps, samples = table[int((position - whole) * _PHASES + 0.5)], piece[whole : whole + _TAPS]
        total = np.float32(0)
        for k in range(_TAPS):
            total += taps[k] * samples[k]
        out[t] = total
    return out
