import numpy as np
import pyroomacoustics
import pytest
from scipy.signal import csd

from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.acoustics import LATENCY, SPEED_OF_SOUND, talker_responses
from bssworkbench.mixing.directivity import directivity
from bssworkbench.mixing.room import RoomMixing

RATE = 16_000


def taps(room):
    return room.build(room.n_sources, RATE, 0).filters.taps


@pytest.mark.parametrize("size", [(3.5, 3, 2.4), (6, 5, 3), (10, 8, 3.5)])
@pytest.mark.parametrize(("rt60", "tolerance"), [(0.125, 0.07), (0.3, 0.03), (0.5, 0.03), (1.5, 0.03)])
def test_the_measured_rt60_is_the_one_asked_for(size, rt60, tolerance):
    for response in taps(RoomMixing().with_size(size).changed(rt60=rt60)).reshape(4, -1):
        measured = pyroomacoustics.experimental.measure_rt60(response, RATE, decay_db=30)
        assert measured == pytest.approx(rt60, rel=tolerance)


def test_direct_sound_has_the_delay_and_gain_of_its_distance():
    room = RoomMixing(rt60=0)
    response = FirMatrix(taps(room), LATENCY).response(32)[4]  # 2 kHz
    distance = np.linalg.norm(np.array(room.microphones)[:, None] - room.talkers, axis=2)
    expected = np.exp(-2j * np.pi * 2000 * distance / SPEED_OF_SOUND) / distance
    np.testing.assert_allclose(response, expected, atol=0.01)


def test_the_late_sound_carries_on_at_the_level_of_the_image_sources():
    room = RoomMixing(rt60=0.5)
    absorption = 1 - np.exp(-0.161 * 90 / 126 / room.rt60)
    peer = pyroomacoustics.ShoeBox(
        room.size, RATE, materials=pyroomacoustics.Material(absorption), max_order=25
    )
    peer.add_source(room.talkers[0]).add_microphone(room.microphones[0]).compute_rir()
    ours, theirs = taps(room)[0, 0], peer.rir[0][0]
    np.testing.assert_allclose(ours[:800], theirs[:800], atol=0.01)
    energies = [np.sum(np.diff(response[900:1700]) ** 2) for response in (ours, theirs)]
    assert abs(10 * np.log10(energies[0] / energies[1])) < 1


def test_the_late_sound_has_the_coherence_of_a_diffuse_field():
    a, b = taps(RoomMixing(rt60=3))[:, 0, 2000:47_000] * 10 ** (np.arange(45_000) / RATE)
    (frequency, cross), (_, power) = csd(a, b, RATE, nperseg=64), csd(a, a, RATE, nperseg=64)
    expected = np.sinc(2 * frequency * 0.1 / SPEED_OF_SOUND)
    np.testing.assert_allclose((cross / power).real[1:-2], expected[1:-2], atol=0.12)


def test_moving_one_talker_simulates_only_that_talker():
    room = RoomMixing(rt60=0.41)
    before, misses = taps(room), talker_responses.cache_info().misses
    after = taps(room.changed(talkers=((1, 4, 1.5), room.talkers[1])))
    assert talker_responses.cache_info().misses == misses + 1
    assert np.array_equal(before[:, 1], after[:, 1]) and not np.allclose(before[:, 0], after[:, 0])


def test_microphones_may_be_a_centimetre_apart_and_outnumber_the_talkers():
    room = RoomMixing(microphones=((3, 2, 1.2), (3.01, 2, 1.2))).with_another_microphone()
    assert room.microphones[2] == (3.02, 2, 1.2)
    assert taps(room).shape[:2] == (3, 2)


def test_random_rooms_resize_and_give_finite_responses():
    generator = np.random.default_rng(0)
    for _ in range(12):
        size = np.exp(generator.uniform(np.log(2), np.log(40), 3))
        talkers, microphones = (generator.uniform(0.01, 0.99, (2, 2, 3)) * size).tolist()
        room = RoomMixing(size=size.tolist(), rt60=0.5, talkers=talkers, microphones=microphones)
        assert room.resized(8).n_sources == 8
        energy = np.square(room.build(2, int(generator.choice([1000, 8000, 44_100])), 0).filters.taps).sum(
            axis=2
        )
        assert np.isfinite(energy).all() and energy.min() > 0


def test_a_response_past_the_tap_limit_is_refused():
    with pytest.raises(InputError, match="limit is 65,536"):
        RoomMixing(rt60=3).build(2, 48_000, 0)


def test_directivity_of_a_delay_and_subtract_pair_is_a_cardioid():
    spacing, angles = 2 * SPEED_OF_SOUND / RATE, np.radians(np.arange(0, 360, 15))
    cardioid = FirMatrix(np.array([[[0, 0, -1.0], [1.0, 0, 0]]]), origin=1)
    gains = directivity(cardioid, [(0, 0, 0), (spacing, 0, 0)], 500, RATE, angles)[0]
    expected = 2 * np.sin(np.pi * 500 * spacing * (1 + np.cos(angles)) / SPEED_OF_SOUND)
    np.testing.assert_allclose(gains, expected / expected.max(), atol=0.005)


@pytest.mark.parametrize("frequency", [700, 1000, 1400])
def test_the_nulls_point_at_the_talkers_in_spite_of_echoes(frequency):
    room, angles = RoomMixing(rt60=0.2), np.radians(np.arange(181))
    inverse = FirMatrix.from_response(np.linalg.inv(FirMatrix(taps(room)).response(8192)), 4096)
    nulls = directivity(inverse, room.microphones, frequency, RATE, angles, room.talkers).argmin(axis=1)
    assert nulls == pytest.approx([42, 132], abs=10)  # the bearings of talkers 2 and 1


def test_the_exact_demixer_has_its_nulls_on_the_other_talkers():
    room = RoomMixing(rt60=0).resized(4)
    inverse = FirMatrix.from_response(np.linalg.pinv(FirMatrix(taps(room)).response(2048)), 1024)
    x, y, _ = (room.talkers - np.mean(room.microphones, axis=0)).T
    gains = directivity(inverse, room.microphones, 1000, RATE, np.arctan2(y, x), room.talkers)
    np.testing.assert_allclose(gains / gains.diagonal()[:, None], np.eye(4), atol=0.03)
