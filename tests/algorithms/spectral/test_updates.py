"""The kernels against the published updates, written plainly in double precision."""

import numpy as np
import pytest

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.spectral.auxiva import update_demixing
from bssworkbench.dsp.stft import Stft
from bssworkbench.dsp.tiles import real_from_tiles, to_tiles
from tests.algorithms.spectral.scenes import BATCH, room, start

FRAMING = {"fft_size": 64, "hop": 32}


def bursts(n_microphones):
    """Broadband, so that every bin has a bin_weight; 103 frames, so that blocks do not come out even."""
    rng = np.random.default_rng(n_microphones)
    sources = rng.normal(size=(3264, n_microphones)) * np.repeat(
        rng.uniform(0.1, 1, (51, n_microphones)), 64, 0
    )
    near, far = rng.normal(0, 0.2, (2, n_microphones, n_microphones))
    return sources + sources @ near + np.roll(sources, 2, axis=0) @ far


def begin(name, n_microphones, n_sources, **parameters):
    """(the algorithm, X as (bins, microphones, frames), W as (bins, outputs, microphones))."""
    x = bursts(n_microphones)
    algorithm = start(name, x, n_sources, **FRAMING, **parameters)
    spectra = algorithm.spectra.stft.analyse(x).transpose(2, 0, 1).astype(complex)
    return algorithm, spectra, matrices(algorithm)


def matrices(algorithm):
    return algorithm.spectra.matrices(algorithm.state.w)


def project(w, x, variances):
    """Iterative projection. Rows without a variance are stationary."""
    for k in range(w.shape[1]):
        v = (x / (variances[:, k, None] if k < variances.shape[1] else 1)) @ x.conj().mT / x.shape[2]
        row = np.linalg.inv(w @ v)[..., k]
        w[:, k] = row.conj() / np.sqrt(np.einsum("fi,fij,fj->f", row.conj(), v, row).real)[:, None]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=2e-3, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize(("n_microphones", "n_sources"), [(2, 2), (3, 3), (5, 5), (8, 8), (4, 2), (7, 5)])
@pytest.mark.parametrize(("model", "exponent"), [("laplace", 0.5), ("gauss", 1)])
def test_auxiva(n_microphones, n_sources, model, exponent):
    algorithm, x, w = begin("auxiva", n_microphones, n_sources, model=model)
    for _ in range(4):
        algorithm.step()
        project(w, x, np.mean(np.abs(w[:, :n_sources] @ x) ** 2, axis=0, keepdims=True) ** exponent)
    assert_close(matrices(algorithm), w)


@pytest.mark.parametrize("model", ["laplace", "gauss"])
def test_auxiva_agrees_with_pyroomacoustics(model):
    import pyroomacoustics as pra

    algorithm, x, w = begin("auxiva", 3, 3, model=model, mend_order=False)
    for _ in range(15):
        algorithm.step()
    theirs = pra.bss.auxiva(x.transpose(2, 0, 1), n_iter=15, model=model, W0=w, proj_back=False).transpose(
        1, 2, 0
    )
    ours = matrices(algorithm) @ x
    assert_close(ours / ours.std(axis=(0, 2), keepdims=True), theirs / theirs.std(axis=(0, 2), keepdims=True))


def test_fdica():
    algorithm, x, w = begin("fdica", 3, 3)
    for _ in range(4):
        algorithm.step()
        project(w, x, np.abs(w @ x))
    assert_close(matrices(algorithm), w)


@pytest.mark.parametrize(
    ("name", "n_microphones", "n_sources", "n_bases"),
    [
        ("ilrma", 2, 2, 2),
        ("ilrma", 3, 3, 5),
        ("ilrma", 2, 2, 1),
        ("fastmnmf", 2, 3, 4),
        ("fastmnmf", 5, 2, 3),
    ],
)
def test_low_rank_models(name, n_microphones, n_sources, n_bases):
    """ILRMA is FastMNMF2 with the gains fixed at the identity."""
    published = {"flat_start": 0} if name == "fastmnmf" else {}
    algorithm, x, w = begin(name, n_microphones, n_sources, bases=n_bases, **published)
    state = algorithm.state
    b, h = real_from_tiles(state.bases, 33).astype(float), state.activations.astype(float)
    g = state.gains.astype(float) if name == "fastmnmf" else np.eye(n_sources)

    def model():
        return np.einsum("nkf,nkt,nm->fmt", b, h, g)

    def ratio(subscripts, *others):
        up, down = np.abs(w @ x) ** 2 / model() ** 2, 1 / model()
        return np.sqrt(np.einsum(subscripts, up, *others) / np.einsum(subscripts, down, *others))

    for _ in range(3):
        algorithm.step()
        project(w, x, model())
        b = b * ratio("fmt,nkt,nm->nkf", h, g)
        misfit = np.mean(np.abs(w @ x) ** 2 / model() + np.log(model())) * n_microphones
        h = h * ratio("fmt,nkf,nm->nkt", b, g)
        if name == "fastmnmf":
            g = g * ratio("fmt,nkf,nkt->nm", b, h)
    assert_close(matrices(algorithm), w)
    assert_close(real_from_tiles(state.bases, 33), b)
    assert_close(state.activations, h)
    assert_close(getattr(state, "gains", g), g)
    assert state.misfit == pytest.approx(misfit, abs=1e-3)


@pytest.mark.parametrize("name", BATCH)
def test_the_cost_never_rises(name):
    x, _ = room()
    algorithm = start(name, x, fft_size=1024, **({} if name == "fdica" else {"mend_order": False}))
    costs = [algorithm.tracks()["cost"]]
    for _ in range(30):
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert np.diff(costs).max() < 1e-4
    assert costs[-1] < costs[0] - 1


def test_the_cost_counts_the_determinant():
    algorithm, _, first = begin("auxiva", 3, 3)
    for _ in range(5):
        algorithm.step()
    log_det_change = np.linalg.slogdet(matrices(algorithm))[1] - np.linalg.slogdet(first)[1]
    assert algorithm.state.log_det == pytest.approx(2 * log_det_change.mean(), abs=1e-4)


@pytest.mark.parametrize("n_microphones", [3, 10])
def test_an_update_with_given_variances_and_its_projection_back(n_microphones):
    signal = bursts(n_microphones) * np.geomspace(1, 100, n_microphones)
    spectra = MixtureSpectra(signal, Stft(64, 32))
    w = spectra.initial(2)
    before = spectra.matrices(w)
    y = before @ spectra.stft.analyse(signal).transpose(2, 0, 1)
    variances = np.random.default_rng(0).uniform(0.1, 1, (2, spectra.n_frames, 33))
    update_demixing(spectra, w, to_tiles(variances, padding=1))
    change = np.tile(np.eye(y.shape[1], dtype=complex), (33, 1, 1))
    project(change, y, variances.transpose(2, 0, 1))
    assert_close(spectra.matrices(w), change @ before)
    levels = spectra.levels
    assert_close(spectra.mixing(w), np.linalg.pinv(change @ before * levels / spectra.gain))
