import numpy as np
import pytest

from tests.algorithms.spectral.scenes import AHEAD, LEFT, RATE, gain, room, start


def test_it_separates_within_seconds_and_again_after_a_talker_moves():
    before, after = room(seconds=20), room((LEFT, AHEAD), seconds=20)
    x, images = (np.vstack([a[: 10 * RATE], b[10 * RATE :]]) for a, b in zip(before, after, strict=True))
    algorithm = start("online-iva", x)
    heard = algorithm.process(x)[algorithm.latency :]
    early, moved, later = (
        gain(images[span], heard[span], "sir")
        for span in (slice(first * RATE, last * RATE) for first, last in [(3, 6), (10, 12), (15, 18)])
    )
    assert early > 10
    assert moved < early - 4
    assert later > 10


def test_what_is_heard_does_not_depend_on_the_future():
    x = room()[0][: 2 * RATE]
    changed = np.vstack([x[:20_001], -x[20_001:]])
    heard = [start("online-iva", x).process(signal) for signal in (x, changed)]
    np.testing.assert_array_equal(heard[0][:20_001], heard[1][:20_001])
    assert np.std(heard[0][20_001:] - heard[1][20_001:]) > 0.1 * x.std()


@pytest.mark.parametrize(("size", "hop"), [(1024, 512), (1000, 130)])
def test_frozen_it_is_its_demixer_delayed_by_the_latency(size, hop):
    x = room()[0][: 60 * hop]
    algorithm = start("online-iva", x, fft_size=size, hop=hop)
    algorithm.process(np.vstack([x, 0 * x]))
    heard = algorithm.process(x, adapt=False)[algorithm.latency :]
    np.testing.assert_allclose(heard, algorithm.demixer().apply(x)[: len(heard)], atol=1e-5)


def test_silence_does_not_make_it_forget():
    x, _ = room()
    algorithm = start("online-iva", x)
    algorithm.process(np.vstack([x, 0 * x[:RATE]]))
    learnt = algorithm.demixer().matrices
    algorithm.process(0 * x)
    np.testing.assert_array_equal(algorithm.demixer().matrices, learnt)


def test_the_memory_can_change_mid_run_and_keeps_the_latest_frames():
    x, _ = room()
    changed, short = start("online-iva", x), start("online-iva", x, memory=2)
    for algorithm in (changed, short):
        algorithm.process(x[: 6 * RATE])
        algorithm.parameters = short.parameters
        algorithm.process(x[6 * RATE : 6 * RATE + 2048])
    np.testing.assert_array_equal(np.sort(changed.state.recent, axis=2), np.sort(short.state.recent, axis=2))


def test_the_first_frames_of_many_microphones_are_not_loud():
    x = room(n_microphones=8)[0][: 3 * RATE]
    algorithm = start("online-iva", x, 8, memory=1)
    heard = algorithm.process(x)[algorithm.latency :]
    assert np.abs(heard).max() < 2 * np.abs(x).max()
    np.testing.assert_allclose(heard.sum(axis=1), x[: len(heard), 0], atol=1e-3)
