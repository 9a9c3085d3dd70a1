import numpy as np
import pytest

from bssworkbench.dsp.spectrograms import short_stft, spectrogram_overlap
from tests.algorithms.trials import RATE, voices


def measure(y):
    return spectrogram_overlap(y, RATE, np.ones(short_stft(RATE).n_bins))


def test_rises_with_cross_talk_to_zero_for_equal_outputs():
    values = [measure(voices(2) @ [[1, leak], [leak, 1]]) for leak in (0, 0.03, 0.1, 0.3, 1)]
    assert np.all(np.diff(values) > 0)
    assert values[-1] == pytest.approx(0, abs=1e-4)


def test_ignores_gain_and_colour():
    y = voices(2).copy()
    y[1:, 0] -= 0.5 * voices(2)[:-1, 0]
    assert measure(y * [1e-3, 10]) == pytest.approx(measure(voices(2)), abs=0.02)
