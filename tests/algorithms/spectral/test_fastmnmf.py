import numpy as np
import pytest

from tests.algorithms.spectral.references import (
    check_low_rank_model,
)
from tests.algorithms.spectral.scenes import (
    AHEAD,
    LEFT,
    RATE,
    RIGHT,
    finished,
    gain,
    room,
)


@pytest.mark.parametrize(("n_microphones", "n_sources", "n_bases"), [(2, 3, 4), (5, 2, 3)])
def test_it_takes_the_published_steps(n_microphones, n_sources, n_bases):
    check_low_rank_model("fastmnmf", n_microphones, n_sources, n_bases)


def test_fastmnmf_finds_three_voices_with_two_microphones():
    x, images = room((LEFT, RIGHT, AHEAD))
    algorithm = finished("fastmnmf", x, 3, fft_size=2048)
    assert gain(images, algorithm.result().apply(x)) > 3
    assert algorithm.result().filters().taps.shape[:2] == (3, 2)


def test_fastmnmfs_demixer_serves_for_another_recording_at_any_level():
    x, images = room(seconds=16)
    demixer = finished("fastmnmf", x[: 8 * RATE]).result()
    later = demixer.apply(x[8 * RATE :])
    assert gain(images[8 * RATE :], later) > 10
    np.testing.assert_allclose(demixer.apply(1e-6 * x[8 * RATE :]) / 1e-6, later, atol=1e-4)
