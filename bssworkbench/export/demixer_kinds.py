"""Each kind of demixer from a file's arrays. Kernels trust their shapes, so every one is checked here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bssworkbench.algorithms.demixers.base import Demixer
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.low_rank import LowRankDemixer
from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.algorithms.demixers.wiener import WienerDemixer
from bssworkbench.base import limits
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.stft import Stft


@dataclass(frozen=True)
class Content:
    """A file's arrays, each checked as it is asked for."""

    arrays: dict[str, Any]

    def _get(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise InputError(f"not a saved demixer: it has no '{name}'")
        return np.asarray(self.arrays[name])

    def text(self, name: str) -> str:
        return "".join(map(str, self._get(name).flat[:1]))[:40]

    def array(self, name: str, *sizes: int | range, kinds: str = "fiu") -> np.ndarray:
        """Finite numbers whose every axis has the given size, or one in the given range."""
        array = self._get(name)
        if array.dtype.kind not in kinds or not np.isfinite(array).all():
            raise InputError(f"{name}: should hold finite {'' if 'c' in kinds else 'real '}numbers")
        # MAT files make everything at least 2-D, and MATLAB drops trailing axes of size 1.
        shape = np.atleast_1d(array.squeeze()).shape if len(sizes) == 1 else array.shape
        shape += (1,) * (len(sizes) - len(shape))
        allowed = [size if isinstance(size, range) else range(size, size + 1) for size in sizes]
        if len(shape) != len(sizes) or any(n not in among for n, among in zip(shape, allowed, strict=True)):
            wanted = " × ".join(f"{r[0]}" if len(r) == 1 else f"({r[0]} to {r[-1]:,})" for r in allowed)
            raise InputError(f"{name}: its shape should be {wanted}, not {array.shape}")
        return np.ascontiguousarray(array.reshape(shape), array.dtype if array.dtype.char in "fFD" else float)

    def integers(self, name: str, count: int | range, low: int, high: int) -> tuple[int, ...]:
        values = self.array(name, count)
        if (values % 1).any() or values.min() < low or values.max() > high:
            raise InputError(f"{name}: should be whole, from {low:,} to {high:,}")
        return tuple(map(int, values))

    def integer(self, name: str, low: int, high: int) -> int:
        return self.integers(name, 1, low, high)[0]


_OUTPUTS = range(1, limits.MAX_CHANNELS + 1)
_TAPS = range(1, 8 * limits.MAX_FFT_SIZE + 1)  # scaling to the first microphone lengthens a filter


def _fir(content: Content, n_inputs: int) -> Demixer:
    taps = content.array("taps", _OUTPUTS, n_inputs, _TAPS)
    return FirDemixer(taps, content.integer("origin", 0, taps.shape[2] - 1))


def _feedback(content: Content, n: int) -> Demixer:
    lags = range(1, limits.MAX_TAPS + 3)
    return FeedbackDemixer(content.array("gains", n), content.array("cross", n, n, lags))


def _framing(content: Content) -> tuple[int, int]:
    fft_size = content.integer("fft_size", 2, limits.MAX_FFT_SIZE)
    return fft_size, Stft(fft_size, content.integer("hop", 1, fft_size // 2)).hop


def _spectral(content: Content, n_inputs: int) -> SpectralDemixer:
    fft_size, hop = _framing(content)
    matrices = content.array("matrices", fft_size // 2 + 1, _OUTPUTS, n_inputs, kinds="cfiu")
    return SpectralDemixer(matrices, fft_size, hop)


def _low_rank(content: Content, n_inputs: int) -> Demixer:
    w = _spectral(content, n_inputs)
    n_bins, n_components, _ = w.matrices.shape
    images = content.array("images", n_bins, n_components, kinds="cfiu")
    gains = content.array("gains", _OUTPUTS, n_components)
    bases = content.array("bases", len(gains), range(1, 1025), n_bins)
    return LowRankDemixer(w.matrices, images, gains, bases, content.array("votes", n_bins), w.fft_size, w.hop)


def _wiener(content: Content, n: int) -> Demixer:
    fft_size, hop = _framing(content)
    factors = content.array("factors", fft_size // 2 + 1, _OUTPUTS, n, n, kinds="cfiu")
    return WienerDemixer(factors, fft_size, hop)


KINDS: dict[str, Callable[[Content, int], Demixer]] = {
    "fir": _fir,
    "feedback": _feedback,
    "spectral": _spectral,
    "low-rank": _low_rank,
    "wiener": _wiener,
}
