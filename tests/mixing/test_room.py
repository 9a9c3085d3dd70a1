import numpy as np
import pyroomacoustics
import pytest
from scipy.signal import csd

from bssworkbench.base.errors import InputError
from bssworkbench.dsp.fir import FirMatrix
from bssworkbench.mixing.acoustics import LATENCY, SPEED_OF_SOUND, diffuse_noise, talker_responses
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


SCATTERED = ((3, 2, 1), (3.04, 2, 1), (3, 2.15, 1.1), (4, 2.5, 1.5))


@pytest.mark.parametrize("rate", [8_000, 48_000])
def test_diffuse_noise_is_pink_with_the_coherence_of_a_spherical_field(rate):
    noise = diffuse_noise(SCATTERED, 400_000, rate, 0).T
    f, cross = csd(noise[:, None], noise, rate, nperseg=1024)
    power = np.einsum("iif->if", cross).real
    distance = np.linalg.norm(np.array(SCATTERED)[:, None] - SCATTERED, axis=2)
    error = cross / np.sqrt(power[:, None] * power) - np.sinc(2 * f * distance[..., None] / SPEED_OF_SOUND)
    assert np.abs(error[..., 2:]).mean(axis=2).max() < 0.04 and np.abs(error[..., 2:]).max() < 0.15
    pink = (f > 200) & (f < 0.45 * rate)
    assert np.polyfit(np.log(f[pink]), np.log(power[:, pink].T), 1)[0] == pytest.approx(-1, abs=0.03)
    assert power[:, pink].mean(axis=1) == pytest.approx(power[:, pink].mean(), rel=0.03)


def test_diffuse_noise_has_its_level_and_follows_the_seed():
    x, room = 3 * np.ones((8_000, 2)), RoomMixing(diffuse_noise_db=-12)
    first, again, other = (room.with_ambient_noise(x, RATE, seed) - x for seed in (1, 1, 2))
    assert 10 * np.log10(np.mean(first**2) / 9) == pytest.approx(-12)
    assert np.array_equal(first, again) and abs(np.corrcoef(first[:, 0], other[:, 0])[0, 1]) < 0.15
    assert room.changed(diffuse_noise_db="off").with_ambient_noise(x, RATE, 1) is x


@pytest.mark.parametrize("talker", [(1, 1, 1.4), (0.01, 0.01, 0.01), (1.99, 1.2, 2)])
@pytest.mark.parametrize("distance", [0.05, 0.9])
def test_a_close_microphone_is_at_its_distance_wherever_its_talker_goes(talker, distance):
    room = RoomMixing().with_size((2, 2, 3))
    room = room.changed(rt60=0, close_distance=distance, talkers=(talker, (0.3, 1.7, 1)))
    gains = np.abs(FirMatrix(taps(room)).response(32)[4])
    assert gains.diagonal() == pytest.approx(1 / distance, rel=0.01)
    assert np.min(room.positions) > 0 and np.array(room.positions)[:, :2].max() < 2


def test_recorders_keep_their_microphones_as_others_come_and_go():
    def groups(room):
        return {name: each.microphones for name, each in room.all_recorders.items()}

    room = RoomMixing().resized(4).changed(recorders=[{"microphones": [2]}, {"microphones": [3, 4]}])
    assert groups(room.without_microphone(2)) == {"A": (1,), "B": (2,), "C": (3,)}
    assert groups(room.without_microphone(0)) == {"A": (1,), "B": (2, 3)}
    assert groups(room.with_another_recorder()) == {"A": (1,), "B": (2,), "C": (3, 4), "D": (5,)}
    assert groups(room.with_close_distance(0.2).resized(2)) == {"A": (1,), "B": (2,)}
    assert groups(room.resized(3).with_close_distance(0.2)) == {"A": (1,), "B": (2,), "C": (3,)}


@pytest.mark.parametrize(
    ("groups", "message"),
    [([[1]], "microphone 1 is on recorder A"), ([[3]], "no microphone 3"), ([[2], [2]], "listed twice")],
)
def test_each_microphone_is_on_one_recorder(groups, message):
    with pytest.raises(InputError, match=message):
        RoomMixing.parse({"recorders": [{"microphones": each} for each in groups]})
