import numpy as np
import pytest

from bssworkbench.algorithms._kernels.mixture_spectra import MixtureSpectra
from bssworkbench.algorithms.spectral.auxiva import update_demixing
from bssworkbench.dsp.stft import Stft
from bssworkbench.dsp.tiles import to_tiles
from tests.algorithms.spectral.references import (
    assert_close,
    begin,
    bursts,
    matrices,
    project,
)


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
