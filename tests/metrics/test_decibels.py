import numpy as np

from bssworkbench.metrics.separation import MAX_DECIBELS, decibels


def test_a_single_precision_zero_is_the_floor():
    np.testing.assert_allclose(decibels(np.array([0, 100], np.float32)), [-MAX_DECIBELS, 20])
