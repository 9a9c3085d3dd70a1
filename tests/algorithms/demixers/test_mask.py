import numpy as np
import pytest

from tests.algorithms.spectral.scenes import finished, room


@pytest.mark.parametrize("name", ["cacgmm", "duet"])
def test_masks_share_out_the_microphone_whatever_the_input(name):
    x = room()[0][20_000:36_000]
    for signal in (x[:1], x[:300], 0 * x, x[:, [0, 0]], x * [1, 0], x[:, [0, 1, 1]] * [1e-6, 1e4, 0]):
        algorithm = finished(name, signal, 3)
        y = algorithm.result().apply(signal)
        np.testing.assert_allclose(y.sum(axis=1), signal[:, 0], atol=1e-4 * np.abs(signal[:, 0]).max())
        assert np.isfinite(algorithm.demixer().filters().taps).all()


@pytest.mark.parametrize("name", ["cacgmm", "duet"])
def test_the_mask_does_not_depend_on_the_level_and_can_be_reordered(name):
    x = room()[0][20_000:52_000]
    demixer = finished(name, x).result()
    y = demixer.apply(x)
    for level in (1e-6, 1e6):
        assert np.linalg.norm(demixer.apply(level * x) / level - y) < 0.01 * np.linalg.norm(y)
    np.testing.assert_allclose(demixer.reordered([1, 0]).apply(x), y[:, ::-1], atol=1e-5)
