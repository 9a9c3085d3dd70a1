import numpy as np

from bssworkbench.algorithms.auto.noise import Noise, smoothed
from bssworkbench.dsp.stft import Stft
from tests.algorithms.auto.test_counting import RATE, diffuse_noise

STFT = Stft(4_096, 1_024)


def test_smoothing_brings_a_covariance_near_that_of_a_diffuse_field():
    found = Noise.of(diffuse_noise(4 * RATE, 3, 0.08), RATE, STFT).covariances
    distances = 0.08 * np.subtract.outer(range(3), range(3))
    frequencies = np.fft.rfftfreq(STFT.fft_size, 1 / RATE)[:, None, None]
    true = 3 / 8 * STFT.fft_size * np.sinc(2 * frequencies * distances / 343)  # the window's energy
    before, after = (np.linalg.norm(each - true) for each in (found, smoothed(found, 41)))
    assert after < before / 2


def test_smoothing_keeps_a_hum_and_the_slope_of_the_spectrum():
    covariances = np.geomspace(1, 1e-6, 1_000)[:, None, None] * np.eye(2, dtype=complex)
    covariances[500] += np.array([[1, 1j], [-1j, 1]]) / 10
    np.testing.assert_allclose(smoothed(covariances, 41)[100:900], covariances[100:900], rtol=0.05)
