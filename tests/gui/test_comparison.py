"""Sweeps in the comparison window, with real clicks."""

import csv

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

import bssworkbench
from bssworkbench.algorithms.catalogue import title
from tests.gui.user import until


def tick(view, *names):
    ticks = view.form.algorithms
    for name in names:
        (item,) = ticks.findItems(title(name), Qt.MatchFlag.MatchExactly)
        QTest.mouseClick(ticks.viewport(), Qt.MouseButton.LeftButton, pos=ticks.visualItemRect(item).center())


def test_sdr_against_length_for_five_methods_takes_nine_clicks(start, tmp_path):
    user = start("lessons/02-pca-is-not-enough")
    user.click("compare")  # 1
    view = user.window.dialogs.comparison
    tick(view, "natural-gradient", "sobi", "jade", "fastica")  # 2 to 5
    user.pick(view.form.first.choice, "Duration")  # 6 and 7
    user.click(view.start)  # 8
    until(lambda: not view.running, 120)
    user.files = [tmp_path / "figure.pdf"]
    user.click(view.export_figure)  # 9
    user.settle()
    assert (tmp_path / "figure.pdf").read_bytes().startswith(b"%PDF")

    figure = view.curves.content
    lines = [each for each in figure.series if each.in_legend]
    assert (figure.x_label, figure.y_label, figure.log_x, len(lines)) == ("Duration (s)", "SDR (dB)", True, 5)
    assert view.curves.heading.text() == "SDR against duration"
    runs = [
        each.sdr
        for each in view.comparison.outcomes
        if (each.config.variant, each.config.experiment.duration) == ("fastica", 4)
    ]
    assert lines[1].x.tolist() == [1, 2, 4, 8, 16] and lines[1].y[2] == pytest.approx(np.median(runs))

    user.files = [tmp_path / "table.tex"]
    user.click(view.export_table)
    user.settle()
    assert (tmp_path / "table.tex").read_text().count(r"\\") == 26


def test_two_swept_settings_give_a_heat_map_that_the_saved_file_repeats(start, tmp_path):
    user = start("lessons/02-pca-is-not-enough")
    user.click("compare")
    view, form = user.window.dialogs.comparison, user.window.dialogs.comparison.form
    assert not form.second.choice.isVisible()
    tick(view, "jade")
    user.pick(form.first.choice, "Condition number")
    user.pick(form.second.choice, "Noise level")
    for field, text in (
        (form.first.fields["steps"], "3"),
        (form.second.fields["steps"], "2"),
        (form.seeds, "1"),
    ):
        user.type(field, text)
    user.click(view.start)
    until(lambda: not view.running)
    user.pick(view.variant, "JADE")
    sdr = view.curves.content.image.values  # [noise, condition]
    assert sdr.shape == (2, 3) and (sdr[0] > sdr[1]).all() and sdr[0, 0] > sdr[0, 2] + 5

    user.files = [tmp_path / "map.csv", tmp_path / "map.toml"]
    user.click(view.export_figure)
    user.click(view.save)
    user.settle()
    with (tmp_path / "map.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["SDR (dB)"]) for row in csv.DictReader(file)] == sdr.ravel().tolist()
    again = bssworkbench.run(tmp_path / "map.toml").comparison
    assert [each.sdr for each in again.outcomes] == [each.sdr for each in view.comparison.outcomes]
