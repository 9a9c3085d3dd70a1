"""Figures tell the truth at a glance, say what is under the mouse, and hide nothing when exported."""

from functools import cache

import numpy as np
import pytest
from matplotlib.figure import Figure as Canvas

from bssworkbench.api import load_experiment
from bssworkbench.experiment.run.group import RunGroup, run_experiment
from bssworkbench.figures.model import Figure, Image, Series, carried_sources, layers, limits
from bssworkbench.figures.reading import reading_at
from bssworkbench.figures.registry import LINES, VIEWS, build_view
from bssworkbench.figures.render import as_csv, draw
from tests.experiment.examples import SET_1, experiment

A, B = [[1, 0.5], [0.25, 1]], [[1, 0.9], [0.8, 1]]


@cache
def jittering():
    edits = [{"at": 32_000, "set": {"mixing.values": B}}, {"at": 36_000, "set": {"step_size": 0.0021}}]
    parameters, mixing = {"step_size": 0.002, "passes": 1}, {"kind": "matrix", "values": A}
    return run_experiment(experiment(mixing=mixing, parameters=parameters, duration=4, edits=edits))


def test_every_view_has_a_group_and_a_line():
    assert sorted(LINES) == sorted(VIEWS)


def test_the_unprocessed_level_is_the_microphones_and_follows_the_mixing():
    level = build_view("sir", jittering()).series[-1]
    assert (level.label, level.x[0], level.x[-1]) == ("Unprocessed", 0, 4)
    expected = [-10 * np.log10(a[0][1] * a[1][0]) for a in (A, B)]  # the mean of the two ratios of powers
    np.testing.assert_allclose(level.y[[0, -1]], expected, atol=0.01)


def test_runs_on_different_mixtures_each_have_their_own_unprocessed_level():
    runs = [{"label": label, "set": {"mixing.values": a}} for label, a in (("A", A), ("B", B))]
    spec = experiment("pca", {"kind": "matrix"}, duration=1, runs=runs)
    levels = {line.label: line.y for line in build_view("sir", run_experiment(spec)).series}
    for label, a in (("A", A), ("B", B)):
        np.testing.assert_allclose(
            levels[f"{label}, unprocessed"], -10 * np.log10(a[0][1] * a[1][0]), atol=0.01
        )


def test_a_failure_looks_flat():
    figure = build_view("sir", run_experiment(experiment("fastica", SET_1, duration=2)))
    low, high = limits(figure)[1]
    assert low <= 0 and high >= 20
    assert np.ptp(limits(Figure("", "", "Gain (dB)", [Series(np.arange(2), np.array([1.5, 1.95]))]))[1]) >= 10


def test_a_noisy_curve_is_smoothed_over_its_raw_trace_and_a_calm_one_is_not():
    figure = build_view("sir", jittering())
    line, (faint, bold) = figure.series[0], layers(figure)[:2]
    assert faint.style == "faint" and faint.y is line.y
    assert np.diff(bold.y, 2).std() < np.diff(line.y, 2).std() / 2
    assert abs(bold.y.mean() - line.y.mean()) < 0.5
    assert str(line.y[40]) in as_csv(figure)
    calm = run_experiment(experiment(parameters={"step_size": 1e-6, "passes": 1}, duration=2))
    assert all(series.smoothed is None for series in build_view("sir", calm).series)


def test_a_curve_reads_its_own_value_and_a_square_its_entry():
    figure = build_view("sir", jittering())
    line = figure.series[1]
    text = reading_at(figure, line.x[50], line.smoothed[50], (0.01, 0.01), 10).text
    assert text.startswith(f"Source 2\nSIR: {line.y[50]:.3g} dB") and "Higher is better" in text
    assert reading_at(figure, 1, -500, (0.01, 0.1), 10).text == figure.meaning
    text = reading_at(build_view("mixing", jittering()), 1.9, -0.1, (0.01, 0.01), 10).text
    assert text.startswith("Source 2 to microphone 1: 0.9\n90% of the largest")


def test_a_filter_reads_its_tap_and_a_surface_its_cell():
    mixing = {"kind": "delays", "gains": [[1, 0.4], [0.8, 1]], "delays": [[0, 10], [700, 0]]}
    figure = build_view("mixing", RunGroup(experiment("pca", mixing, duration=1)).snapshot(0, False))
    cell = figure.series[2]
    text = reading_at(figure, cell.x[cell.y.argmax()], cell.y.max(), (0.01, 0.01), 10).text
    assert text.startswith("Source 1 to microphone 2: 0.8 at lag 700")
    image = Image(np.array([[1.0, 2], [3, 4]]), (0, 10), (0, 2), (1, 4), "Cost (bits)")
    assert (
        reading_at(Figure("", "x", "y", image=image), 2, 1.5, (1, 1), 5).text == "Cost: 3 bits\nx: 2\ny: 1.5"
    )


@pytest.mark.parametrize("name", ["sir", "cost-surface"])
def test_in_an_export_no_legend_label_or_colour_bar_covers_the_data(name):
    figure, canvas = build_view(name, jittering()), Canvas((6.4, 4), layout="constrained")
    draw(axes := canvas.add_subplot(), figure)
    canvas.draw_without_rendering()
    extras = [axes.get_legend(), *(text for text in axes.texts if text.get_text()), *axes.child_axes]
    assert len(extras) == 1 + len(figure.marks) + bool(figure.image) > 1
    boxes = [each.get_tightbbox() for each in (*extras, axes.title, axes.xaxis.label)]
    for index, box in enumerate(boxes):
        assert not any(box.overlaps(other) for other in (axes.bbox, *boxes[:index]))
        assert canvas.bbox.contains(*box.min) and canvas.bbox.contains(*box.max)


def test_no_pair_of_gaussians_in_the_lesson_is_coloured_as_separated_and_every_other_pair_is():
    lesson = load_experiment("lessons/03-gaussians")
    for run in run_experiment(lesson.changed(sweep={"seeds": 3})).runs:
        assert set(carried_sources(run)) == ({None} if run.config.variant == "Two Gaussian" else {0, 1})
