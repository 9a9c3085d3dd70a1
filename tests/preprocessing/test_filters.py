import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from bssworkbench.base.errors import InputError
from bssworkbench.preprocessing.pipeline import Preprocessing
from bssworkbench.preprocessing.recording import load_array

RATE = 400.5
T = np.arange(12_000) / RATE


def filtered(x, **settings):
    return load_array(x, RATE, stages=Preprocessing.parse({"filters": settings}), is_sound=False).x


@pytest.mark.parametrize(
    ("settings", "stopped", "passed"),
    [
        ({"highpass": 1}, [0.2], [4, 100]),
        ({"lowpass": 30}, [90], [1, 10]),
        ({"notch": 50}, [50, 100, 150], [10, 35, 75]),
        ({"highpass": 1, "lowpass": 40, "notch": 60}, [0.2, 60, 120], [10]),
        ({"lowpass": 30, "enabled": False}, [], [90]),
    ],
)
def test_tones_are_stopped_or_passed_without_delay(settings, stopped, passed):
    def tones(frequencies):
        return sum((np.sin(2 * np.pi * f * T[:, None] + [0, 1]) for f in frequencies), np.zeros((len(T), 2)))

    error = filtered(tones(stopped) + tones(passed), **settings) - tones(passed)
    assert np.abs(error[2_000:-2_000]).max() < 0.02


def test_a_filter_that_cannot_be_made_is_refused():
    x = np.random.default_rng(0).normal(size=(1_000, 2))
    with pytest.raises(InputError, match=r"low-pass at 300 Hz is out of range.* below 200\.25 Hz"):
        filtered(x, lowpass=300)
    with pytest.raises(InputError, match="must be above the high-pass"):
        filtered(x, lowpass=1, highpass=40)


def test_filtering_in_blocks_is_scipys_filtering_of_the_whole():
    x = np.random.default_rng(0).normal(size=(70_000, 2))
    sections = butter(4, 5, "highpass", output="sos", fs=RATE)
    whole = sosfiltfilt(sections, x - x.mean(axis=0), axis=0, padtype="even", padlen=round(2 * RATE / 5))
    np.testing.assert_allclose(filtered(x, highpass=5), whole, atol=1e-10)
