"""IP2 and ISS, the other updates of the demixing matrices in AuxIVA and ILRMA."""

from itertools import pairwise

import numpy as np
import pytest

from bssworkbench.dsp.tiles import real_from_tiles
from tests.algorithms.spectral.references import begin, matrices
from tests.algorithms.spectral.scenes import gain, room, separate, start

every_update = pytest.mark.parametrize("update", ["ip2", "iss"])
both_models = pytest.mark.parametrize("name", ["auxiva", "ilrma"])


def weights(algorithm, n_outputs):
    """φ as (bins, outputs, frames), for the next update."""
    state = algorithm.state
    if hasattr(state, "r2"):
        variances = np.tile(state.r2, (33, 1, 1))
    else:
        variances = np.einsum("nkf,nkt->fnt", real_from_tiles(state.bases, 33), state.activations)
    background = (0, 0), (0, n_outputs - variances.shape[1]), (0, 0)
    return 1 / np.pad(variances.astype(float), background, constant_values=1)


@both_models
@every_update
@pytest.mark.parametrize(("n_microphones", "n_sources"), [(2, 2), (3, 3), (8, 8), (4, 3)])
def test_a_step_agrees_with_ssspy(name, update, n_microphones, n_sources):
    from ssspy.bss._update_spatial_model import update_by_ip2, update_by_iss1

    algorithm, x, _ = begin(name, n_microphones, n_sources)
    for _ in range(3):  # until the sources' variances differ enough to decide IP2's eigenvectors
        algorithm.step()
    algorithm.parameters = algorithm.parameters.changed(update=update)
    w, phi, log_det = matrices(algorithm), weights(algorithm, n_microphones), algorithm.state.log_det
    algorithm.step()
    if update == "ip2":
        theirs = update_by_ip2(w.copy(), np.einsum("fkt,fit,fjt->fkij", phi, x, x.conj()) / x.shape[2]) @ x
    else:
        theirs = update_by_iss1((w @ x).swapaxes(0, 1), phi.swapaxes(0, 1)).swapaxes(0, 1)
    ours = matrices(algorithm) @ x
    np.testing.assert_allclose(
        np.abs(ours), np.abs(theirs), atol=1e-3 * np.abs(theirs).max()
    )  # phase is free
    change = 2 * np.mean(np.linalg.slogdet(matrices(algorithm))[1] - np.linalg.slogdet(w)[1])
    assert algorithm.state.log_det - log_det == pytest.approx(change, abs=1e-4)


@both_models
@every_update
def test_the_cost_never_rises(name, update):
    algorithm, _, _ = begin(name, 5, 3, update=update, mend_order=False)
    costs = [algorithm.tracks()["cost"]]
    for _ in range(25):
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert costs[-1] < costs[0] - 0.5
    assert all(later < earlier + 1e-4 for earlier, later in pairwise(costs))


@both_models
@every_update
def test_it_separates_a_room_and_survives_degenerate_input(name, update):
    x, images = room()
    assert gain(images, separate(name, x, update=update)) > 10
    x = x[20_000:36_000]
    for signal in (x[:1], 0 * x, x[:, [0, 0]], x[:, [0, 1, 1]] * [1, 1, 0], x[:, [0, 1, 1, 0]]):
        y = separate(name, signal, update=update)
        assert np.abs(y).max() <= 3 * np.abs(signal).max()
        assert np.linalg.norm(y.sum(axis=1) - signal[:, 0]) <= 0.05 * np.linalg.norm(signal[:, 0])


def test_ip2_needs_fewer_iterations():
    def cost(update, iterations):
        algorithm = start("auxiva", room()[0], update=update, model="laplace")
        for _ in range(iterations):
            algorithm.step()
        return algorithm.tracks()["cost"]

    assert cost("ip2", 5) < cost("ip", 10)
