from itertools import pairwise

import numpy as np
import pytest

from bssworkbench.algorithms.convolutive.parra_spence import cost_and_gradient
from bssworkbench.dsp.tiles import to_tiles
from tests.algorithms.spectral.scenes import gain, room
from tests.algorithms.trials import separate, start


@pytest.mark.parametrize("n", [2, 3])
def test_the_cost_is_a_direct_sum_over_lags_and_the_gradient_is_its_slope(n):
    rng = np.random.default_rng(n)
    x, taps = rng.normal(size=(4, n, 10)), rng.normal(size=(n, n, 6))  # four stretches of ten samples
    spectra = np.fft.rfft(x, 40)
    r = to_tiles(spectra[:, :, None] * spectra[:, None].conj())

    def direct(taps):
        y = [[sum(map(np.convolve, row, stretch)) for row in taps] for stretch in x]
        return sum(
            np.sum(np.correlate(u[i], u[j], "full") ** 2) for u in y for i, j in np.argwhere(1 - np.eye(n))
        )

    cost, gradient = cost_and_gradient(r, taps.astype(np.float32), 40)
    change = 1e-5 * rng.normal(size=taps.shape) * (1 - np.eye(n))[..., None]
    assert cost == pytest.approx(direct(taps), rel=1e-5)
    assert np.vdot(gradient, change) == pytest.approx(
        (direct(taps + change) - direct(taps - change)) / 2, rel=1e-3
    )


def test_in_a_room_the_cost_falls_and_the_direct_filters_stay_at_one():
    x, images = room()
    algorithm, costs = start("parra-spence", x), []
    for _ in range(algorithm.n_steps):
        algorithm.step()
        costs.append(algorithm.tracks()["cost"])
    assert all(later <= earlier for earlier, later in pairwise(costs))
    filters = algorithm.demixer().filters()
    np.testing.assert_array_equal(filters.taps[[0, 1], [0, 1]], [filters.lags == 0] * 2)
    assert gain(images, algorithm.result().apply(x), "sir") > 10


@pytest.mark.parametrize("name", ["parra-spence", "trinicon"])
def test_degenerate_input_gives_bounded_outputs(name):
    x = room()[0][20_000:52_000]
    for signal in (x[:1], x[:300], 0 * x, x[:, [0, 0]], x * [1, 0]):
        assert np.abs(separate(name, signal)).max() <= 3 * np.abs(signal).max()
