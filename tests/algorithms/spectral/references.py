"""The published updates, written plainly in double precision, to test the kernels against."""

import numpy as np
import pytest

from bssworkbench.dsp.tiles import real_from_tiles
from tests.algorithms.spectral.scenes import start

FRAMING = {"fft_size": 64, "hop": 32}


def bursts(n_microphones):
    """Broadband, so that every bin counts; 103 frames, so that blocks do not come out even."""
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


def check_low_rank_model(name, n_microphones, n_sources, n_bases):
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
        contrast = np.mean(np.abs(w @ x) ** 2 / model() + np.log(model())) * n_microphones
        h = h * ratio("fmt,nkf,nm->nkt", b, g)
        if name == "fastmnmf":
            g = g * ratio("fmt,nkf,nkt->nm", b, h)
    assert_close(matrices(algorithm), w)
    assert_close(real_from_tiles(state.bases, 33), b)
    assert_close(state.activations, h)
    assert_close(getattr(state, "gains", g), g)
    assert state.contrast == pytest.approx(contrast, abs=1e-3)
