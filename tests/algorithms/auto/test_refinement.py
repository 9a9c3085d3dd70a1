import numpy as np
import pytest

from bssworkbench.algorithms.auto.refinement import LongWindows
from bssworkbench.dsp.spectrograms import local_power, short_stft
from bssworkbench.dsp.stft import Stft

RATE, FLOOR = 8_000, 0.01


def test_gradient_and_curvature_match_finite_differences():
    """Of the cost Σ |y|² / r in short windows, with r held, as a filtered reference is added to an output."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40_000, 2)) * np.repeat(rng.lognormal(size=(40, 2)), 1_000, axis=0)
    stft, short = Stft(1536, 512), short_stft(RATE)
    long = LongWindows(x, stft)
    rows = np.repeat(np.array([[1, 0.5], [0.2, 1]], np.complex64)[..., None], stft.n_bins, axis=2)
    rows *= long.whitening(rows)[:, None]
    gradient, curvature = long.derivatives(rows, rows, RATE, FLOOR)

    def in_short_windows(row):
        spectra = np.einsum("mf,mtf->tf", row, stft.analyse(x))
        return short.analyse(stft.synthesise_blocks(lambda frames: spectra[None, frames], len(x), 1)).astype(
            complex
        )

    variance = local_power(in_short_windows(rows[0])) + FLOOR * short.fft_size / stft.fft_size
    change = 0.1 * np.sin(np.linspace(0, np.pi, stft.n_bins))
    below, at, above = (
        np.sum(np.abs(in_short_windows(rows[0] + k * change * rows[1])) ** 2 / variance) for k in (-1, 0, 1)
    )
    scale = short.fft_size / stft.fft_size  # a signal's energy in each transform
    assert (above - below) / 4 == pytest.approx(scale * np.sum(change * gradient[0, 1].real), rel=0.01)
    # Averaging r over a long frame overstates the curvature, which makes Newton's step a safe one.
    assert 0.3 < (above - 2 * at + below) / 2 / (scale * np.sum(change**2 * curvature[0, 1])) < 1
