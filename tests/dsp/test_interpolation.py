import numpy as np
import pytest

from bssworkbench.dsp.interpolation import read_between_samples


@pytest.mark.parametrize("frequency", [0.01, 0.2, 0.45])
def test_a_sine_is_read_where_it_would_be(frequency):
    out, positions = np.empty(150_000), 100.37 + np.arange(150_000) * 1.0002
    read_between_samples(np.sin(2 * np.pi * frequency * np.arange(160_000)), 100.37, 1.0002, out)
    assert np.std(out - np.sin(2 * np.pi * frequency * positions)) < 10 ** (-75 / 20) * np.std(out)


def test_a_whole_shift_is_an_exact_copy_between_zeros():
    signal, out = np.random.default_rng(0).normal(size=100), np.ones(200_000)
    read_between_samples(signal, -70_000, 1, out)
    np.testing.assert_array_equal(out, np.pad(signal, (70_000, 129_900)))
