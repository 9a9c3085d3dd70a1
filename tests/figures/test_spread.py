"""Seeds side by side."""

import numpy as np
import pytest

from bssworkbench.api import load_experiment
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.figures.registry import build_view


def test_each_seed_is_a_dot_at_its_sir_in_the_row_of_its_kind():
    snapshot = run_experiment(load_experiment("lessons/03-gaussians").changed(sweep={"seeds": 3}))
    figure = build_view("spread", snapshot)
    rows = dict(figure.y_ticks)
    dots = [(rows[round(y)], x) for each in figure.series for x, y in zip(each.x, each.y, strict=True)]
    for (row, sir), run in zip(dots, snapshot.runs, strict=True):
        powers = np.sort(run.now.overall().taps[..., 0] ** 2, axis=1)
        assert row == run.config.variant
        assert sir == pytest.approx(np.mean(10 * np.log10(powers[:, 1] / powers[:, 0])), abs=0.2)
