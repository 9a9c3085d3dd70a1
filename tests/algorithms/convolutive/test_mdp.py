from functools import partial

import numpy as np
import pytest

from bssworkbench.algorithms._kernels.fft_blocks import Layout, Pass
from bssworkbench.algorithms._kernels.fir_loops import SampleFilter, Step
from bssworkbench.algorithms.convolutive.mdp import block_update, local_score, sample_update
from bssworkbench.algorithms.scores import Score
from bssworkbench.dsp.fir import FirMatrix
from tests.algorithms.trials import finish, start

N, L1, L2, BETA = 3, 4, 9, 0.3
TAPS, L3 = L1 + L2 + 1, 2 * L1 + L2
# Minimum phase, and far enough from the identity for ε = 0.3 to matter.
MIXING = FirMatrix(np.array([[[1, 0.4, 0], [0.3, 0.4, 0.1]], [[0.1, -0.3, 0.4], [1, -0.2, 0.1]]]))


def frozen_case():
    rng = np.random.default_rng(0)
    w, x = 0.2 * rng.normal(size=(N, N, TAPS)), rng.laplace(size=(400, N))
    return w, x, FirMatrix(w, L1).apply(x)


def eq_8(w, x, y, t, score):
    """The sum in Eq. 8 for the outputs at time t, [i, j, L1 + τ]."""
    total = np.zeros_like(w)
    for tau, r in np.ndindex(TAPS, TAPS):
        earlier = y[t - tau + r]
        brace = np.outer(score, earlier) * (1 - np.eye(N)) + BETA * np.diag((y[t] - x[t]) * earlier)
        total[..., tau] += brace @ w[..., r]
    return total


def test_eqs_9_to_11_equal_eq_8():
    w, x, y = frozen_case()
    taper = np.linspace(0.5, 1, TAPS)
    rule = SampleFilter.start(N, L1, taper, Score.start("tanh", 1.0, 1.0, N, 10_000))
    rule.taps[:] = w
    last = 300  # its update is the only one, and is applied as the next sample arrives
    step, x_so_far = Step(0.01, False, 0.0, BETA), x[: last + 2]
    heard = rule.process(sample_update, step, x_so_far, np.arange(last + 2) > last, x_so_far)
    np.testing.assert_allclose(heard[L1 : last + 1], y[: last + 1 - L1], atol=1e-5)
    expected = -0.01 * taper * eq_8(w, x, y, last - L3, 2 * np.tanh(y[last - L3]))
    np.testing.assert_allclose(rule.taps - w, expected, atol=1e-6)


def test_the_block_form_equals_eq_8_averaged():
    w, x, y = frozen_case()
    layout = Layout(L1, L2, 128)
    ones = np.ones((N, 65), np.float32)
    rule = partial(block_update, (False, np.float32(BETA), 0 * ones[0], ones[:, 0].copy(), ones))
    work = Pass(layout, w.astype(np.float32), np.ones(TAPS, np.float32), partial(local_score, 6))
    work.run(layout.frames(x)[2:4], rule, lambda done: 0.02)
    times = range(2 * layout.length, 4 * layout.length)
    scores = {t: y[t] / (np.mean(y[t - 3 : t + 3] ** 2, axis=0) + 0.01) for t in times}
    expected = np.mean([eq_8(w, x, y, t, scores[t]) for t in times], axis=0)
    np.testing.assert_allclose((w - work.taps) / 0.02, expected, atol=1e-5)


def optimal(epsilon):
    """A(f), and W** of Eqs 13-14, which is W* of Eq. 4 when ε is 0."""
    a = MIXING.response(256)
    b = np.linalg.inv(a)
    return a, (np.einsum("fii->fi", a) / (1 + epsilon * np.sum(np.abs(b) ** 2, axis=2)))[..., None] * b


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_propositions_1_2_and_5_the_optimal_separator_distorts_least(epsilon):
    """Among valid separators D A⁻¹, by least squares. For white sources E‖y − x‖² is ‖W A − A‖²."""
    for a, w in zip(*optimal(epsilon), strict=True):
        for i, row in enumerate(np.linalg.inv(a)):
            design = np.concatenate([row @ a, np.sqrt(epsilon) * row])[:, None]
            (d,) = np.linalg.lstsq(design, np.concatenate([a[i], [0, 0]]))[0]
            np.testing.assert_allclose(d * row, w[i], atol=1e-12)


def test_proposition_3_the_inverse_has_a_unit_diagonal():
    np.testing.assert_allclose(np.einsum("fii->fi", np.linalg.inv(optimal(0)[1])), 1)


@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_propositions_4_and_6_the_distortion_is_uncorrelated_with_the_output(epsilon):
    a, response = optimal(epsilon)
    w, distortion, y = (
        FirMatrix.from_response(f, 128).taps for f in (response, response @ a - a, response @ a)
    )
    for tau in range(-5, 6):
        correlation = np.sum(distortion * np.roll(y, tau, axis=2), axis=(1, 2))
        corrected = np.sum(w * np.roll(w, -tau, axis=2), axis=(1, 2))  # the diagonal of Σ W_k Wᵀ_(k+τ)
        np.testing.assert_allclose(correlation + epsilon * corrected, 0, atol=1e-12)


def white_mixture():
    """Of white sources whose level varies, as that of speech does."""
    rng = np.random.default_rng(1)
    sources = rng.laplace(size=(200_000, 2)) * np.repeat(rng.uniform(0.1, 1, (400, 2)), 500, axis=0)
    return MIXING.apply(sources / sources.std(axis=0))


@pytest.mark.parametrize(("form", "step_size"), [("block", 0.3), ("per-sample", 0.05)])
@pytest.mark.parametrize("epsilon", [0, 0.3])
def test_both_forms_find_the_optimal_separator(form, step_size, epsilon):
    x = white_mixture()
    settings = {"l1": 32, "l2": 32, "taper": 1, "beta": 0.5, "passes": 10, "epsilon": epsilon / np.mean(x**2)}
    found = finish(start("mdp", x, form=form, step_size=step_size, **settings)).result().filters()
    expected = optimal(epsilon)[1]
    assert np.linalg.norm(found.response(256) - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize("form", ["block", "per-sample"])
def test_amaris_rule_whitens_instead(form):
    x = white_mixture()
    settings = {"l1": 32, "l2": 32, "taper": 1, "passes": 10, "prewhitening": 0}
    y = finish(start("mdp", x, form=form, rule="amari", **settings)).result().apply(x)
    assert np.abs(np.sum(y[1:] * y[:-1], axis=0) / np.sum(y**2, axis=0)).max() < 0.05  # 0.34 under MDP
