import numpy as np
import pytest

from bssworkbench.algorithms.demixers.fir import FirDemixer
from bssworkbench.algorithms.demixers.piecewise import PiecewiseDemixer

random = np.random.default_rng(0)
PIECES = tuple(FirDemixer(random.normal(size=(2, 2, 40)), origin) for origin in (0, 20, 39))
X = random.normal(size=(1_000, 2))


@pytest.mark.parametrize("fade", [0, 51, 400])
def test_it_is_the_cross_fade_of_each_piece_applied_to_everything(fade):
    t, half = np.arange(len(X))[:, None] + 0.5, max(fade, 1) / 2
    second, third = (np.interp(t, [change - half, change + half], [0, 1]) for change in (300, 600))
    a, b, c = (piece.apply(X) for piece in PIECES)
    expected = a + second * (b - a) + third * (c - b)
    np.testing.assert_allclose(PiecewiseDemixer(PIECES, (300, 600), fade).apply(X), expected, atol=1e-9)


def test_a_moment_or_a_later_stretch_has_the_filters_of_its_time():
    demixer = PiecewiseDemixer(PIECES, (300, 600), 50)
    assert [demixer.at_sample(sample) for sample in (299, 300, 10**9)] == list(PIECES)
    np.testing.assert_allclose(
        demixer.from_sample(450).apply(X[450:])[40:], demixer.apply(X)[490:], atol=1e-9
    )


def test_its_images_add_up_to_the_microphones_through_a_change():
    pieces = tuple(FirDemixer.from_matrix(random.normal(size=(2, 2))) for _ in range(2))
    np.testing.assert_allclose(PiecewiseDemixer(pieces, (500,), 100).images(X).sum(axis=1), X, atol=1e-9)
