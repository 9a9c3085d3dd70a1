"""What is set by hand is what the run starts from."""

import numpy as np
import pytest

from bssworkbench.algorithms.catalogue import FAMILIES, MATRIX_FAMILY
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.run.group import RunGroup, run_experiment
from bssworkbench.figures.registry import build_view
from tests.experiment.examples import experiment

A = np.array([[1, 0.7], [0.4, 1]])
MIXING = {"kind": "matrix", "values": A.tolist()}


def at_the_start(spec):
    return RunGroup(spec).snapshot(0, with_result=False)


@pytest.mark.parametrize("name", FAMILIES[MATRIX_FAMILY])
def test_axes_dragged_onto_the_columns_of_a_separate_with_any_matrix_method(name):
    spec = experiment(name, MIXING, duration=1)
    for index, column in enumerate(A.T):
        spec = spec.with_changes(
            build_view("mixture-scatter", at_the_start(spec)).handles[index].moved(*column)
        )
    snapshot = at_the_start(spec)
    assert measure(snapshot.run, "sir").min() > 50
    for handle, column in zip(build_view("mixture-scatter", snapshot).handles, A.T, strict=True):
        assert handle.y / handle.x == pytest.approx(column[1] / column[0], rel=0.01)


@pytest.mark.parametrize("name", ["natural-gradient", "fastica", "picard", "jade", "sobi"])
def test_the_start_decides_which_of_the_two_solutions_is_reached(name):
    spec = experiment(name, MIXING, duration=3)
    start_at = build_view("cost-surface", at_the_start(spec)).start_at
    for point, order in (((-25, 100), [0, 1]), ((100, -25), [1, 0])):
        p = run_experiment(spec.with_changes(start_at(*point))).run.now.overall().taps[..., 0]
        assert np.abs(p).argmax(axis=1).tolist() == order


def test_the_contrast_peaks_at_the_columns_of_a_and_is_flat_for_gaussians():
    curve = build_view("contrast", at_the_start(experiment("pca", MIXING, duration=5))).series[0]
    for side, column in zip((curve.x < 40, curve.x > 40), A.T, strict=True):
        peak = curve.x[side][curve.y[side].argmax()]
        assert peak == pytest.approx(np.degrees(np.arctan2(column[1], column[0])), abs=1.5)
    noises = experiment("pca", MIXING, duration=5, sources=[{"kind": "signal", "name": "gaussian"}] * 2)
    assert np.abs(build_view("contrast", at_the_start(noises)).series[0].y).max() < 0.01


def test_a_column_cannot_be_dropped_on_another_nor_an_axis_on_the_other():
    spec = experiment("fastica", MIXING, duration=1)
    assert build_view("mixing-arrows", at_the_start(spec)).handles[0].moved(0.7, 1) == {}
    parallel = spec.with_changes({"start_angle_1": 30, "start_angle_2": 210})
    assert np.linalg.cond(at_the_start(parallel).run.now.demixer.filters().taps[..., 0]) < 1e3
