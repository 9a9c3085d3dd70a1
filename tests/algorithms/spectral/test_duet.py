import numpy as np
import pytest

from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.dsp.stft import Stft
from tests.algorithms.spectral.scenes import RATE, finished, gain
from tests.algorithms.trials import voices


def delayed(gains, delays):
    """(the mixture, its sources): microphone 1 hears each as it is, and microphone 2 scaled and delayed."""
    sources = voices(len(gains), 5 * RATE)
    second = np.array(gains) * np.exp(-1j * np.linspace(0, np.pi, 513)[:, None] * delays)
    return FirMatrix.from_response(np.stack([np.ones_like(second), second], 1), 512).apply(sources), sources


@pytest.mark.parametrize(
    ("gains", "delays"),
    [
        ([1.1, 0.9, 1.0], [-0.9, 0.8, 0.1]),  # close microphones, as in the paper
        ([0.6, 1.0, 1.0, 1.5], [-31.5, 2.0, 17.25, 40.0]),  # the phases wrap many times
        ([0.2, -1.0, 3.0], [0.0, 0.0, 0.0]),  # a matrix
    ],
)
def test_it_finds_each_gain_and_delay_and_more_sources_than_microphones(gains, delays):
    x, sources = delayed(gains, delays)
    algorithm = finished("duet", x, len(gains))
    found = np.column_stack(algorithm.peaks())
    for a, delay in zip(gains, delays, strict=True):
        assert np.any((np.abs(found[:, 0] / a - 1) < 0.1) & (np.abs(found[:, 1] - delay) < 0.15))
    assert gain(sources, algorithm.result().apply(x)) > 8


def test_the_mask_is_the_papers_and_further_microphones_only_receive_it():
    x, _ = delayed([0.5, 1.0, 2.0], [-3.0, 0.5, 2.0])
    x = (x / x.std(axis=0))[:, [0, 1, 0]] * [1, 1, -2]
    algorithm, stft = finished("duet", x, 3), Stft(1024, 256)
    a, delay = (values[:, None, None] for values in algorithm.peaks())

    def masked(spectra):
        misfits = np.abs(a * np.exp(-1j * np.linspace(0, np.pi, 513) * delay) * spectra[0] - spectra[1]) ** 2
        return (np.argmin(misfits / (1 + a**2), axis=0) == np.arange(3)[:, None, None]) * spectra[2]

    expected = stft.filter(x, masked, 3)
    error = algorithm.result().project_back(2).apply(x) - expected
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(expected)
