"""The block form's arithmetic: where a block lies in its transform, and the sums over frequency bins."""

from dataclasses import dataclass

import numpy as np

from bssworkbench._jit.pool import parallel_map
from bssworkbench.dsp.fir import power_of_two
from bssworkbench.dsp.kernel import kernel

_VARIANCE_FLOOR = 0.01  # of the score, for input of unit RMS
_SHORTEST_FFT = 4096


@dataclass(frozen=True)
class Layout:
    """A block with the margins that make every circular sum in Eq. 8 equal the linear one.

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
        import scipy.fft  # several times faster than numpy's in single precision

        return scipy.fft.rfft(signals, self.n_fft)

    def inverse(self, spectra: np.ndarray) -> np.ndarray:
        import scipy.fft

        return scipy.fft.irfft(spectra, self.n_fft)


@kernel
def combine(w: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
    """Y = W X in each bin."""
    for i in range(len(w)):
        y[i] = 0
        for j in range(len(w)):
            for f in range(w.shape[2]):
                y[i, f] += w[i, j, f] * x[j, f]


@kernel
def local_score(y: np.ndarray, x: np.ndarray, first: int, window: int, errors: np.ndarray) -> np.ndarray:
    """Fill the block of `errors` with φ(y) and y − x, over its length. Returns each output's mean of φ′.

    φ = y / v, where v is the variance around each sample, is the score of a Gaussian whose level varies.
    """
    n, length = x.shape
    n_fft, half = y.shape[1], window // 2
    energy, slope = np.zeros(n_fft + window + 1), np.zeros(n)
    for i in range(n):
        total = 0.0
        for s in range(n_fft):
            total += y[i, s] * y[i, s]
            energy[half + 1 + s] = total
        energy[half + 1 + n_fft :] = total
        early, late, block = energy[first:], energy[first + window :], y[i, first:]
        scores, distortion, total = errors[0, i, first:], errors[1, i, first:], 0.0
        for s in range(length):
            precision = 1 / ((late[s] - early[s]) / window + _VARIANCE_FLOOR)
            scores[s] = block[s] * precision / length
            distortion[s] = (block[s] - x[i, s]) / length
            total += precision
        slope[i] = total / length
    return slope


@kernel
def direction(
    first_row: int,
    n_rows: int,
    w: np.ndarray,
    y: np.ndarray,
    errors: np.ndarray,
    slope: np.ndarray,
    power: np.ndarray,
    amari: bool,
    beta: float,
    noise: np.ndarray,
) -> np.ndarray:
    """Some rows of C W in each bin, where C is the brace of Eq. 8 over the curvature, averaged over blocks.

    y is [block, output, bin]; errors is [block, φ or y − x, output, bin]; `noise` is ε's spectrum.
    """
    n_blocks, n, n_bins = y.shape
    out = np.zeros((n_rows, n, n_bins), np.complex64)
    c, norm = np.empty(n_bins, np.complex64), np.empty(n_bins, np.float32)
    for row in range(n_rows):
        i = first_row + row
        mean, weight, steepness = np.float32(1 / n_blocks), np.float32(beta), np.float32(slope[i])
        for j in range(n):
            distortion = j == i and not amari
            c[:] = 0
            for b in range(n_blocks):
                error = errors[b, 1 if distortion else 0, i]
                for f in range(n_bins):
                    c[f] += error[f] * np.conj(y[b, j, f])
            if distortion:  # Eq. 16, corrected: ε adds ε |w_i(f)|² to the diagonal
                norm[:] = 0
                for k in range(n):
                    for f in range(n_bins):
                        norm[f] += noise[f] * (
                            w[i, k, f].real * w[i, k, f].real + w[i, k, f].imag * w[i, k, f].imag
                        )
                for f in range(n_bins):
                    c[f] = (c[f] * mean + norm[f]) * (weight / (power[i, f] + norm[f]))
            else:
                target = np.float32(j == i)  # Amari's rule drives E[φ yᵀ] to the identity
                for f in range(n_bins):
                    c[f] = (c[f] * mean - target) * (np.float32(1) / (steepness * power[j, f] + target))
            for k in range(n):
                for f in range(n_bins):
                    out[row, k, f] += c[f] * w[j, k, f]
    return out
