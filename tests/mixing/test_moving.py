"""A moving talker's sound, against geometry, a direct sum and the fixed room."""

import itertools

import numpy as np
import pytest
from scipy.signal import butter, hilbert, sosfilt

from bssworkbench.base.errors import InputError
from bssworkbench.mixing import acoustics
from bssworkbench.mixing.room import RoomMixing

RATE, C, LATE = 16_000, 343.0, 40 / 16_000
MICROPHONES = [(1.0, 2.0, 1.5), (1.1, 2.3, 1.2)]


def room(rt60=0.0, talker=(2.0, 2.0, 1.5), **walk):
    walks = [{"talker": 1, **walk}] if walk else []
    return RoomMixing.parse({"rt60": rt60, "talkers": [talker], "microphones": MICROPHONES, "walks": walks})


def heard(mixing, source, rate=RATE):
    return mixing.build(1, rate, 0).apply(source[:, None])


def tones(seconds, hertz=(310, 1_130, 2_900)):
    """A source that is known at any time, not only at its samples."""
    return np.sin(2 * np.pi * np.multiply.outer(seconds, hertz)).sum(axis=-1)


def noise(n):
    return sosfilt(
        butter(4, (100, 5_000), "band", fs=RATE, output="sos"), np.random.default_rng(0).normal(size=n)
    )


def error_db(x, wanted):
    return 10 * np.log10(np.sum((x - wanted) ** 2) / np.sum(wanted**2))


@pytest.mark.parametrize("rate", [8_000, 44_100])
def test_a_receding_talker_has_the_delay_the_doppler_shift_and_the_level_of_geometry(rate):
    t = np.arange(rate) / rate
    x = heard(room(path=[[5.5, 2]], speed=3), np.sin(2 * np.pi * 1_000 * t), rate)[:, 0]
    emitted = (t - 40 / rate - 1 / C) / (1 + 3 / C)  # solves t = emitted + (1 + 3 emitted) / c
    middle = slice(rate // 5, -rate // 5)
    assert error_db(x[middle], (np.sin(2 * np.pi * 1_000 * emitted) / (1 + 3 * emitted))[middle]) < -55
    hertz = np.polyfit(t[middle], np.unwrap(np.angle(hilbert(x)))[middle], 1)[0] / (2 * np.pi)
    assert hertz == pytest.approx(1_000 / (1 + 3 / C), abs=0.01)  # 1000 (1 - v / c) is 0.08 Hz lower


def test_a_reverberant_walk_is_the_direct_sum_over_every_wave():
    size, rt60, start, velocity = np.array([6, 5, 3.0]), 0.15, np.array([2, 2, 1.5]), np.array([0.6, 0.8, 0])
    mixing = room(rt60, path=[[3.5, 4]], speed=1)
    x = heard(mixing, tones(np.arange(RATE) / RATE))[8_000:12_000:37, 1]
    t = np.arange(8_000, 12_000, 37)[:, None] / RATE - LATE

    def solved(delay_from):
        delays = 0 * t
        for _ in range(6):
            delays = delay_from(start + (t - delays)[..., None] * velocity)
        return delays

    # Allen and Berkley's images, and Eyring's walls
    n, q = (
        np.array(each)
        for each in zip(*itertools.product(np.ndindex(5, 5, 9), np.ndindex(2, 2, 2)), strict=True)
    )
    n = n - (2, 2, 4)
    reflection = np.exp(-12 * np.log(10) * 90 / (C * 126 * rt60))
    delays = solved(lambda p: np.linalg.norm((1 - 2 * q) * p + 2 * n * size - MICROPHONES[1], axis=-1) / C)
    gains = reflection ** (abs(n - q) + abs(n)).sum(axis=1) / (C * delays)
    wanted = (gains * np.clip((0.052 - delays) / 0.004, 0, 1) * tones(t - delays)).sum(axis=1)
    times, signs, directions = acoustics.plane_waves(mixing.size, rt60)
    arriving = times + directions[:, 1] @ (MICROPHONES[1] - size / 2) / C
    delays = solved(lambda p: arriving + np.vecdot(directions[:, 0], p - size / 2) / C)
    late = (signs * acoustics.late_gains(mixing.size, rt60, delays) * tones(t - delays)).sum(axis=1)
    assert error_db(x, wanted + late) < -50 < error_db(x, wanted) - 20


def test_setting_off_turning_and_stopping_make_no_click_and_no_comb():
    t = np.arange(2 * RATE) / RATE
    walk = room(path=[[2.5, 2], [2.5, 2.5]], speed=1.4, start=0.5, then="stop")
    x = heard(walk, np.sin(2 * np.pi * 4_000 * t))[:, 0]
    distance = np.linalg.norm(walk.routes.at(t - LATE - 0.004)[:, 0] - MICROPHONES[0], axis=1)
    assert (np.abs(hilbert(x)) * distance)[2_000:-2_000] == pytest.approx(1, abs=0.02)
    x = heard(walk.changed(rt60=0.2), np.sin(2 * np.pi * 500 * t))[:, 0]
    splatter = sosfilt(butter(8, 1_500, "high", fs=RATE, output="sos"), x)
    assert np.abs(splatter[5_000:]).max() < 1e-3 * np.abs(x).max()


def test_before_and_after_a_walk_it_is_the_fixed_room_and_a_slow_walk_is_nearly_so():
    source = noise(2 * RATE)
    x = heard(room(0.2, path=[[2.5, 2]], speed=1, start=0.5, then="stop"), source)
    np.testing.assert_allclose(x[:7_000], heard(room(0.2), source)[:7_000], atol=1e-12)
    np.testing.assert_allclose(x[21_000:], heard(room(0.2, (2.5, 2, 1.5)), source)[21_000:], atol=1e-12)
    assert error_db(heard(room(0.2, sway=1e-6), source), heard(room(0.2), source)) < -35


def test_the_truth_is_what_was_mixed():
    walks = [{"talker": 1, "path": [[1, 4]], "speed": 1}, {"talker": 2, "sway": 0.1}]
    system = RoomMixing.parse({"walks": walks, "close_distance": 0.3}).build(2, RATE, 0)
    sources = noise(2 * RATE).reshape(2, -1).T
    x = system.apply(sources)
    np.testing.assert_allclose(system.images(sources, 1).sum(axis=1), x[:, 1], atol=1e-9)
    np.testing.assert_allclose(system.stretch(sources, 5_001, 9_000), x[5_001:9_000], atol=1e-4)
    samples = range(4_000, RATE, 601)
    by_taps = [
        np.einsum("mjk,kj->m", (a := system.filters_at(n).taps), sources[n::-1][: a.shape[2]])
        for n in samples
    ]
    assert error_db(np.array(by_taps), x[samples]) < -40
    talkers, microphones = system.positions_at(RATE)
    assert np.linalg.norm(talkers - microphones, axis=1) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("then", "places"),
    [
        ("stop", [(3, 3), (3, 3)]),
        ("turn-back", [(3, 2.5), (2.5, 2)]),
        ("go-round", [(2.646, 2.646), (2.086, 2)]),
    ],
)
def test_a_talker_keeps_to_the_path_at_the_speed(then, places):
    routes = room(path=[[3, 2], [3, 3]], speed=0.5, start=1, then=then).routes
    found = routes.at(np.array([0.5, 2, 4, 6, 8]))[:, 0, :2]
    np.testing.assert_allclose(found, [(2, 2), (2.5, 2), (3, 2.5), *places], atol=1e-3)


def test_a_sway_fills_its_radius_and_no_more():
    distances = np.linalg.norm(room(sway=0.1).routes.at(np.arange(0, 60, 0.05))[:, 0] - (2, 2, 1.5), axis=1)
    assert distances[0] == 0 and 0.09 < distances.max() <= 0.1


@pytest.mark.parametrize(
    ("walk", "message"),
    [
        (
            {"path": [[3, 3], [7, 1]]},
            r"talker 1, at point 2 of their path, \[7.0, 1.0\], would be outside the 6",
        ),
        ({"path": [[3, 4.9]], "sway": 0.2}, "swaying by 0.2 m at point 1"),
        ({"path": [[0.5, 2]]}, "talker 1 would run into microphone 1"),
        ({"path": [[3, 3, 1.4]]}, r"walks.1.path: point 1 should be \[x, y\]"),
        ({"talker": 2}, "there is no talker 2"),
        ({"path": [[3, 3]], "speed": 0}, "walks.1.speed: should be greater"),
        ({"path": [3, 3]}, "walks.1.path.1: should be a list"),
    ],
)
def test_an_impossible_walk_is_refused_with_the_reason(walk, message):
    with pytest.raises(InputError, match=message):
        room().changed(walks=[{"talker": 1, **walk}])


def test_paths_go_with_the_room_and_with_their_talkers():
    mixing = RoomMixing().with_walk(1, path=[[5.5, 4.5]], sway=0.1)
    assert mixing.with_size((4, 5, 3)).walks[0].path == ((3.89, 4.5),)
    assert mixing.resized(3).walks == mixing.walks and not mixing.resized(1).walks
