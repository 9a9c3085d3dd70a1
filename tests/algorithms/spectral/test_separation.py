"""What users get, from ordinary and from awkward recordings."""

import numpy as np
import pytest

from bssworkbench._jit import pool
from bssworkbench.io.audio import resample
from tests.algorithms.spectral.scenes import (
    AHEAD,
    BATCH,
    LEFT,
    RATE,
    RIGHT,
    gain,
    room,
    separate,
)

every = pytest.mark.parametrize("name", [*BATCH, "online-iva"])


@every
def test_the_sources_are_separate_and_add_up_to_the_first_microphone(name):
    x, images = room()
    y = separate(name, x)
    assert gain(images, y) > 10
    np.testing.assert_allclose(y.sum(axis=1), x[:, 0], atol=1e-4)


@every
def test_extra_microphones_are_used(name):
    def benefit(talkers):
        x, images = room(talkers, n_microphones=4, rt60=0.2)
        return gain(images, separate(name, x), "sir") - gain(images, separate(name, x[:, :2]), "sir")

    # One placement's figure can move by 3 dB with the processor's rounding.
    placements = (LEFT, RIGHT), (LEFT, AHEAD), (AHEAD, RIGHT), (RIGHT, LEFT)
    assert np.mean([benefit(talkers) for talkers in placements]) > 2


@every
def test_level_gain_and_polarity_change_nothing(name):
    x, _ = room()
    y = separate(name, x)
    for gains in ([1e-4, -1e-7], [32768, 32768]):
        assert np.std(separate(name, x * gains) / gains[0] - y) < 0.03 * y.std()


@every
def test_nearly_duplicate_channels_still_separate(name):
    x, images = room()
    assert gain(images, separate(name, x @ [[1, 1], [0, 0.01]])) > 8


@every
def test_an_empty_upper_band_does_no_harm(name):
    x, images = room()
    wide = np.round(resample(x, RATE, 48_000) * 32768) / 32768
    y = resample(separate(name, wide, 2, 48_000), 48_000, RATE)
    assert gain(images, y) > gain(images, separate(name, x)) - 2


@every
def test_degenerate_input_gives_bounded_outputs_that_add_up_to_the_first_microphone(name):
    x = room()[0][20_000:36_000]
    tones = np.sin(np.arange(8_000)[:, None] * [0.1, 0.37]) @ [[1, 0.5], [0.4, 1]]
    for signal in (x[:1], x[:300], 0 * x, x[:, [0, 0]], x[:, [0, 1, 1]] * [1, 1, 0], tones):
        y = separate(name, signal)
        assert np.abs(y).max() <= 3 * np.abs(signal).max()
        assert np.linalg.norm(y) >= 0.3 * np.linalg.norm(signal[:, 0])
        if signal is not tones or name != "fastmnmf":  # which bounds outputs that are vast and cancel
            assert np.linalg.norm(y.sum(axis=1) - signal[:, 0]) <= 0.05 * np.linalg.norm(signal[:, 0])


@pytest.mark.parametrize("name", BATCH)
def test_the_number_of_threads_changes_nothing(name, monkeypatch):
    monkeypatch.setattr(pool, "N_THREADS", 4)
    x, _ = room()
    y = separate(name, x, iterations=12)
    assert y.std(axis=0).min() > 0.1 * x.std()
    monkeypatch.setattr(pool, "N_THREADS", 1)
    np.testing.assert_array_equal(separate(name, x, iterations=12), y)
