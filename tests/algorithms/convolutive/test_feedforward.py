import numpy as np
import pytest

from bssworkbench.dsp.linear_prediction import residual
from bssworkbench.mixing.filters import FirMixing
from tests.algorithms.trials import RATE, finish, start, voices

AS_PRINTED = {"whitening": 1, "normalise": False, "silence_gate": False, "limit_step": False, "score": "tanh"}


def direct(x, length, step, blockwise, whitening=1):
    """Eqs 14-15 as written. Blockwise, W is held for a block and the updates are averaged."""
    n, lead = x.shape[1], 3 * length
    x = np.pad(x, ((lead, 0), (0, 0)))
    w = np.zeros((length, n, n))
    w[0] = np.eye(n)
    u, shares, total = np.zeros_like(x), np.zeros((len(x), n, n)), np.zeros_like(w)
    for now in range(lead, len(x)):
        u[now] = sum(w[k] @ x[now - k] for k in range(length))
        t = now - blockwise  # step 5 finds p one sample behind the output
        shares[t] = sum(w[length - 1 - q] * u[t - q][:, None] for q in range(length))  # p is their sum
        score = -2 * np.tanh(u[t - length + 1])[:, None]
        for k in range(length):
            own = shares[t - k]
            total[k] += score * (own.sum(axis=0) - own) + whitening * (w[k] + score * own)
        if not blockwise or (now + 1) % length == 0:
            w, total = w + step * total / length, 0 * total
    return w.transpose(1, 2, 0), u[lead:]


@pytest.mark.parametrize("form", ["block", "per-sample"])
@pytest.mark.parametrize(("n", "length", "whitening"), [(2, 16, 1), (3, 7, 1), (2, 9, 0.3)])
def test_the_update_equals_the_direct_sum_of_eqs_14_and_15(form, n, length, whitening):
    x = np.random.default_rng(n).laplace(size=(20 * length, n))
    settings = AS_PRINTED | {"whitening": whitening}
    algorithm = start("feedforward", x, form=form, taps=length, step_size=0.05, lp_order=0, **settings)
    heard = algorithm.process(x)[algorithm.latency :]
    if form == "per-sample":  # a sample's update is applied as the next one arrives
        algorithm.process(x[:1])
    w, u = direct(x, length, 0.05, form == "block", whitening)
    assert np.abs(w[..., 1:]).max() > 0.03
    np.testing.assert_allclose(algorithm.demixer().taps, w, atol=2e-5)
    np.testing.assert_allclose(heard, u[: len(heard)], atol=1e-4)


def test_the_mean_update_is_the_natural_gradient_of_the_entropy():
    """By finite differences of log|det W(f)| + log p(u), times Wᵀ(1/z) W(z), for W well inside its taps."""
    rng, length = np.random.default_rng(0), 16
    x = rng.laplace(size=(512, 2))
    w = np.zeros((2, 2, length))
    w[..., 7:10] = 0.2 * rng.normal(size=(2, 2, 3))
    w[..., 8] += np.eye(2)

    def entropy(taps):
        response = np.fft.fft(taps, len(x)).transpose(2, 0, 1)
        u = np.fft.ifft(np.einsum("fij,fj->fi", response, np.fft.fft(x, axis=0)), axis=0).real
        return np.log(np.abs(np.linalg.det(response))).mean() - 2 * np.log(np.cosh(u)).sum(axis=1).mean()

    gradient = np.zeros_like(w)
    for index in np.ndindex(w.shape):
        nudge = np.zeros_like(w)
        nudge[index] = 1e-6
        gradient[index] = (entropy(w + nudge) - entropy(w - nudge)) / 2e-6
    g, response = (np.fft.rfft(taps, 64) for taps in (gradient, w))
    natural = np.fft.irfft(np.einsum("ijf,kjf,klf->ilf", g, response.conj(), response))

    algorithm = start("feedforward", x, taps=length, step_size=1e-4, lp_order=0, **AS_PRINTED)
    algorithm.state.filter.taps[:] = w
    algorithm.process(x, adapt=False)
    algorithm.process(x)
    mean_update = (algorithm.demixer().taps - w) / (1e-4 * len(x) / length)
    np.testing.assert_allclose(mean_update[..., 2:14], natural[..., 2:14], atol=0.03 * np.abs(natural).max())


def test_the_residual_update_learns_what_the_basic_one_would_from_the_residual():
    x = FirMixing().build(2, RATE, 0).apply(voices(2)[:32_768])
    with_lp = start("feedforward", x, lp_order=4, **AS_PRINTED)
    with_lp.process(x)
    basic = start("feedforward", x, lp_order=0, **AS_PRINTED)
    basic.process(np.pad(residual(x, 4, 512), ((512, 0), (0, 0)))[: len(x)])
    np.testing.assert_allclose(with_lp.demixer().taps, basic.demixer().taps, atol=1e-6)


@pytest.mark.parametrize("form", ["block", "per-sample"])
def test_the_step_limit_prevents_overflow(form):
    x = 3 * FirMixing().build(2, RATE, 0).apply(voices(2))
    settings = AS_PRINTED | {"score": "laplacian", "alpha": 400, "lp_order": 0, "passes": 1, "form": form}
    for limit_step in (True, False):
        taps = finish(start("feedforward", x, **settings | {"limit_step": limit_step})).demixer().taps
        assert np.isfinite(taps).all() == limit_step
