"""Every view is well formed and true, however unlike the runs that it is asked to draw together."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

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
