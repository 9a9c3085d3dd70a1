import numpy as np
import pytest
from scipy.signal import lfilter

from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.evaluation.curves import feedback_error, fidelity, peak_gain
from bssworkbench.experiment.run.state import HistoryPoint
from bssworkbench.experiment.scene import Sources, Truth
from bssworkbench.mixing.filters import FirMixing
from tests.algorithms.trials import RATE, voices

CHANNEL = FirMixing().build(2, RATE, 0)


def moment(demixer):
    return HistoryPoint(0, 0, demixer, {}, None, Truth(Sources(voices(2), ("1", "2")), CHANNEL), None)


def test_eq_19_is_zero_for_the_ideal_filters_and_counts_an_echo():
    a, cross = CHANNEL.filters.taps, np.zeros((2, 2, 400))
    for i, j in (0, 1), (1, 0):
        cross[i, j] = -lfilter(a[i, j], a[j, j], np.eye(400)[0])
    echoed = cross + 0.25 * np.roll(cross, 3, axis=2)
    errors = feedback_error([moment(FeedbackDemixer(np.ones(2), taps)) for taps in (cross, echoed)])
    np.testing.assert_allclose(errors[:, 0], [0, 0.5], atol=0.02)


def test_fidelity_is_the_match_of_the_signals():
    demixer = FirDemixer.from_matrix(np.diag([0.9, 1.2]))
    y = demixer.apply(CHANNEL.apply(voices(2)))
    images = np.column_stack([CHANNEL.images(voices(2), i)[:, i] for i in range(2)])
    expected = 10 * np.log10(np.sum(images**2, axis=0) / np.sum((y - images) ** 2, axis=0))
    np.testing.assert_allclose(fidelity([moment(demixer)])[0], expected, atol=0.2)


def test_peak_gain_is_that_of_the_loudest_frequency():
    assert peak_gain([moment(FirDemixer(np.eye(2)[..., None] * [5, -5]))])[0, 0] == pytest.approx(20)
