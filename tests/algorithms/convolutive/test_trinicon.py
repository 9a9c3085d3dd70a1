import numpy as np
import pyroomacoustics as pra

from tests.algorithms.spectral.scenes import gain, room
from tests.algorithms.trials import start

LONG_AFTER = 800  # blocks, by when the step is the same at every lag


def test_a_small_step_is_the_papers_sum_over_lags():
    rng, length, mu = np.random.default_rng(0), 128, 1e-4
    x = rng.normal(size=(4 * length, 3)) @ rng.normal(size=(3, 3))
    x /= np.sqrt(np.mean(x**2, axis=0))
    algorithm = start("trinicon", x, taps=length, blocks=2, offline_iterations=1, forgetting=0, step_size=1)
    algorithm.state.n_learnt = LONG_AFTER
    algorithm.process(x[: 2 * length])
    w = algorithm.demixer().taps
    algorithm.parameters = algorithm.parameters.changed(step_size=mu)
    algorithm.process(x[2 * length :])

    expected = np.zeros_like(w)
    for block in np.split(x, 2):
        y = [sum(map(np.convolve, row, block.T)) for row in w]
        for p, q in np.argwhere(1 - np.eye(3)):
            r = np.correlate(y[p], y[q], "full")[2 * length - 1 : 4 * length - 2]  # the lags under L
            expected[p] -= mu / 2 * np.array([np.convolve(r, taps, "valid") for taps in w[q]]) / (y[p] @ y[p])
    assert np.linalg.norm(algorithm.demixer().taps - w - expected) < 0.01 * np.linalg.norm(expected)


def test_it_moves_the_filters_as_pyroomacoustics_does():
    x = room()[0][20_000:24_096]
    x = x / np.sqrt(np.mean(x**2, axis=0))
    algorithm = start("trinicon", x, taps=256, blocks=8, offline_iterations=1, step_size=1e-5)
    first, start_state = algorithm.demixer().taps, (algorithm.state.taps, algorithm.state.responses)
    algorithm.state.n_learnt = LONG_AFTER
    algorithm.process(x[:-1])
    algorithm.state.taps, algorithm.state.responses = start_state
    algorithm.parameters = algorithm.parameters.changed(step_size=1e-4)
    algorithm.process(x[-1:])
    w = pra.bss.trinicon(x.T, first.swapaxes(0, 1), alpha_on=1, j_max=1, mu=1e-4, return_filters=True)[1]
    ours, theirs = algorithm.demixer().taps - first, w.swapaxes(0, 1) - first
    assert np.linalg.norm(ours - theirs) < 0.3 * np.linalg.norm(theirs)  # the blocks' edges differ


def test_as_heard_in_a_room_it_separates_further_than_pyroomacoustics():
    x, images = room()
    algorithm, late = start("trinicon", x), slice(len(x) // 2, len(x) - 4_000)
    ours, theirs = algorithm.process(x)[algorithm.latency :], pra.bss.trinicon(x.T).T[512:]
    assert gain(images[late], ours[late], "sir") > max(gain(images[late], theirs[late], "sir"), 6)


def test_the_first_steps_go_to_the_short_lags():
    x = room()[0][20_000:28_192]
    algorithm = start("trinicon", x)
    algorithm.process(x)
    filters = algorithm.demixer().filters()
    cross = filters.taps[0, 1] ** 2
    assert cross[np.abs(filters.lags) < 64].sum() > 0.95 * cross.sum() > 0
