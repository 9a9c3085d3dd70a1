"""Matrices of FIR filters: mixing channels, demixers and their product P = W A."""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.base import storage


@dataclass(frozen=True, eq=False)
class FirMatrix:
    """y_i(t) = sum over j, k of taps[i, j, k] x_j(t - (k - origin)). A plain matrix has one tap."""

    taps: np.ndarray  # [output, input, tap]
    origin: int = 0  # index of lag 0; the taps before it are non-causal

    @classmethod
    def from_matrix(cls, matrix: np.ndarray) -> "FirMatrix":
        return cls(np.array(matrix, dtype=float)[:, :, None])

    @classmethod
    def from_response(cls, response: np.ndarray, origin: int) -> "FirMatrix":
        """The inverse of `response`: (bins, outputs, inputs) to 2 (bins - 1) taps."""
        taps = np.fft.irfft(response.transpose(1, 2, 0))
        return cls(np.roll(taps, origin, axis=-1), origin)

    @property
    def n_outputs(self) -> int:
        return self.taps.shape[0]

    @property
    def n_inputs(self) -> int:
        return self.taps.shape[1]

    @property
    def n_taps(self) -> int:
        return self.taps.shape[2]

    @property
    def lags(self) -> np.ndarray:
        return np.arange(self.n_taps) - self.origin

    def response(self, n_fft: int) -> np.ndarray:
        """The exact frequency response at the bins of an `n_fft` transform: (bins, outputs, inputs)."""
        from scipy.fft import rfft

        folded = np.zeros((self.n_outputs, self.n_inputs, n_fft), np.result_type(self.taps, np.float32))
        for lag in range(-self.origin - (-self.origin) % n_fft, self.n_taps - self.origin, n_fft):
            first = lag + self.origin  # the tap that falls on index 0
            piece = self.taps[..., max(first, 0) : first + n_fft]
            folded[..., max(-first, 0) :][..., : piece.shape[-1]] += piece
        return rfft(folded).transpose(2, 0, 1)

    def __matmul__(self, first: "FirMatrix") -> "FirMatrix":
        """The filter that applies `first`, then this one."""
        origin = self.origin + first.origin
        if self.n_taps == 1:
            return FirMatrix(np.einsum("ij,jkt->ikt", self.taps[..., 0], first.taps), origin)
        length = self.n_taps + first.n_taps - 1
        n_fft = power_of_two(length)
        spectra = np.einsum("ijf,jkf->ikf", np.fft.rfft(self.taps, n_fft), np.fft.rfft(first.taps, n_fft))
        return FirMatrix(np.fft.irfft(spectra, n_fft)[..., :length], origin)

    def apply(self, x: np.ndarray) -> np.ndarray:
        """Filter (samples, inputs) to (samples, outputs), aligned with `x`, by overlap-save."""
        if self.n_taps == 1 and self.origin == 0:
            return storage.by_blocks(lambda block: block @ self.taps[..., 0].T.astype(x.dtype), x)
        history = self.n_taps - 1
        n_fft = power_of_two(min(max(4 * history, 16_384), len(x) + history + 1))
        hop = n_fft - history
        spectra = np.fft.rfft(self.taps.astype(x.dtype), n_fft)
        y = storage.zeros((len(x), self.n_outputs), x.dtype)

        def filter_block(start: int) -> None:
            first = start + self.origin - history
            piece = x[max(first, 0) : max(first + n_fft, 0)]
            block = np.zeros((self.n_inputs, n_fft), x.dtype)
            block[:, max(-first, 0) :][:, : len(piece)] = piece.T
            filtered = np.fft.irfft(np.einsum("ijf,jf->if", spectra, np.fft.rfft(block)), n_fft)
            y[start : start + hop] = filtered[:, history:].T[: len(x) - start]

        parallel_map(filter_block, range(0, len(x), hop))
        return y


def power_of_two(at_least: int) -> int:
    return 1 << max(int(at_least) - 1, 1).bit_length()
