import numpy as np
import pytest

from bssworkbench.figures.lanes import column_of


@pytest.mark.parametrize("wild", [100, 30_000])
def test_the_last_sounds_of_a_diverging_run_can_be_drawn(wild):
    x = np.random.default_rng(0).normal(0, 0.01, (40_000, 1)).astype(np.float32)
    x[-wild:] = np.finfo(np.float32).max
    x[-3:, 0] = np.inf, -np.inf, np.nan
    (lane,) = column_of("Outputs", "output", x, ["Output 1"], ["red"], 16_000).lanes
    for start in (0, 39_000):
        assert np.isfinite(lane.envelope(start, len(x), 100)).all()
        assert np.isfinite(lane.spectrogram(start, len(x), 100, 256)).all()
