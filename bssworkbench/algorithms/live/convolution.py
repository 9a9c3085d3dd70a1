"""Long filters applied a short block at a time: uniformly partitioned overlap-save, with cross-fades."""

import numpy as np

from bssworkbench._jit.simd import VECTOR_SIZE, as_complex
from bssworkbench.dsp import tiles
from bssworkbench.dsp.kernel import kernel


class Convolver:
    """Filters blocks of `size` samples. New taps fade in over `n_fade` blocks."""

    def __init__(self, taps: np.ndarray, size: int, n_fade: int) -> None:
        self._size, self._n_fade = size, n_fade
        self._filters = self._old_filters = self._partitioned(taps)
        self._n_faded = n_fade
        n_tiles, _, n_inputs, n_partitions = self._filters.shape[:4]
        self._samples = np.zeros((n_inputs, 2 * size), np.float32)  # the last two blocks
        self._spectra = np.zeros((n_tiles, n_inputs, n_partitions, 2, VECTOR_SIZE), np.float32)  # a ring
        self._newest = 0

    def fade_to(self, taps: np.ndarray) -> None:
        """Take [output, input, tap] filters of the same shape as the first."""
        self._old_filters, self._filters, self._n_faded = self._filters, self._partitioned(taps), 0

    def filter(self, block: np.ndarray) -> np.ndarray:
        """(inputs, size) to (outputs, size)."""
        from scipy.fft import rfft

        size = self._size
        self._samples[:, :size], self._samples[:, size:] = self._samples[:, size:], block
        self._newest = (self._newest - 1) % self._spectra.shape[2]
        tiles.scatter(rfft(self._samples)[:, None], 1.0, self._spectra, self._newest)
        y = self._through(self._filters)
        if self._n_faded < self._n_fade:
            ramp = (self._n_faded + np.arange(size, dtype=np.float32) / size) / self._n_fade
            y += (1 - ramp) * (self._through(self._old_filters) - y)
            self._n_faded += 1
        return y

    def _through(self, filters: np.ndarray) -> np.ndarray:
        from scipy.fft import irfft

        spectra = tiles.complex_from_tiles(
            _sum_of_products(filters, self._spectra, self._newest), self._size + 1
        )
        return irfft(spectra)[:, self._size :]

    def _partitioned(self, taps: np.ndarray) -> np.ndarray:
        """Tiles of (outputs, inputs, partitions, bins)."""
        from scipy.fft import rfft

        whole = np.pad(taps, ((0, 0), (0, 0), (0, -taps.shape[2] % self._size)))
        return tiles.to_tiles(rfft(whole.reshape(*taps.shape[:2], -1, self._size), 2 * self._size))


@kernel
def _sum_of_products(filters: np.ndarray, spectra: np.ndarray, newest: int) -> np.ndarray:
    """y_i = Σ over inputs m and partitions p of filters[i, m, p] times the spectrum of p blocks ago."""
    h, x = as_complex(filters), as_complex(spectra)
    n_tiles, n_outputs, n_inputs, n_partitions = h.shape
    result = np.empty((n_tiles, n_outputs, 2, VECTOR_SIZE), np.float32)
    y = as_complex(result)
    for tile in range(n_tiles):
        for i in range(n_outputs):
            total = 0.0
            for m in range(n_inputs):
                for p in range(n_partitions - newest):
                    total += h[tile, i, m, p] * x[tile, m, newest + p]
                for p in range(newest):
                    total += h[tile, i, m, n_partitions - newest + p] * x[tile, m, p]
            y[tile, i] = total
    return result
