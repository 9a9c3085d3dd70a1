"""Every view is well formed and true, however unlike the runs that it is asked to draw together."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from bssworkbench.api import load_experiment
from bssworkbench.base.errors import InputError
from bssworkbench.evaluation.table import Table
from bssworkbench.experiment.run.group import RunGroup, run_experiment
from bssworkbench.experiment.scene import build_scene
from bssworkbench.figures.registry import VIEWS, build_view
from bssworkbench.figures.render import as_csv
from bssworkbench.mixing.kinds import default_mixing
from tests.experiment.examples import SET_1, VOICES, experiment

THREE = {"sources": [*VOICES, {"kind": "voice", "name": "italian"}], "mixing": {"kind": "matrix"}}
ROOM = default_mixing("room", 2).model_dump(mode="json", exclude_none=True) | {
    "microphones": [[2.8 + 0.05 * k, 1.9, 1.2] for k in range(3)]
}
UNLIKE = {
    "plain": {},
    "three sources": THREE,
    "another matrix": {"mixing": {"kind": "matrix", "values": [[1, -0.3], [0.9, 1]]}},
    "another rate": {"sample_rate": 8_000},
    "short": {"duration": 0.1},
    "batch": {"algorithm.name": "fastica"},
    "spectral": {"algorithm.name": "auxiva", "iterations": 3, "mixing": ROOM},
    "feedback": {"algorithm.name": "feedback", "passes": 1, "mixing": SET_1},
    "delays": {"algorithm.name": "adaptive-delay", "passes": 1, "mixing": {"kind": "delays"}},
    "diverging": {"step_size": 0.5, "limit_gain": False, "normalise": False},
}


def unlike(*labels):
    runs = [{"label": label, "set": UNLIKE[label]} for label in labels]
    return experiment(duration=0.5, parameters={"passes": 2}, runs=runs)


@cache
def snapshots():
    """Before the start, on the way, at the end and looking back."""
    group = RunGroup(unlike(*UNLIKE))
    found = [group.snapshot(0, with_result=True)]
    for position in (3_000, group.lead.end):
        group.advance_to(position)
        found.append(group.snapshot(0, with_result=True))
    return [*found, group.snapshot(0, with_result=True, at=5_000)]


def assert_well_formed(content):
    if isinstance(content, Table):
        assert {len(row) for row in content.rows} == {len(content.header)}
    else:
        assert all(series.x.shape == series.y.shape for series in content.series)
        assert np.isfinite([*(content.x_range or ()), *(content.y_range or ())]).all()
    assert "nan" not in as_csv(content)


@pytest.mark.parametrize("name", VIEWS)
def test_any_run_can_be_shown_beside_any_other_and_any_pin(name):
    for snapshot in snapshots():
        runs = snapshot.runs
        for run, other, pin in zip(runs, runs[1:] + runs[:1], runs[3:] + runs[:3], strict=True):
            for shown in (
                replace(snapshot, runs=(run, other)),
                replace(snapshot, runs=(runs[0], run), selected=1, pinned=(pin.pinned("Pin"),)),
                replace(snapshot, runs=(runs[0], run)),
            ):
                assert_well_formed(build_view(name, shown))


def test_each_run_is_held_against_its_own_sources():
    rows = build_view("correlation-factors", run_experiment(unlike("plain", "batch", "three sources"))).rows
    assert [row[0] for row in rows] == ["As spoken", "plain", "batch", "As spoken", "three sources"]
    assert [row[3] == "" for row in rows] == [True, True, True, False, False]
    # A matrix only scales each source, which leaves its correlation factor as it was.
    assert rows[4][1:] == pytest.approx(rows[3][1:])


@pytest.mark.parametrize("name", ["spectra", "demixer-gain"])
def test_a_spectrum_ends_at_half_its_own_sample_rate(name):
    figure = build_view(name, run_experiment(unlike("another rate", "plain")))
    ends = {series.label: series.x[-1] for series in figure.series}
    assert (ends["another rate"], ends["plain"], figure.x_range) == (4, 8, (0, 8))


def test_a_path_is_drawn_only_on_the_landscape_that_it_crossed():
    snapshot = run_experiment(unlike("plain", "another matrix", "three sources", "batch"))
    for selected, expected in ((0, ["plain", "batch"]), (1, ["another matrix"])):
        figure = build_view("cost-surface", replace(snapshot, selected=selected))
        assert [series.label for series in figure.series if series.style != "markers"] == expected


def test_what_would_not_fit_is_refused_and_what_is_loaded_is_not_counted_again(monkeypatch):
    spec = experiment("pca", duration=70)
    snapshot = run_experiment(spec)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**20))
    assert build_scene(spec) is snapshot.run.scene
    for too_much in (
        lambda: build_scene(spec.changed(duration=71)),
        lambda: build_view("correlation-factors", snapshot),
        lambda: build_view("residual-histogram", snapshot),
    ):
        with pytest.raises(InputError, match="GB of memory"):
            too_much()


A = np.array([[1, 0.6], [-0.4, 0.9]])


@cache
def half_separated():
    """A snapshot, with its W and its sources, for checking views by direct arithmetic."""
    group = RunGroup(experiment(mixing={"kind": "matrix", "values": A.tolist()}, duration=2))
    group.advance_to(2_000)
    snapshot = group.snapshot(0, with_result=True)
    return snapshot, snapshot.run.now.demixer.filters().taps[..., 0], snapshot.run.scene.truth.sources.samples


def lines(name):
    return {series.label: series for series in build_view(name, half_separated()[0]).series}


@pytest.mark.parametrize("name", ["mixing", "demixer", "overall"])
def test_a_squares_area_and_sign_are_those_of_its_matrix_entry(name):
    snapshot, w, _ = half_separated()
    matrix = {"mixing": A, "demixer": w, "overall": w @ A}[name]
    drawn = np.zeros((2, 2))
    for square in build_view(name, snapshot).series:
        drawn[int(-square.y[0]), int(square.x[0])] = square.extra[0] * abs(square.extra[0])
    axis = None if name == "mixing" else 1
    np.testing.assert_allclose(
        drawn / abs(drawn).max(axis, keepdims=True), matrix / abs(matrix).max(axis, keepdims=True)
    )


def test_the_curves_end_at_the_values_of_the_demixer():
    _, w, s = half_separated()
    p = abs(w @ A)
    crosstalk = (p.sum(0) / p.max(0) - 1).sum() + (p.sum(1) / p.max(1) - 1).sum()
    assert lines("crosstalk")[""].y[-1] == pytest.approx(crosstalk)
    power = p**2 * np.mean(s**2, axis=0)
    for source, output in enumerate((power / power.sum(1, keepdims=True)).argmax(0)):
        line = lines("sir")[f"Source {source + 1}"]
        sir = 10 * np.log10(power[output, source] / power[output, 1 - source])
        assert (line.x[-1], line.y[-1]) == pytest.approx((2_000 / 16_000, sir))
    np.testing.assert_allclose(
        lines("demixer-gain")["Output 2"].y, 10 * np.log10(np.sum(w[1] ** 2)), atol=1e-4
    )


def test_the_demixing_axes_are_the_directions_that_the_other_output_cancels():
    w, axes = half_separated()[1], lines("mixture-scatter")
    for i in range(2):
        end = np.array([axes[f"Demixing axis {i + 1}"].x[1], axes[f"Demixing axis {i + 1}"].y[1]])
        assert abs(w[1 - i] @ end) < 1e-9 * abs(w[i] @ end)


def test_the_statistics_of_signals_are_those_of_the_samples():
    _, w, s = half_separated()
    y = s @ (w @ A)[0]
    histogram = lines("histogram")["Output 1"]
    near_zero = np.mean(abs(y - y.mean()) < y.std() / 16) * 8  # the central bin is 1/8 wide
    assert histogram.y[histogram.x == 0] == pytest.approx(near_zero, rel=0.01)
    line = lines("autocorrelation")["As spoken"]
    direct = [s[: len(s) - abs(k), 0] @ s[abs(k) :, 0] / (s[:, 0] @ s[:, 0]) for k in line.x]
    np.testing.assert_allclose(line.y, direct, atol=0.01)


def test_a_run_that_diverged_is_marked_whichever_is_selected():
    runs = snapshots()[2].runs
    assert runs[-1].status == "diverged"
    figure = build_view("sir", replace(snapshots()[2], runs=(runs[0], runs[-1])))
    assert [label for _, label in figure.marks] == ["diverging diverged"]


def test_the_start_and_end_of_a_walk_are_marked():
    lesson = load_experiment("lessons/15-walking-talker").changed(duration=15)
    snapshot = RunGroup(lesson).snapshot(0, with_result=False)
    (start, sets_off), (end, stops) = build_view("sir", snapshot).marks
    assert (start, sets_off, stops) == (8, "talker 2 walks", "stops")
    second = snapshot.run.scene.sample_rate
    before, at, after = (snapshot.run.scene.talkers_at(round((end + t) * second))[1] for t in (-0.1, 0, 0.5))
    assert np.allclose(at, after, atol=1e-3) and not np.allclose(before, at, atol=1e-2)
