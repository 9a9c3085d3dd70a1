"""The measures follow a talker who walks."""

import numpy as np
import pytest

from bssworkbench.api import parse_experiment
from bssworkbench.evaluation.measures import curve_values, measure
from bssworkbench.experiment.run.group import run_experiment

AWAY = """format = 2
sample_rate = 8000
duration = 4.0
outputs = "raw"
sources = [{kind = "signal", name = "laplacian"}, {kind = "signal", name = "laplacian"}]
algorithm = {name = "natural-gradient", passes = 1}
[mixing]
kind = "room"
rt60 = 0
talkers = [[1.5, 1, 1], [4.5, 4, 1]]
microphones = [[1, 1, 1], [5, 4, 1]]
walks = [{talker = 1, path = [[3.5, 1]], speed = 0.5}]
"""


def test_an_online_runs_sir_is_that_of_the_moment_and_doing_nothing_gains_nothing():
    run = run_experiment(parse_experiment(AWAY).changed(frozen=True)).run
    wanted = 20 * np.log10(np.hypot(3.5, 3) / (0.5 + 0.5 * run.times))  # the ratio of two distances
    np.testing.assert_allclose(curve_values(run, "sir")[:, 0], wanted, atol=0.7)
    assert measure(run, "sir-gain") == pytest.approx(0, abs=1e-3)  # P is in single precision


def test_a_batch_runs_sir_is_that_of_the_whole_signal():
    run = run_experiment(parse_experiment(AWAY).with_changes({"algorithm": "auxiva"})).run
    truth = run.scene.truth
    alone = (truth.mixing.apply(truth.sources.samples * kept) for kept in np.eye(2))
    power = np.array([np.mean(run.demixer.apply(x) ** 2, axis=0) for x in alone])  # [source, output]
    wanted = 10 * np.log10(power / power[::-1]).max(axis=1)
    assert measure(run, "sir") == pytest.approx(wanted, abs=1)
