import subprocess
import sys

import numpy as np
import pytest

from bssworkbench.algorithms.scores import SHAPES, log_density
from tests.algorithms.trials import RATE, finish, performance, start, voices, worst_sir

AS_PRINTED = {"start": "identity", "normalise": False, "silence_gate": False, "limit_gain": False}
MIXING = np.random.default_rng(1).random((4, 4))


@pytest.mark.parametrize("name", ["infomax", "natural-gradient"])
@pytest.mark.parametrize("score", ["tanh", "laplacian"])
def test_one_update_follows_the_entropy_gradient(name, score):
    generator = np.random.default_rng(0)
    w, x = generator.normal(size=(3, 3)), generator.normal(size=(1, 3))

    def entropy(w):
        return np.linalg.slogdet(w)[1] + log_density(SHAPES[score], 1.3, w @ x[0]).sum()

    nudges = 1e-6 * np.eye(9).reshape(9, 3, 3)
    gradient = np.reshape([(entropy(w + d) - entropy(w - d)) / 2e-6 for d in nudges], (3, 3))
    algorithm = start(name, x, score=score, alpha=1.3, step_size=0.01, **AS_PRINTED)
    algorithm.state.w[:] = w
    np.testing.assert_allclose(algorithm.process(x), x @ w.T)
    expected = gradient if name == "infomax" else gradient @ w.T @ w
    np.testing.assert_allclose((algorithm.state.w - w) / 0.01, expected, atol=1e-6)


def test_annealing_lowers_the_error_floor():
    def sir(**annealing):
        algorithm = finish(start("natural-gradient", voices(4) @ MIXING.T, step_size=5e-4, **annealing))
        return worst_sir(performance(algorithm, MIXING))

    assert sir(half_life=2.5) > sir() + 10


@pytest.mark.parametrize("lp_order", [0, 4])
def test_a_talker_who_is_digitally_silent_for_long_returns_without_a_bang(lp_order):
    sources = voices(4).copy()
    sources[RATE : 7 * RATE, 0] = 0
    x = sources @ MIXING.T
    algorithm = start("natural-gradient", x, step_size=5e-4, lp_order=lp_order)
    heard = algorithm.process(x)
    assert np.abs(heard[7 * RATE :]).max() < 5 * np.abs(heard[:RATE]).max()
    assert worst_sir(performance(algorithm, MIXING)) > 10


def test_the_lp_update_applies_the_demixer_to_the_mixtures_themselves():
    x = voices(4)[:RATE] @ MIXING.T
    algorithm = finish(start("natural-gradient", x, lp_order=4))
    np.testing.assert_allclose(algorithm.process(x, adapt=False), algorithm.demixer().apply(x), atol=1e-9)


def test_a_second_process_compiles_no_loop():
    script = """
import numpy as np
from numba.core import event
from tests.algorithms.trials import finish, start
x = np.random.default_rng(0).laplace(size=(2000, 2))
with event.install_recorder("numba:run_pass") as compiled:
    for name in ("infomax", "natural-gradient", "feedback", "adaptive-delay", "feedforward", "mdp"):
        finish(start(name, x, passes=1))
    finish(start("mdp", x, passes=1, form="per-sample"))
print(len(compiled.buffer))
"""
    for _ in range(2):
        printed = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout
    assert int(printed) == 0
