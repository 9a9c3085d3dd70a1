"""What users get, from ordinary and from awkward recordings."""

import numpy as np
import psutil
import pytest

from bssworkbench._jit import pool
from bssworkbench.algorithms.spectral.base import StftParameters
from bssworkbench.algorithms.spectral.dominance import mend_ranges
from bssworkbench.base.errors import InputError
from bssworkbench.io.audio import resample
from tests.algorithms.spectral.scenes import (
    AHEAD,
    BATCH,
    LEFT,
    RATE,
    RIGHT,
    finished,
    gain,
    room,
    separate,
    start,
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
def test_degenerate_input_gives_finite_output_of_a_sane_level(name):
    x = room()[0][20_000:36_000]
    tones = np.sin(np.arange(8_000)[:, None] * [0.1, 0.37]) @ [[1, 0.5], [0.4, 1]]
    for signal in (x[:1], x[:300], 0 * x, x[:, [0, 0]], x[:, [0, 1, 1]] * [1, 1, 0], tones):
        assert np.abs(separate(name, signal)).max() <= 3 * np.abs(signal).max()


@pytest.mark.parametrize("name", BATCH)
def test_the_number_of_threads_changes_nothing(name, monkeypatch):
    monkeypatch.setattr(pool, "N_THREADS", 4)
    x, _ = room()
    y = separate(name, x, iterations=12)
    monkeypatch.setattr(pool, "N_THREADS", 1)
    np.testing.assert_array_equal(separate(name, x, iterations=12), y)


def test_fdica_needs_its_alignment_which_can_be_switched_on_afterwards():
    x, images = room()
    algorithm = finished("fdica", x, align=False)
    scrambled = gain(images, algorithm.result().apply(x))
    algorithm.parameters = algorithm.parameters.changed(align=True)
    assert gain(images, algorithm.result().apply(x)) > scrambled + 6


def test_a_swapped_range_of_frequencies_is_mended():
    algorithm = finished("auxiva", room()[0])
    right = algorithm.state.w
    assert not mend_ranges(algorithm.spectra, right, 2)
    w = right.copy()
    w[14:42] = right[14:42, ::-1]
    assert mend_ranges(algorithm.spectra, w, 2)
    assert np.count_nonzero((w != right).any(axis=(1, 2, 3, 4))) <= 4  # those at the edges of bands


def test_fastmnmf_finds_three_voices_with_two_microphones():
    x, images = room((LEFT, RIGHT, AHEAD))
    algorithm = finished("fastmnmf", x, 3, fft_size=2048)
    assert gain(images, algorithm.result().apply(x)) > 3
    assert algorithm.result().filters().taps.shape[:2] == (3, 2)


def test_fastmnmfs_demixer_serves_for_another_recording_at_any_level():
    x, images = room(seconds=16)
    demixer = finished("fastmnmf", x[: 8 * RATE]).result()
    later = demixer.apply(x[8 * RATE :])
    assert gain(images[8 * RATE :], later) > 10
    np.testing.assert_allclose(demixer.apply(1e-6 * x[8 * RATE :]) / 1e-6, later, atol=1e-4)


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
