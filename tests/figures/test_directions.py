from dataclasses import replace

import numpy as np
import pytest

from bssworkbench.evaluation.curves import output_of_each_source
from bssworkbench.experiment.run.group import RunGroup, run_experiment
from bssworkbench.figures.directions import path_differences
from bssworkbench.figures.registry import build_view
from tests.experiment.examples import experiment


@pytest.mark.parametrize("n_microphones", [2, 3])
def test_each_peak_is_at_its_talkers_true_path_difference(n_microphones):
    array = [[x, 1.9, 1.2] for x in np.linspace(2.9, 3.1, n_microphones).tolist()]
    spec = experiment("fdica", {"kind": "room", "rt60": 0.15, "microphones": array}, duration=6)
    run = run_experiment(spec).run
    microphones, talkers = np.array(spec.mixing.positions), np.array(spec.mixing.talkers)
    first, last = (np.linalg.norm(talkers - microphones[m], axis=1) for m in (0, -1))
    differences, evidence = path_differences(run)
    found = differences[evidence.argmax(axis=1)][output_of_each_source(run.now)]
    np.testing.assert_allclose(found, 100 * (first - last), atol=1)


def test_while_it_runs_the_bars_follow_what_is_heard_and_noise_is_nobody():
    group = RunGroup(experiment(duration=10))
    group.advance_to(9 * 16_000)
    snapshot = group.snapshot(0, with_result=False)
    heard = np.random.default_rng(0).normal(0, 1e-3, snapshot.run.heard.shape)
    heard[6 * 16_000 : 8 * 16_000, 1] *= 100
    figure = build_view("activity", replace(snapshot, runs=(replace(snapshot.run, heard=heard),)))
    silent, speaking = figure.data.series
    assert not silent.y.any()
    np.testing.assert_allclose(speaking.x[speaking.y > 0], [-3, -1], atol=0.1)
