"""The feedback network with filters, and with delays."""

from itertools import permutations

import numpy as np
import pytest

from bssworkbench.algorithms.convolutive.gcc_phat import cross_delays
from bssworkbench.algorithms.demixers.feedback import FeedbackDemixer
from bssworkbench.base.errors import InputError
from bssworkbench.metrics.bss_eval import BssEval
from bssworkbench.mixing.filters import DelayMixing, FirMixing
from tests.algorithms.trials import RATE, separate, sir_gain, start, voices

AS_PRINTED = {"score": "tanh", "adapt_gains": True, "normalise": False, "silence_gate": False}
OFF_DIAGONAL = 1 - np.eye(3)


def log_likelihood(gains, u):
    return np.log(gains).sum() - 2 * np.log(np.cosh(u)).sum()


def slopes(function, point):
    found = np.zeros_like(point)
    for index in np.ndindex(point.shape):
        nudge = np.zeros_like(point)
        nudge[index] = 1e-6
        found[index] = (function(point + nudge) - function(point - nudge)) / 2e-6
    return found


def test_the_demixer_is_the_inverse_of_the_network_in_each_bin():
    rng = np.random.default_rng(0)
    demixer = FeedbackDemixer(1 + rng.random(3), 0.1 * rng.normal(size=(3, 3, 6)) * OFF_DIAGONAL[..., None])
    expected = np.linalg.inv(np.eye(3) - np.fft.rfft(demixer.cross, 256).transpose(2, 0, 1)) * demixer.gains
    np.testing.assert_allclose(demixer.filters().response(256), expected, atol=1e-3)
    x = rng.normal(size=(500, 3))
    np.testing.assert_allclose(demixer.apply(x), demixer.filters().apply(x), atol=1e-2)


@pytest.mark.parametrize(("weight", "lag"), [(1.0, 0), (1.0, 5), (1.01, 40), (30.0, 1)])
def test_an_unstable_network_is_damped(weight, lag):
    cross = np.zeros((2, 2, lag + 1))
    cross[0, 1, lag] = cross[1, 0, lag] = weight
    u = FeedbackDemixer(np.ones(2), cross).apply(np.random.default_rng(0).normal(size=(100_000, 2)))
    assert np.abs(u).max() < 1e4


def test_eqs_12_and_13_climb_the_likelihood_with_past_outputs_held():
    x = np.random.default_rng(1).laplace(size=(200, 3))
    algorithm = start("feedback", x, taps=5, step_size=0.01, lag_zero=False, **AS_PRINTED)
    past = algorithm.process(x[:-1])[::-1][:5]
    before = algorithm.demixer()
    algorithm.process(x[-1:])
    after = algorithm.demixer()

    def objective(gains, cross):  # Eq. 11
        return log_likelihood(gains, gains * x[-1] + np.einsum("ijk,kj->i", cross[..., 1:], past))

    by_gain = slopes(lambda gains: objective(gains, before.cross), before.gains)
    by_tap = slopes(lambda cross: objective(before.gains, cross), before.cross) * OFF_DIAGONAL[..., None]
    np.testing.assert_allclose((after.gains - before.gains) / 0.01, by_gain, atol=1e-6)
    np.testing.assert_allclose((after.cross - before.cross) / 0.01, by_tap, atol=1e-6)


def test_eqs_7_to_9_climb_the_likelihood_with_past_outputs_held():
    rng = np.random.default_rng(2)
    x = rng.laplace(size=(1, 3))
    algorithm = start("adaptive-delay", x, initial_delay=9, step_size=0.01, delay_step=0.1, **AS_PRINTED)
    state = algorithm.state

    def past_output(delay):  # a smooth signal for each output, so that a delay need not be whole
        return np.sin(0.02 * delay + np.arange(3))

    state.past[:] = past_output(np.arange(state.past.shape[1], 0, -1)[:, None]).T
    state.weights[:] = rng.normal(size=(3, 3)) * OFF_DIAGONAL, rng.integers(3, 30, (3, 3))
    gains, paths = state.gains.copy(), state.weights.copy()

    def objective(gains, paths):  # Eq. 6
        return log_likelihood(
            gains, gains * x[0] + (OFF_DIAGONAL * paths[0] * past_output(paths[1])).sum(axis=1)
        )

    algorithm.process(x)
    steps = np.array([0.01, 0.1])[:, None, None]
    by_path = slopes(lambda paths: objective(gains, paths), paths)
    np.testing.assert_allclose((state.weights - paths) / steps, by_path, rtol=1e-3, atol=1e-8)
    np.testing.assert_allclose((state.gains - gains) / 0.01, slopes(lambda g: objective(g, paths), gains))


def delayed(n, seed):
    rng, direct = np.random.default_rng(seed), np.eye(n, dtype=bool)
    gains = np.where(direct, 1, rng.choice([-1, 1], (n, n)) * rng.uniform(0.6, 0.9, (n, n)) / (n - 1))
    delays = np.where(direct, 0, rng.integers(0, 100, (n, n)))
    return DelayMixing.parse({"gains": gains.tolist(), "delays": delays.tolist()})


@pytest.mark.parametrize("n", [2, 3, 4])
@pytest.mark.parametrize("seed", range(3))
def test_gcc_phat_finds_every_delay(n, seed):
    mixing = delayed(n, seed)
    found = cross_delays(mixing.build(n, RATE, 0).apply(voices(n)), 256)
    assert all(found[i, j] == mixing.delays[i][j] for i, j in permutations(range(n), 2))


@pytest.mark.parametrize(
    ("name", "mixing"),
    [
        ("adaptive-delay", delayed(3, 0)),
        ("adaptive-delay", DelayMixing.parse({"delays": [[0, 0], [7, 0]]})),
        ("feedback", delayed(3, 0)),
        ("feedback", FirMixing.parse({"filters": "set-2"})),
    ],
)
def test_defaults_separate_three_sources_and_crosstalk_at_lag_zero(name, mixing):
    sources = voices(mixing.n_sources)
    x = mixing.build(mixing.n_sources, RATE, 0).apply(sources)
    assert sir_gain(BssEval(sources), x, separate(name, x)) >= 10


def test_a_start_beyond_the_longest_delay_is_refused():
    with pytest.raises(InputError, match=r"initial_delay.*longest_delay"):
        start("adaptive-delay", voices(2), initial_delay=50, longest_delay=20)
