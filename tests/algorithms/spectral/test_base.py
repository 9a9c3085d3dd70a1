import numpy as np
import psutil
import pytest

from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.base.errors import InputError
from tests.algorithms.spectral.scenes import (
    BATCH,
    room,
    start,
)


@pytest.mark.parametrize("name", BATCH)
def test_the_cost_never_rises(name):
    x, _ = room()
    algorithm = start(name, x, fft_size=1024, **({} if name == "fdica" else {"mend_order": False}))
    costs = [algorithm.tracks()["cost"]]
    for _ in range(30):
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert np.diff(costs).max() < 1e-4
    assert costs[-1] < costs[0] - 1


def test_the_window_follows_the_sample_rate_and_the_length():
    chosen = [
        StftParameters().stft(rate, rate * seconds)
        for rate, seconds in [(16_000, 10), (48_000, 600), (16_000, 1)]
    ]
    assert [(stft.fft_size, stft.hop) for stft in chosen] == [(5120, 1280), (15_360, 7680), (1024, 256)]
    assert StftParameters(hop=4000).stft(16_000, 160_000).fft_size == 8000


def test_a_job_beyond_the_memory_is_refused(monkeypatch):
    little = psutil.virtual_memory()._replace(available=2**26)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(InputError, match="GB of memory"):
        start("auxiva", np.tile(room()[0], (8, 1)), fft_size=8192, hop=256)
