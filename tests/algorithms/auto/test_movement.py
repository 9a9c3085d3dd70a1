from functools import cache

import numpy as np
import pytest
import soxr

import bssworkbench
from bssworkbench import InputError
from bssworkbench.algorithms.auto.change_points import SpatialFrames, change_points
from bssworkbench.algorithms.auto.talkers import Voice, count_talkers, matching_orders
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.metrics.separation import decibels
from tests.algorithms import trials

RATE, SECONDS = 8_000, 20
TIME = np.arange(SECONDS * RATE) / RATE


@cache
def voices(n=2):
    speech = soxr.resample(trials.voices(n, 160_000), trials.RATE, RATE)
    return np.concatenate([speech, np.roll(speech, 3 * RATE, axis=0) * (-1) ** np.arange(n)])


def heard_from(place, signal, n_microphones):
    """(samples, microphones), through the place's own direct path and tail of decaying noise."""
    taps = np.random.default_rng(place + 10).normal(size=(n_microphones, 1, 800)) * np.geomspace(1, 1e-3, 800)
    taps *= 0.5 / np.linalg.norm(taps, axis=2, keepdims=True)
    taps[np.arange(n_microphones), 0, 12 + place * np.arange(n_microphones)] += 1
    return FirMatrix(taps).apply(signal[:, None])


def scene(places, moves_at, n_microphones=2, sources=None):
    """Each talker has a place before and after: x, and the images at microphone 1."""
    sources = voices(len(places)) if sources is None else sources
    before = moves_at > TIME
    images = np.array(
        [
            heard_from(first, source * before, n_microphones)
            + heard_from(then, source * ~before, n_microphones)
            for (first, then), source in zip(places, sources.T, strict=True)
        ]
    )
    noise = 3e-3 * images.std() * np.random.default_rng(0).normal(size=images.shape[1:])
    return images.sum(axis=0) + noise, images[..., 0].T


def accuracy(sources, images):
    """In dB, for the worst talker in the better order."""
    return max(decibels(images.var(0) / (sources[:, ::step] - images).var(0)).min() for step in (1, -1))


def changes(x, n_sources):
    return np.divide(change_points(SpatialFrames(x, RATE), n_sources, slice(0, len(x))), RATE)


def test_a_move_is_found_to_a_fraction_of_a_second():
    assert changes(scene([(-2, 0), (2, 2)], 11.3)[0], 2) == pytest.approx([11.3], abs=0.3)


def test_a_change_of_turn_is_not_a_move():
    in_turn = voices() * np.c_[TIME < 10, TIME > 10]
    assert changes(scene([(-2, -2), (2, 2)], 10, 3, in_turn)[0], 2).size == 0


@pytest.mark.parametrize(
    ("places", "n_microphones"), [([(-2, 0), (2, 2)], 2), ([(-2, 3), (1, 1)], 3), ([(-2, 1), (2, -1)], 2)]
)
def test_each_talker_stays_on_one_output_through_a_move(places, n_microphones, tmp_path):
    x, images = scene(places, 11.3, n_microphones)
    result = bssworkbench.separate(x, RATE, microphone=1)
    assert result.sources.shape == images.shape
    assert accuracy(result.sources, images) > 12
    assert "moves at 0:11." in " ".join(result.notes)
    result.demixer.save(tmp_path / "w.npz")
    np.testing.assert_array_equal(
        bssworkbench.load_demixer(tmp_path / "w.npz").apply(x, RATE), result.sources
    )


def test_a_still_recording_gets_the_single_filter():
    x, _ = scene([(-2, -2), (2, 2)], 10)
    found, told = (bssworkbench.separate(x, RATE, movement=choice) for choice in ("auto", "still"))
    np.testing.assert_array_equal(found.sources, told.sources)


def test_the_finding_can_be_overruled():
    x, images = scene([(-2, 0), (2, 2)], 11.3)
    assert bssworkbench.separate(x, RATE, n_sources=2, movement="still").state.demixer.kind == "spectral"
    told = bssworkbench.separate(x, RATE, n_sources=2, moves=[11.25], microphone=1)
    assert told.state.demixer.changes == (90_000,)
    assert accuracy(told.sources, images) > 12
    with pytest.raises(InputError, match=r"moves: should be rising times in the 20\.0 s"):
        bssworkbench.separate(x, RATE, moves=[25])


def test_three_voices_in_turn_on_two_microphones_are_not_two_who_move():
    sources = voices(4)[:, [0, 1, 3]] * np.c_[TIME < 10, TIME >= 0, TIME > 10]
    x, _ = scene([(-2, -2), (0, 0), (2, 2)], 10, sources=sources)
    assert bssworkbench.separate(x, RATE).sources.shape[1] == 3


def test_digital_silence_gets_no_filter_of_its_own():
    x = scene([(-2, -2), (2, 2)], 10)[0] * (TIME > 10)[:, None]
    result = bssworkbench.separate(x, RATE, n_sources=2, moves=[9])
    assert len(result.state.demixer.stretches(len(x))) == 1
    assert "No move could be followed" in " ".join(result.notes)


def test_only_the_same_voice_afterwards_is_the_same_talker():
    a, b, _, c = voices(4).T
    early, late = TIME < 10, TIME > 10

    def count(*outputs):
        return count_talkers([Voice.of(heard_from(k, y, 1)[:, 0], RATE) for k, y in enumerate(outputs)])

    assert count(a * early, b, a * late) == 2
    assert count(a * early, b, c * late) == 3


def test_a_talker_who_is_silent_for_a_stretch_is_found_again():
    random = np.random.default_rng(0)
    places = random.normal(size=(5, 64, 3, 2)) @ [1, 1j]
    places /= np.linalg.norm(places, axis=2, keepdims=True)
    a, b, c = (Voice.of(y, RATE) for y in voices(3).T)
    echo = Voice.of(0.05 * voices(3)[:, 0], RATE)
    directions = [places[[0, 1, 2]], places[[3, 1, 0]], places[[2, 4, 1]]]
    orders = matching_orders(directions, [[a, b, c], [echo, b, a], [c, a, b]])
    assert np.array(orders).tolist() == [[0, 1, 2], [2, 1, 0], [1, 2, 0]]


def test_isolated_tracks_come_out_as_they_went_in():
    x = voices(3)[: 8 * RATE] * [1, 0.1, 1]
    np.testing.assert_allclose(bssworkbench.separate(x, RATE).sources, x - x.mean(axis=0), atol=1e-9)


def test_a_clean_track_is_untouched_while_its_leak_is_cancelled():
    far, near = (voices() - voices().mean(axis=0))[: 10 * RATE].T
    x = np.c_[far, near + 0.5 * heard_from(0, far, 1)[:, 0]]
    sources = bssworkbench.separate(x, RATE).sources
    np.testing.assert_allclose(sources[:, 0], far - far.mean(), atol=1e-5)
    assert decibels(near.var() / (sources[:, 1] - near).var()) > 20
