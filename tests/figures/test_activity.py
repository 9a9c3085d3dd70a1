import numpy as np
import pytest
import soundfile

from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.experiment.schema import Experiment
from bssworkbench.figures.registry import build_view
from tests.evaluation.test_activity import RATE, TURNS, conversation


def test_the_bars_are_the_turns_in_the_recordings_time(tmp_path):
    soundfile.write(tmp_path / "talk.wav", conversation() @ [[0.1, 0.05], [0.06, 0.1]], RATE)
    recording = {"files": [tmp_path / "talk.wav"], "start": 0.25}
    snapshot = run_experiment(Experiment.parse({"recording": recording, "algorithm": {"name": "jade"}}))
    figure = build_view("activity", snapshot)
    edges = sorted(np.unique(row.x[row.y == 1]).tolist() for row in figure.data.series)
    assert figure.x_range == (0.25, 9)
    for source, found in enumerate(edges):
        assert found == pytest.approx([t for *span, k in TURNS if k == source for t in span], abs=0.07)
