from functools import cache

import numpy as np
import pytest
import soxr

import bssworkbench
from bssworkbench.algorithms.auto import moving_covariances
from bssworkbench.algorithms.auto.tracks import find_tracks
from bssworkbench.metrics.separation import decibels
from bssworkbench.mixing.room import RoomMixing
from tests.algorithms import trials

RATE, LENGTH = trials.RATE, 8 * trials.RATE
MICROPHONES = ((2.92, 1.9, 1.2), (3.08, 1.9, 1.2))
# Each talker's first and last place.
ONE_WALKS = (((1.6, 2.4), (3.2, 3.4)), ((4.3, 2.6),) * 2)
THEY_PASS = (((1.7, 2.8), (4.2, 3.0)), ((4.3, 3.2), (1.8, 3.4)))
NOBODY_WALKS = (((1.6, 2.4),) * 2, ((4.3, 2.6),) * 2)


@cache
def scene(ways, turn=0, sway=0.0):
    """x, the images at microphone 1, and the system. With `turn`, each speaks for so many seconds."""
    room = RoomMixing(rt60=0.2, talkers=[(*way[0], 1.4) for way in ways], microphones=MICROPHONES)
    for k, (first, last) in enumerate(ways):
        path, speed = [last] * (first != last), max(np.linalg.norm(np.subtract(first, last)) / 8, 0.1)
        room = room.with_walk(k, path=path, speed=speed, sway=sway)
    system, voices = room.build(len(ways), RATE, 0), trials.voices(2, LENGTH)[:, : len(ways)]
    if turn:
        voices = voices * ((np.arange(LENGTH) // (turn * RATE) % 2)[:, None] == [0, 1])
    x = system.apply(voices)
    return (
        x + 3e-3 * x.std() * np.random.default_rng(0).normal(size=x.shape),
        system.images(voices, 0),
        system,
    )


def accuracy(sources, images):
    """In dB, for the worse talker in the better order. The input has about 0."""
    return max(decibels(images.var(0) / (sources[:, ::step] - images).var(0)).min() for step in (1, -1))


def test_tracks_follow_the_true_delays():
    x, _, system = scene(ONE_WALKS)
    tracks = find_tracks(x, RATE)
    talkers = np.array([system.positions_at(round(sample))[0] for sample in tracks.times])
    paths = np.linalg.norm(talkers[:, :, None] - np.array(MICROPHONES), axis=3)
    true = (paths[..., 1] - paths[..., 0]).T / 343 * RATE
    order = np.argsort(~tracks.walks)
    assert tracks.walks[order].tolist() == [True, False]
    assert np.median(np.abs(tracks.delays[order, :, 1] - true), axis=1).max() < 0.25  # samples


@pytest.mark.parametrize("sway", [0.0, 0.02])
def test_those_who_sit_are_not_taken_to_walk(sway):
    assert find_tracks(scene(NOBODY_WALKS, sway=sway)[0], RATE) is None


def test_a_walker_is_followed_and_the_demixer_repeats_it(tmp_path):
    x, images, _ = scene(ONE_WALKS)
    result = bssworkbench.separate(x, RATE)
    assert accuracy(result.sources, images) > 7
    walker = np.argmax(images[:, 0] @ result.sources) + 1
    assert f"on output {walker} walks. Found 2 sources." in " ".join(result.notes)
    result.demixer.save(tmp_path / "w.npz")
    np.testing.assert_array_equal(
        bssworkbench.load_demixer(tmp_path / "w.npz").apply(x, RATE), result.sources
    )


def test_still_gives_one_filter():
    result = bssworkbench.separate(scene(ONE_WALKS)[0][: 4 * RATE], RATE, n_sources=2, movement="still")
    assert result.state.demixer.kind != "tracking"


def test_talkers_who_pass_each_other_keep_their_outputs():
    x, images, _ = scene(THEY_PASS)
    assert accuracy(bssworkbench.separate(x, RATE).sources, images) > 5


def test_talkers_in_turn_are_not_one_who_leaps():
    x, images, _ = scene(ONE_WALKS, turn=2)
    assert accuracy(bssworkbench.separate(x, RATE).sources, images) > 7


def test_a_lone_walker_is_one_source():
    x, images, _ = scene(THEY_PASS[:1])
    assert bssworkbench.separate(x, RATE).sources.shape == images.shape


def test_a_reflection_beside_a_lone_walker_is_not_a_second_talker():
    direct = scene(THEY_PASS[:1])[0]
    reflected = np.c_[np.roll(direct[:, 0], 20), np.roll(direct[:, 1], 22)]
    assert len(find_tracks(direct + 0.9 * reflected, RATE).delays) == 1


def test_two_who_walk_in_line_from_side_to_side_are_not_taken_for_a_matrix_mixture():
    x, _, _ = scene((THEY_PASS[0], ((1.0, 3.3), (4.9, 3.6))))
    assert bssworkbench.separate(x, RATE, n_sources=2).state.demixer.follows_walks


def test_another_rate_unequal_gains_a_dropout_and_several_chunks(monkeypatch):
    monkeypatch.setattr(moving_covariances, "_CHUNK", 20)
    x, images = (soxr.resample(each, RATE, 22_050) for each in scene(ONE_WALKS)[:2])
    x[60_000:75_000] = images[60_000:75_000] = 0
    assert accuracy(1e3 * bssworkbench.separate(x * [1e-3, 0.02], 22_050, microphone=1).sources, images) > 7
