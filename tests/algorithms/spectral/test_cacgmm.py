from itertools import pairwise

import numpy as np
import pytest

from bssworkbench.dsp.tiles import complex_from_tiles, real_from_tiles
from tests.algorithms.spectral.references import FRAMING, bursts
from tests.algorithms.spectral.scenes import AHEAD, LEFT, RIGHT, gain, room, separate, start


def model(algorithm):
    """α as (sources, bins), and B of unit trace, for the microphones, as (sources, bins, M, M)."""
    b = complex_from_tiles(algorithm.state.b, 33).transpose(0, 3, 1, 2)
    from_white = np.linalg.inv(algorithm.to_white)
    b = from_white @ (np.tril(b) + np.tril(b, -1).conj().mT) @ from_white.conj().mT
    return real_from_tiles(algorithm.state.alpha, 33).astype(float), b / np.einsum("nfii->nf", b)[
        ..., None, None
    ]


@pytest.mark.parametrize(("n_microphones", "n_sources"), [(2, 2), (2, 3), (4, 2), (8, 3)])
def test_it_agrees_with_ssspy_from_the_same_start(n_microphones, n_sources):
    from ssspy.bss.cacgmm import CACGMM

    x = bursts(n_microphones)
    algorithm = start("cacgmm", x, n_sources, **FRAMING)
    peer = CACGMM(n_sources, permutation_alignment=False)
    peer(algorithm.spectra.stft.analyse(x).mT.astype(complex), n_iter=0)
    peer.mixing, peer.covariance = model(algorithm)
    ours, theirs = [], []
    for _ in range(5):
        theirs.append(peer.compute_loss() / 33)
        peer.update_once()
        algorithm.step()
        ours.append(algorithm.tracks()["cost"])
    for found, expected in zip(model(algorithm), (peer.mixing, peer.covariance), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)
    np.testing.assert_allclose(np.diff(ours), np.diff(theirs), atol=1e-3)


def test_the_cost_never_rises():
    algorithm, costs = start("cacgmm", room()[0]), []
    for _ in range(15):
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert costs[-1] < costs[0] - 0.1
    assert all(later < earlier + 1e-5 for earlier, later in pairwise(costs))


def test_it_finds_three_talkers_with_two_microphones_and_they_add_up_to_the_first():
    x, images = room((LEFT, RIGHT, AHEAD))
    y = separate("cacgmm", x, 3)
    assert gain(images, y) > 8
    np.testing.assert_allclose(y.sum(axis=1), x[:, 0], atol=1e-4)


def test_it_takes_more_than_eight_microphones():
    x, images = room(n_microphones=10, seconds=4)
    assert gain(images, separate("cacgmm", x, iterations=10), "sir") > 10
