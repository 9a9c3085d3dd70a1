import numpy as np
import pytest

from bssworkbench.algorithms.demixers.tracking import TrackingDemixer
from bssworkbench.metrics.separation import decibels
from tests.algorithms import trials

HALF = 16_000
DELAYS = np.array([[-2, 1], [3, -2]])  # at the second microphone: [moment, source]
LEVELS = np.array([0.5, 3.0])
SOURCES = trials.voices(2)[HALF : 3 * HALF]


def scene():
    """The demixer of the true covariances, and the images [sample, source, microphone]."""
    steering = np.exp(-2j * np.pi * (DELAYS[..., None] * [0, 1])[..., None] * np.arange(257) / 512)
    covariances = steering[:, :, :, None] * steering[:, :, None].conj() + 1e-3 * np.eye(2)[..., None]
    demixer = TrackingDemixer(covariances.real + covariances.imag, LEVELS, 0, HALF, 512, 128)
    delayed = np.empty_like(SOURCES)
    for moment, source in np.ndindex(2, 2):
        half = slice(moment * HALF, (moment + 1) * HALF)
        delayed[half, source] = np.roll(SOURCES[:, source], DELAYS[moment, source])[half]
    return demixer, np.stack([SOURCES, delayed], axis=2) * LEVELS


def accuracy(y, images):
    return decibels(images.var(axis=0) / (y - images).var(axis=0)).min()


@pytest.mark.parametrize("microphone", [0, 1])
def test_each_moment_is_separated_with_its_own_covariances(microphone):
    demixer, images = scene()
    assert accuracy(demixer.project_back(microphone).apply(images.sum(axis=1)), images[..., microphone]) > 12


def test_a_part_of_the_recording_gets_its_own_moments():
    demixer, images = scene()
    x, wanted = images[HALF:].sum(axis=1), images[HALF:, :, 0]
    assert accuracy(demixer.from_sample(HALF).apply(x), wanted) > 12
    assert accuracy(demixer.at_sample(HALF).apply(x), wanted) > 12
    assert accuracy(demixer.at_sample(0).apply(x), wanted) < 3


def test_the_outputs_add_up_to_the_microphone_and_silence_stays_silent():
    demixer, images = scene()
    x = images.sum(axis=1) * (np.arange(2 * HALF) > HALF)[:, None]
    y = demixer.reordered([1, 0]).apply(x)
    np.testing.assert_allclose(y.sum(axis=1), x[:, 0], atol=1e-3 * x.std())
    np.testing.assert_allclose(y[:, ::-1], demixer.apply(x), atol=1e-3 * x.std())
    assert not y[: HALF - 512].any()
