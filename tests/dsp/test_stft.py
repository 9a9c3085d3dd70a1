import threading

import numpy as np
import pytest

from bssworkbench.algorithms.demixers.spectral import SpectralDemixer
from bssworkbench.base.cancel import Cancelled, cancellable
from bssworkbench.base.errors import InputError
from bssworkbench.dsp.stft import Stft, fft_size_near


def synthesise(stft, spectra, n_samples):
    return stft.synthesise_blocks(lambda frames: spectra[:, frames], n_samples, len(spectra))


@pytest.mark.parametrize("seed", range(12))
def test_any_window_hop_and_length_reconstruct(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(16, 3000))
    stft = Stft(size, int(rng.integers(size // 9, size // 2 + 1)))
    x = rng.normal(size=([1, 7, size, 150_001][seed % 4], 3))
    np.testing.assert_allclose(synthesise(stft, stft.analyse(x), len(x)), x, atol=3e-6)


def test_a_frame_is_the_windowed_transform_of_the_samples_that_end_with_it():
    x = np.random.default_rng(0).normal(size=(100_000, 2))
    spectra = Stft(1024, 256).analyse(x)
    for frame in (3, 127, 128, 300):
        samples = x[: (frame + 1) * 256][-1024:].T
        np.testing.assert_allclose(spectra[:, frame], np.fft.rfft(samples * np.hanning(1025)[:-1]), atol=1e-4)


def test_filtering_in_blocks_equals_filtering_the_whole():
    rng = np.random.default_rng(0)
    stft, x, gains = Stft(512, 128), rng.normal(size=(100_000, 2)), rng.random(257, np.float32)
    whole = synthesise(stft, stft.analyse(x) * gains, len(x))
    np.testing.assert_array_equal(stft.filter(x, lambda spectra: spectra * gains, 2), whole)


@pytest.mark.parametrize(("size", "hop"), [(32, 8), (33, 16), (30, 7)])
def test_a_demixers_filters_are_its_impulse_response_averaged_over_a_hop(size, hop):
    rng = np.random.default_rng(0)
    demixer = SpectralDemixer(rng.normal(size=(size // 2 + 1, 3, 2, 2)) @ [1, 1j], size, hop)
    responses = []
    for moment in range(size, size + hop):
        impulse = np.zeros((4 * size, 2))
        impulse[moment, 1] = 1
        responses.append(demixer.apply(impulse)[moment - size + 1 : moment + size].T)
    filters = demixer.filters()
    assert filters.origin == size - 1
    np.testing.assert_allclose(filters.taps[:, 1], np.mean(responses, axis=0), atol=1e-6)


@pytest.mark.parametrize("hop", [31, 513])
def test_a_hop_too_short_or_too_long_for_the_window_is_refused(hop):
    with pytest.raises(InputError, match="hop: should be 32 to 512"):
        Stft(1024, hop)


def test_it_can_be_cancelled():
    request = threading.Event()
    request.set()
    with cancellable(request), pytest.raises(Cancelled):
        Stft(64, 16).analyse(np.zeros((1000, 2)))


def test_quick_sizes():
    assert [fft_size_near(n) for n in (0.5, 4096, 11_290, 1e7)] == [16, 4096, 12_288, 262_144]
