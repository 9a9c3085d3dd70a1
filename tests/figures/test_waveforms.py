import numpy as np

import bssworkbench
from bssworkbench.experiment.run.group import Snapshot
from bssworkbench.figures.registry import build_view


def views_of(result):
    snapshot = Snapshot(result.state.config.experiment, (result.state,))
    return build_view("input-waveforms", snapshot), build_view("waveforms", snapshot)


def test_a_peak_is_drawn_at_its_time_and_within_its_own_row():
    x = np.random.default_rng(0).laplace(size=(16_000, 2)) @ [[1, 0.5], [0.5, 1]]
    x[12_000, 1] = 100
    inputs, outputs = views_of(bssworkbench.separate(x, 8_000, "jade"))
    assert [label for _, label in inputs.y_ticks] == ["Microphone 1", "Microphone 2"]
    second = inputs.data.series[1]
    assert abs(second.x[second.y.argmax()] - 1.5) < 0.005 and abs(second.y.max() - 100) < 0.1
    for figure in (inputs, outputs):
        assert figure.x_range == (0, 2)
        assert all(np.abs(series.y + row).max() < 0.5 for row, series in enumerate(figure.series))


def test_data_shows_its_largest_components_and_says_that_there_are_more():
    generator = np.random.default_rng(0)
    x = generator.laplace(size=(2_000, 14)) @ generator.normal(size=(14, 14))
    _, figure = views_of(bssworkbench.separate(x, 2.5, "pca"))
    assert figure.title == "Components 1 to 12 of 14" and figure.x_range == (0, 800)
    assert figure.y_ticks[0][1].startswith("1 (") and len(figure.series) == 12
