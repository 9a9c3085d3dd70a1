import numpy as np
import pytest

from bssworkbench.metrics import separation
from bssworkbench.metrics.separation import MAX_DECIBELS, decibels


def test_a_single_precision_zero_is_the_floor():
    np.testing.assert_allclose(decibels(np.array([0, 100], np.float32)), [-MAX_DECIBELS, 20])


@pytest.mark.parametrize(
    ("p", "expected"), [([[1, 0.1], [0.1, 1]], 0.4), ([[1, 0.1], [1, 10]], 1.21), ([[0, -3], [0.2, 0]], 0)]
)
def test_crosstalk_error_of_worked_examples(p, expected):
    assert separation.crosstalk_error(np.array(p, float)) == pytest.approx(expected)
