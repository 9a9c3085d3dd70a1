from itertools import pairwise

import numpy as np
import pytest

from bssworkbench.algorithms.instantaneous.picard import evaluate, moved, solve_hessian
from tests.algorithms.trials import finish, performance, start, worst_sir

every_form = pytest.mark.parametrize(
    "form", [{"orthogonal": o, "extended": e} for o in (True, False) for e in (True, False)], ids=str
)


def mixture(n_peaked, n_flat, n_samples=6_001):
    rng = np.random.default_rng([n_peaked, n_flat])
    sources = np.hstack([rng.laplace(size=(n_samples, n_peaked)), rng.uniform(-1, 1, (n_samples, n_flat))])
    mixing = rng.normal(size=(sources.shape[1],) * 2)
    return sources / sources.std(axis=0) @ mixing.T, mixing


@every_form
def test_it_finds_what_python_picard_finds(form):
    from picard import picard

    x, _ = mixture(4, 2 * form["extended"])
    whitening, w, _ = picard(x.T, ortho=form["orthogonal"], extended=form["extended"], random_state=0)
    algorithm = finish(start("picard", x, **form))
    assert algorithm.tracks()["gradient"] < 1e-6
    ratio = np.sort(np.abs(algorithm.demixer().taps[..., 0] @ np.linalg.inv(w @ whitening)))
    np.testing.assert_allclose(ratio[:, -1], 1, atol=1e-4)
    np.testing.assert_allclose(ratio[:, :-1], 0, atol=1e-4)


@every_form
def test_the_gradient_is_the_slope_of_the_loss(form):
    algorithm = start("picard", mixture(2, 1)[0], **form)
    algorithm._restart(algorithm.state.moments.w, form["orthogonal"])
    state, e = algorithm.state, np.random.default_rng(0).normal(size=(3, 3))
    e = e - e.T if form["orthogonal"] else e

    def loss(size):
        w = moved(state.moments.w, size * e, form["orthogonal"])
        return evaluate(algorithm._moments(w, form["orthogonal"]), state.signs, algorithm.parameters).loss

    assert (loss(0.003) - loss(-0.003)) / 0.006 == pytest.approx(np.vdot(state.point.gradient, e), rel=0.01)


@every_form
def test_once_the_outputs_are_independent_a_newton_step_undoes_a_disturbance(form):
    algorithm = finish(start("picard", mixture(3, int(form["extended"]), 40_000)[0], **form))
    state, orthogonal = algorithm.state, form["orthogonal"]
    e = 0.003 * np.random.default_rng(0).normal(size=state.point.h.shape)
    e = e - e.T if orthogonal else e
    point = evaluate(
        algorithm._moments(moved(state.moments.w, e, orthogonal), orthogonal),
        state.signs,
        algorithm.parameters,
    )
    assert np.linalg.norm(solve_hessian(point, point.gradient, orthogonal) - e) < 0.15 * np.linalg.norm(e)


@pytest.mark.parametrize("orthogonal", [True, False])
def test_the_loss_never_rises(orthogonal):
    algorithm = start("picard", mixture(8, 0)[0], orthogonal=orthogonal, extended=False)
    losses = [algorithm.tracks()["cost"]]
    while not algorithm.converged:
        algorithm.step()
        losses.append(algorithm.tracks()["cost"])
    assert 5 < len(losses) < 60
    assert all(later < earlier + 1e-6 for earlier, later in pairwise(losses))


def test_only_the_extended_form_finds_flat_sources():
    x, mixing = mixture(1, 3)
    plain, extended = (performance(finish(start("picard", x, extended=e)), mixing) for e in (False, True))
    assert worst_sir(plain) < 10 < 20 < worst_sir(extended)


@every_form
def test_degenerate_input_gives_finite_weights(form):
    x, _ = mixture(2, 0, 500)
    for signal in (0 * x, x[:1], x[:, [0, 0]], x[:, [0, 1, 1]] * [1, 1, 0]):
        algorithm = finish(start("picard", signal, iterations=60, **form))
        assert np.isfinite(algorithm.result().taps).all()
        assert np.abs(algorithm.result().apply(signal)).max() <= 3 * np.abs(signal).max()
