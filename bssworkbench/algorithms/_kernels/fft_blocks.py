"""Passes over a signal in overlapping blocks, for a rule that updates FIR filters through the FFT."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bssworkbench._jit.pool import parallel_map
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.dsp.kernel import kernel

_SHORTEST_FFT = 4096
_BLOCKS = 2  # averaged in one update
_ROWS = 4  # in one job for the pool
_LARGEST_CHANGE = 0.1  # of a row in one update, relative to its norm
_SMOOTHING = 9  # bins
_SPECTRAL_FLOOR = 0.03  # of the mean


@dataclass(frozen=True)
class Layout:
    """A block with the margins that make every circular sum in Matsuoka's Eq. 8 equal the linear one.

    Filters are transformed as stored, from τ = −L1, so sample s of an output is y(s − L1).
    """

    l1: int
    l2: int
    n_fft: int

    @classmethod
    def fitting(cls, l1: int, l2: int) -> "Layout":
        return cls(l1, l2, power_of_two(max(6 * (l1 + l2), _SHORTEST_FFT)))

    @property
    def length(self) -> int:
        return self.n_fft - 3 * (self.l1 + self.l2)

    @property
    def first(self) -> int:
        """Where the block starts in an output."""
        return 2 * (self.l1 + self.l2)

    def frames(self, x: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each block of (samples, channels) as [channel, sample], and its transform with the margins."""
        lead = self.first - self.l1
        padded = np.pad(x.T.astype(np.float32, order="C"), ((0, 0), (lead, self.n_fft)))

        def frame(start: int) -> tuple[np.ndarray, np.ndarray]:
            samples = padded[:, start : start + self.n_fft]
            return samples[:, lead : lead + self.length].copy(), self.forward(samples)

        return parallel_map(frame, range(0, len(x), self.length))

    def forward(self, signals: np.ndarray) -> np.ndarray:
        import scipy.fft  # slow to import, but several times faster than numpy's in single precision

        return scipy.fft.rfft(signals, self.n_fft)

    def inverse(self, spectra: np.ndarray) -> np.ndarray:
        import scipy.fft

        return scipy.fft.irfft(spectra, self.n_fft)


class Pass:
    """One pass through the blocks. It works on its own copy of the taps, so it can be abandoned.

    `score(y, x, first, errors)` fills errors[term, output, sample] for a block, and returns each mean of φ′.
    """

    def __init__(self, layout: Layout, taps: np.ndarray, taper: np.ndarray, score: Callable) -> None:
        self._layout, self._taper, self._score = layout, taper, score
        self.taps, self._w = taps.copy(), layout.forward(taps)
        self._next_w = np.empty_like(self._w)
        self._y = np.empty((_BLOCKS, *self._w.shape[1:]), np.complex64)
        self._errors = np.empty((2, *self._y.shape), np.complex64)

    def run(self, frames: list, rule: Callable | None, step: Callable[[float], float]) -> tuple:
        """Returns what the pass measured: each output's mean of φ′, and its smoothed spectrum [output, bin].

        `rule(i, w, y, *errors, out)` adds row i's direction to out[input, bin]; None only measures.
        `step` gives the step size from the fraction of the pass that is done.
        """
        slope, power = np.zeros(len(self.taps)), np.zeros(self._y.shape[1:], np.float32)
        for first in range(0, len(frames), _BLOCKS):
            blocks = list(enumerate(frames[first : first + _BLOCKS]))
            for block_slope, block_power in parallel_map(self._analyse, blocks):
                slope += block_slope
                power += block_power
            if rule:  # given the outputs, the rows of W are independent
                update = partial(self._update, rule, len(blocks), step(first / len(frames)))
                parallel_map(update, range(0, len(self.taps), _ROWS))
                self._w, self._next_w = self._next_w, self._w
        power /= len(frames) * self._layout.n_fft
        padded = np.pad(power, ((0, 0), (_SMOOTHING // 2,) * 2), "reflect")
        floor = _SPECTRAL_FLOOR * power.mean(axis=1, keepdims=True) + 1e-6
        return slope / len(frames), sliding_window_view(padded, _SMOOTHING, axis=1).mean(axis=2) + floor

    def _analyse(self, block: tuple) -> tuple[np.ndarray, np.ndarray]:
        slot, (x, spectrum) = block
        layout, y = self._layout, self._y[slot]
        _demix(self._w, spectrum, y)
        errors = np.zeros((2, len(y), layout.n_fft), np.float32)
        slope = self._score(layout.inverse(y), x, layout.first, errors)
        self._errors[:, slot] = layout.forward(errors)
        return slope, y.real**2 + y.imag**2

    def _update(self, rule: Callable, n_blocks: int, step: float, first: int) -> None:
        rows = slice(first, first + _ROWS)
        taps, spectra = self.taps[rows], np.zeros_like(self._w[rows])
        for i, out in enumerate(spectra, first):
            rule(i, self._w, self._y[:n_blocks], *self._errors[:, :n_blocks], out)
        change = self._layout.inverse(spectra)[..., : taps.shape[2]] * self._taper
        sizes = np.einsum("ijk,ijk->i", taps, taps) / (np.einsum("ijk,ijk->i", change, change) + 1e-20)
        taps -= np.minimum(step, _LARGEST_CHANGE * np.sqrt(sizes))[:, None, None] * change
        self._next_w[rows] = self._layout.forward(taps)


@kernel
def cross_spectrum(a: np.ndarray, i: int, b: np.ndarray, j: int) -> np.ndarray:
    """The mean over blocks of a_i(f) b_j(f)*, for arrays [block, channel, bin]."""
    out, weight = np.zeros(a.shape[2], np.complex64), np.float32(1 / len(a))
    for block in range(len(a)):
        for f in range(len(out)):
            out[f] += a[block, i, f] * np.conj(b[block, j, f]) * weight
    return out


@kernel
def _demix(w: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Y = W X in each bin."""
    for i in range(len(w)):
        y[i] = 0
        for j in range(len(w)):
            for f in range(w.shape[2]):
                y[i, f] += w[i, j, f] * x[j, f]
