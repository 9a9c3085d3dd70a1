import numpy as np
import pytest
from scipy.signal import fftconvolve, lfilter

from bssworkbench.dsp.stft import Stft
from bssworkbench.metrics import blind
from bssworkbench.metrics.verdict import judge
from tests.benchmarks.mixtures import melody
from tests.benchmarks.verdicts import ringing

RATE = 16_000
MATRIX = np.array([[1, 0.6], [0.7, 1]])


def bursts(n, seconds=6, seed=0):
    """(samples, n) noises that swell and fade independently, like syllables."""
    rng = np.random.default_rng(seed)
    envelopes = rng.exponential(size=(seconds * 5, n)).repeat(RATE // 5, axis=0) ** 2
    return rng.normal(size=envelopes.shape) * envelopes


def echoing(signal, seed):
    rng = np.random.default_rng(seed)
    return fftconvolve(signal, rng.normal(size=600) * np.exp(-np.arange(600) / 150))[: len(signal)]


def in_room(sources):
    """The mixture at two microphones, and the sources' images at the first."""
    images = np.array([[echoing(s, [k, m]) for k, s in enumerate(sources.T)] for m in range(2)])
    return images.sum(axis=1).T, images[0].T


def split_by_direction(x):
    """Binary masks: outputs that never share a bin, whatever the sources are."""
    stft = Stft(1024, 256)

    def masked(spectra):
        cross = spectra[0] * spectra[1].conj()
        mask = np.angle(cross / cross.mean(axis=0)) > 0
        return spectra[0] * np.array([mask, ~mask])

    return stft.filter(x, masked, 2)


@pytest.mark.parametrize(
    ("leak", "outcome"), [(0.03, "separated"), (0.15, "separated"), (0.35, "doubtful"), (0.9, "failed")]
)
def test_the_verdict_falls_as_the_leak_grows(leak, outcome):
    x, images = in_room(bursts(2))
    verdict = judge(x, images + leak * images[:, ::-1], RATE)
    assert verdict.outcome == outcome
    assert verdict.sentence.startswith(outcome.capitalize())
    assert bool(verdict.cause) == bool(verdict.advice) == (outcome != "separated")


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_level_does_not_matter(scale):
    x, images = in_room(bursts(2))
    assert judge(x * scale, images * scale, RATE) == judge(x, images, RATE)


@pytest.mark.parametrize("kind", ["noises", "tones"])
def test_steady_sources_fail_even_when_masks_set_the_outputs_apart(kind):
    rng, t = np.random.default_rng(0), np.arange(4 * RATE)[:, None] / RATE
    x, _ = in_room(rng.normal(size=(len(t), 2)) if kind == "noises" else np.sin(2 * np.pi * t * [440, 1_000]))
    verdict = judge(x, split_by_direction(x + 1e-3 * rng.normal(size=x.shape)), RATE)
    assert (verdict.outcome, "steady" in verdict.cause) == ("failed", True)


def test_music_that_is_split_under_a_ringing_phone_is_no_success():
    rng = np.random.default_rng(0)
    music, phone = melody(rng, 5 * RATE), ringing(rng, 5 * RATE)
    x, images = in_room(np.c_[music / music.std(), phone / phone.std()])
    part = echoing(images[:, 0], seed=9)
    part *= 0.6 * images[:, 0].std() / part.std()
    assert judge(x, images, RATE).outcome == "separated"
    assert judge(x, images + np.c_[-part, part], RATE).outcome != "separated"


def test_a_source_that_is_parted_from_its_echo_has_failed_but_not_a_faint_one_beside_it():
    x, images = in_room(bursts(2))
    loud, faint = (images / images.std(axis=0)).T
    echo = np.roll(echoing(loud, seed=5), 800)
    assert "own echo" in judge(x, np.c_[loud, 0.2 * echo / echo.std()], RATE).finding
    assert judge(x, np.c_[loud, 0.2 * faint + 0.02 * loud], RATE).outcome != "failed"


def test_masks_that_cut_up_drifting_sources_have_failed():
    x, _ = in_room(bursts(2))
    t = np.arange(len(x))
    x[:, 1] = np.interp(t * 1.0001, t, x[:, 1])
    stft = Stft(1024, 256)

    def masked(spectra):
        phases = np.angle(spectra[0] * spectra[1].conj()) + 2 * np.pi / 3 * np.arange(3)[:, None, None]
        masks = np.exp(3 * np.cos(phases))
        return spectra[0] * masks / masks.sum(axis=0)

    verdict = judge(x, stft.filter(x, masked, 3), RATE)
    assert (verdict.outcome, "cut into pieces" in verdict.finding) == ("failed", True)


@pytest.mark.parametrize("kind", ["distribution", "spectrum"])
def test_a_matrix_can_separate_steady_sources(kind):
    rng = np.random.default_rng(0)
    s = rng.uniform(-1, 1, (3_000, 2)) if kind == "distribution" else rng.normal(size=(2 * RATE, 2))
    if kind == "spectrum":
        s = np.c_[lfilter([1], [1, -0.9], s[:, 0]), lfilter([1], [1, 0.9], s[:, 1])]
    assert judge(s @ MATRIX, s, RATE).outcome == "separated"
    assert judge(s @ MATRIX, s @ [[1, -1], [1, 1]], RATE).outcome == "failed"


def test_a_matrix_that_only_parts_the_sound_from_faint_noise_is_no_success():
    rng = np.random.default_rng(0)
    sound = bursts(1)[:, 0]
    y = np.c_[sound / sound.std() + rng.normal(size=len(sound)), 0.2 * rng.normal(size=len(sound))]
    assert judge(y @ MATRIX, y, RATE).outcome == "doubtful"


def test_tone_generators_are_no_success_even_if_a_matrix_parts_them():
    tones = np.sin(2 * np.pi * np.arange(RATE)[:, None] / RATE * [440, 1_000])
    assert judge(tones @ MATRIX, tones, RATE).outcome == judge(tones, tones, RATE).outcome == "doubtful"


def test_tracks_that_were_already_apart():
    s = bursts(3)
    kept, spoilt = judge(s, s[:, ::-1], RATE), judge(s, s + 0.4 * s[:, [1, 2, 0]], RATE)
    assert (kept.outcome, spoilt.outcome) == ("separated", "failed")
    assert "already apart" in kept.finding and "already apart" in spoilt.finding


@pytest.mark.parametrize("seconds", [0.2, -1.3])
def test_recorders_that_are_not_lined_up_do_not_pass_for_tracks_that_are_apart(seconds):
    x, _ = in_room(bursts(2))
    x[:, 1] = np.roll(x[:, 1], round(seconds * RATE))
    verdict = judge(x, x, RATE)
    assert (verdict.outcome, "not lined up" in verdict.cause) == ("failed", True)


def test_a_spare_output_of_echo_does_not_spoil_two_sources():
    x, images = in_room(bursts(2))
    echo = echoing(images[:, 0], seed=5)
    spare = 0.3 * (images[:, 0].std() * echo / echo.std() + images[:, 0])
    y = np.c_[images + 0.1 * images[:, ::-1], spare]
    assert judge(np.c_[x, echoing(x[:, 0], seed=6)], y, RATE).outcome == "separated"


def test_an_output_that_was_emptied_is_doubted():
    x, images = in_room(bursts(2))
    assert judge(x, images * [1, 0.01], RATE).outcome == "doubtful"


def test_one_source_is_a_success_only_if_noise_was_removed():
    x, image = in_room(bursts(1))
    noisy = x + 0.5 * x.std() * np.random.default_rng(1).normal(size=x.shape)
    verdicts = judge(x, image, RATE), judge(noisy, noisy[:, :1], RATE), judge(noisy, image, RATE)
    assert [each.outcome for each in verdicts] == ["doubtful", "doubtful", "separated"]
    assert all("one source was found" in each.finding for each in verdicts)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_silent_and_broken_outputs_fail(value):
    x, _ = in_room(bursts(2, 1))
    assert judge(x, np.full_like(x, value), RATE).outcome == "failed"


@pytest.mark.parametrize(("rate", "length"), [(1_000, 256), (16_000, 1_600), (384_000, 38_400)])
def test_the_shortest_recordings_can_be_judged(rate, length):
    x = np.random.default_rng(0).normal(size=(length, 2)) @ MATRIX
    assert judge(x, x, rate).outcome == "failed"


def test_causes_are_named():
    s = bursts(2)
    x, _ = in_room(s)
    t = np.arange(len(x))
    noisy = x + 2 * x.std() * np.random.default_rng(1).normal(size=x.shape) / 3
    drifting = np.c_[x[:, 0], np.interp(t * 1.001, t, x[:, 0])]
    for heard, word in [(x[:RATE], "short"), (noisy, "Noise"), (drifting, "drift"), (x, "One matrix")]:
        assert word in judge(heard, heard @ MATRIX, RATE).cause


def test_excerpts_are_bounded_and_hold_a_rare_talker():
    y = np.random.default_rng(0).normal(size=(600_000, 2)) * [1, 0.01]
    y[123_000:124_000, 1] *= 100
    pieces = blind.excerpts(y, 1_000, 2)
    assert sum(len(y[piece]) for piece in pieces) <= 40_000
    assert any(piece.start <= 123_500 < piece.stop for piece in pieces)
    assert pieces[0].start < 60_000 and pieces[-1].stop > 540_000
