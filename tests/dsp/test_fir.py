import numpy as np
import pytest
from scipy import signal

from bssworkbench.dsp.envelope import zigzag
from bssworkbench.dsp.fir import FirMatrix


@pytest.mark.parametrize(
    ("n_taps", "origin", "length"), [(1, 0, 50), (7, 3, 5), (300, 299, 40_000), (5_000, 0, 70_000)]
)
def test_filtering_composing_and_the_response_equal_scipys(n_taps, origin, length):
    rng = np.random.default_rng(n_taps)
    w, a = FirMatrix(rng.normal(size=(2, 3, n_taps)), origin), FirMatrix(rng.normal(size=(3, 2, 4)), 1)
    x = rng.normal(size=(length, 3))
    direct = [sum(map(signal.convolve, x.T, row))[origin : origin + length] for row in w.taps]
    np.testing.assert_allclose(w.apply(x).T, direct, atol=1e-9)
    np.testing.assert_allclose((w @ a).response(64), w.response(64) @ a.response(64), atol=1e-9)
    omega = 2 * np.pi * np.fft.rfftfreq(64)
    expected = signal.freqz(w.taps[1, 2], worN=omega)[1] * np.exp(1j * omega * origin)
    np.testing.assert_allclose(w.response(64)[:, 1, 2], expected, atol=1e-8)


def test_thinning_for_display_keeps_every_peak():
    x = np.zeros(10_007)
    x[[3, 10_006]] = -2, 5
    _, y = zigzag(x, 100)
    assert (len(y), y.min(), y.max()) == (200, -2, 5)
