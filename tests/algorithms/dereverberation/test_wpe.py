import numpy as np
import pytest
from scipy.signal import resample_poly

from bssworkbench.algorithms.demixers.dereverberating import Dereverberator, stacked_past
from bssworkbench.algorithms.dereverberation import frames, wpe
from bssworkbench.dsp.stft import Stft
from tests.algorithms.dereverberation.rooms import dry, in_room, reverberant, sdr
from tests.algorithms.trials import RATE, finish, separate, start, voices


def complex_noise(*shape):
    return np.random.default_rng(0).normal(size=(*shape, 2)).astype(np.float32).view(np.complex64)[..., 0]


def test_the_filter_solves_the_weighted_least_squares_problem():
    x, delay, taps = complex_noise(3, 200, 2), 2, 4
    x[:, 3:] += 0.5j * x[:, :-3, ::-1]
    times = range(delay + taps - 1, 200)
    weights = np.random.default_rng(1).uniform(0.1, 10, (3, len(times))).astype(np.float32)
    G, d = wpe.update(x[:, times], stacked_past(x, delay, taps), weights)
    for f, root in enumerate(np.sqrt(weights)[..., None]):
        past = np.array([np.concatenate([x[f, t - delay - k] for k in range(taps)][::-1]) for t in times])
        solution = np.linalg.lstsq(past * root, x[f, times] * root)[0]
        np.testing.assert_allclose(G[f].conj(), solution, atol=1e-4)
        np.testing.assert_allclose(d[f], x[f, times] - past @ solution, atol=1e-3)


def test_applied_in_blocks_it_equals_the_sum_over_the_whole_spectrogram():
    stft, x = Stft(1024, 256), np.random.default_rng(0).normal(size=(70_000, 2))
    prediction = 0.1 * complex_noise(400, 3, 2, 2)
    spectra = stft.analyse(x)
    wanted = spectra.copy()
    for k in range(3):
        wanted[:, 2 + k :, :400] -= np.einsum("fij,itf->jtf", prediction[:, k], spectra[:, : -2 - k, :400])
    found = Dereverberator(prediction, 2, stft).apply(x)
    assert len(stft.blocks(len(x))) > 2
    whole = stft.synthesise_blocks(lambda frames: wanted[:, frames], *x.shape)
    np.testing.assert_allclose(found[:-1024], whole[:-1024], atol=1e-4)


@pytest.mark.parametrize(("microphones", "gain"), [(1, 3), (2, 9), (4, 9)])
def test_it_brings_a_voice_nearer_to_the_dry_one(microphones, gain):
    x = reverberant(microphones)
    assert sdr(separate("wpe", x)[:, :1]) > sdr(x[:, :1]) + gain


def test_its_error_falls_and_its_filters_do_what_it_does():
    x = reverberant()
    algorithm, errors = start("wpe", x), []
    for _ in range(3):
        errors.append(algorithm.tracks()["prediction-error"])
        algorithm.step()
    assert errors[0] == 0 > errors[1] > errors[2]
    y = algorithm.demixer().apply(x)
    assert np.linalg.norm(algorithm.demixer().filters().apply(x) - y) < 0.1 * np.linalg.norm(y)


@pytest.mark.parametrize("gains", [[1e-12, 1e-12], [1e12, 1e12], [1, 1e-4]])
def test_the_channels_levels_change_nothing(gains):
    x = reverberant()
    y = separate("wpe", x, iterations=1)
    assert np.linalg.norm(separate("wpe", x * gains, iterations=1) / gains - y) < 0.01 * np.linalg.norm(y)


@pytest.mark.parametrize("rate", [2_000, 44_100, 96_000])
def test_it_works_at_any_rate(rate):
    x = resample_poly(reverberant(), rate, RATE)
    y = separate("wpe", x, sample_rate=rate, iterations=2)
    assert sdr(resample_poly(y, RATE, rate)[: len(dry()), :1]) > sdr(resample_poly(x, RATE, rate)[:, :1]) + 1


def test_short_frames_may_reach_far_back():
    x = reverberant()
    y = separate("wpe", x, fft_size=128, delay=8, taps=70, iterations=1)
    assert sdr(y[:, :1]) > sdr(x[:, :1]) + 1


@pytest.mark.parametrize("third", [0, 1], ids=["dead", "copy"])
def test_a_useless_channel_does_no_harm(third):
    x = reverberant()
    assert sdr(separate("wpe", np.c_[x, third * x[:, 0]], iterations=2)[:, :1]) > sdr(x[:, :1]) + 6


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (voices(2) @ [[1, 0.6], [0.7, 1]], "No reverberation"),
        (np.c_[dry(), np.roll(dry(), 3)], "No reverberation"),
        (np.sin(np.outer(np.arange(3 * RATE), [0.1, 0.17])), "No reverberation"),
        (np.random.default_rng(0).normal(size=(2 * RATE, 3)), "No reverberation"),
        (np.zeros((2 * RATE, 2)), "too little"),
        (reverberant()[RATE:][:4_000], "too little"),
        (reverberant()[RATE:][:100], "too little"),
    ],
    ids=["matrix", "anechoic", "tones", "noise", "silence", "short", "under a hop"],
)
def test_what_has_no_reverberation_to_learn_is_left_exactly_as_it_is(x, reason):
    algorithm = finish(start("wpe", x))
    assert reason in algorithm.explanation()
    np.testing.assert_array_equal(algorithm.result().apply(x), x)


def test_a_cut_stays_silent_and_does_not_spoil_the_learning():
    x = reverberant().copy()
    x[30_000:38_000] = 0
    y = separate("wpe", x)
    assert not y[32_000:36_000].any()
    whole = separate("wpe", reverberant())
    assert np.linalg.norm((y - whole)[:29_000]) < 0.3 * np.linalg.norm((x - whole)[:29_000])


def test_cuts_to_faint_noise_do_not_spoil_it_either():
    x, hush = reverberant(), 1e-5 * np.random.default_rng(0).normal(size=(8_000, 2))
    edited = np.concatenate([each for part in np.split(x, [20_000, 33_000, 50_000]) for each in (part, hush)])
    assert sdr(finish(start("wpe", edited)).result().apply(x)[:, :1]) > sdr(x[:, :1]) + 11


def test_a_long_recording_is_learnt_from_its_loud_pieces(monkeypatch):
    monkeypatch.setattr(frames, "_MOST_SECONDS", 16)
    speeches = voices(4)[: 8 * RATE, 1:].T.reshape(8, -1)  # without the voice that it is then tried on
    long = in_room(0.03 * np.pad(speeches, ((0, 0), (4 * RATE, 0))).reshape(-1, 1), 2)
    algorithm, x = finish(start("wpe", long, iterations=2)), reverberant()
    assert np.count_nonzero(algorithm.state.weights[0]) <= 16 * RATE / 256
    assert sdr(algorithm.result().apply(x)[:, :1]) > sdr(x[:, :1]) + 5
