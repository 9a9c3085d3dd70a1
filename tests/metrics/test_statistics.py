import numpy as np
import pytest
from scipy import signal, stats

from bssworkbench.metrics import statistics


def test_statistics_equal_scipys():
    x = signal.lfilter([1], [1, -0.9], np.random.default_rng(0).laplace(size=(20_000, 2)), axis=0)
    x -= x.mean(axis=0)
    np.testing.assert_allclose(statistics.kurtosis(x), stats.kurtosis(x))
    r = signal.correlate(x[:, 1], x[:, 1])[len(x) - 251 : len(x) + 250]
    assert statistics.correlation_factor(x)[1] == pytest.approx(np.sum((r / r[250]) ** 2))
    welch = signal.welch(x, window=np.hanning(512), detrend=False, axis=0)[1]
    np.testing.assert_allclose(statistics.power_spectrum(x)[1:-1], welch[1:-1] / 2)
