"""The window explains itself, and its plots can be worked by hand."""

import re
import threading

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, Qt, QUrl
from PySide6.QtGui import QColor, QHelpEvent, QTextDocumentFragment
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import measure
from bssworkbench.experiment.run.group import run_experiment
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.gui.editors.room_items import RoomItem
from bssworkbench.gui.model import preparation
from bssworkbench.gui.theme import theme_of
from tests.gui.helpers import launched
from tests.gui.user import LEFT, until

PCA = "lessons/02-pca-is-not-enough"


def hover(widget, point):
    QApplication.sendEvent(widget, QHelpEvent(QEvent.Type.ToolTip, point, widget.mapToGlobal(point)))
    return QTextDocumentFragment.fromHtml(QToolTip.text()).toPlainText()


def place_of(page, words):
    cursor = page.document().find(words)
    cursor.setPosition(cursor.selectionStart() + 1)
    return page.cursorRect(cursor).center() + QPoint(2, 0)


def plot_of(user, index):
    card = user.window.workspace.views.cards[index]
    until(lambda: card.content)
    return card.plot


def drag_handle(user, plot, index, to):
    handle = plot.figure.handles[index]
    user.drag(plot.viewport(), plot.pixel_of(handle.x, handle.y).toPoint(), plot.pixel_of(*to).toPoint())
    until(lambda: not plot._throttle.isActive())
    user.settle()


def test_only_the_first_launch_opens_on_lesson_1_with_the_tour():
    body = "print(window.session.document.current.preset, window.help.tour.isVisible()); window.close()"
    assert launched(body, first=True).stdout.split() == ["lessons/01-cocktail-party", "True"]
    assert launched(body, first=True).stdout.split() == ["der-2001/fig-14", "False"]


def test_the_tour_stays_in_the_window_and_the_manual_is_typeset_linked_and_searched(user):
    window, tour = user.window, user.window.help.tour
    window.commands["tour"].trigger()
    for _ in range(5):
        assert window.rect().contains(tour.geometry()) and not tour.geometry().intersects(
            tour._outline.geometry()
        )
        user.click(tour.next)
    assert not tour.isVisible()
    user.press("manual")
    manual = window.help.manual
    manual.page.anchorClicked.emit(QUrl("glossary.md#measures"))
    assert "Signal-to-interference" in manual.page.toPlainText() and manual.page.verticalScrollBar().value()
    user.click(manual.back)
    assert manual.name == "window"
    QTest.keyClicks(manual.search, "Equations as implemented")
    assert manual.page.textCursor().selectedText() == "Equations as implemented"
    until(lambda: "\\varphi" not in manual.page.toPlainText())


def test_curves_signals_measures_and_symbols_say_their_values(start):
    user = start("lessons/01-cocktail-party")
    user.finish()
    plot, notes = plot_of(user, 1), user.window.workspace.notes
    entry = user.run.now.overall().taps[2, 0, 0]
    assert f"Source 1 to output 3: {entry:.3g}" in hover(plot.viewport(), plot.pixel_of(0.5, -2.5).toPoint())
    rect = next(rect for _, lane, rect in user.lanes.lane_rects() if lane.label == "Microphone 2")
    assert float(
        re.match(r"Microphone 2, at ([\d.]+) s", hover(user.lanes, rect.center()))[1]
    ) == pytest.approx(10, abs=0.2)
    until(lambda: "more measures" in notes.numbers.toPlainText())
    user.settle()
    text = hover(notes.numbers.viewport(), place_of(notes.numbers, "SIR"))
    assert "Signal-to-interference" in text and f"{measure(user.run, 'sir')[2]:.3g} dB" in text
    assert "SAR" not in notes.numbers.toPlainText()
    QTest.mouseClick(notes.numbers.viewport(), LEFT, pos=place_of(notes.numbers, "more measures"))
    until(lambda: "SAR" in notes.numbers.toPlainText() and "THE UPDATE RULE" in notes.words.toPlainText())
    page = notes.words
    boxes = {each.text: box for at in range(len(page.toPlainText())) for each, box in page.symbol_boxes(at)}
    assert re.search("step size.*5e-05", hover(page.viewport(), boxes["μ"].center().toPoint()), re.S)
    assert "transpose" in hover(page.viewport(), boxes["T"].center().toPoint())


def test_dragging_the_axes_separates_and_is_heard_saved_and_undone(start, tmp_path, monkeypatch):
    user, heard = start(PCA), []
    user.finish()
    monkeypatch.setattr(user.window.playback, "ready", True)
    monkeypatch.setattr(user.window.playback, "click", lambda lane, rate: heard.append(lane.key.index))
    plot = plot_of(user, 0)
    drag_handle(user, plot, 0, (3, 1.2))
    drag_handle(user, plot, 1, (2.1, 3))
    assert measure(user.run, "sir").min() > 30 and heard == [1, 0]
    user.files = [tmp_path / "by hand.toml"]
    user.press("save")
    until((tmp_path / "by hand.toml").exists)
    saved = Run(RunConfig(load_experiment(tmp_path / "by hand.toml")))
    np.testing.assert_array_equal(saved.state().now.demixer.taps, user.run.now.demixer.taps)
    while user.run.settings.algorithm.parameters.start_angle_1 is not None:
        user.press("undo")
        user.settle()
    assert measure(user.run, "sir").max() < 10


def test_an_axis_dragged_during_a_frozen_run_stays_there_and_replays(start):
    user = start("lessons/05-natural-gradient")
    user.window.workspace.views.chosen = ("mixture-scatter", "sir")
    user.run_until(2_000)
    user.click("freeze")
    user.settle()
    drag_handle(user, plot_of(user, 0), 0, (3, 2.1))
    user.finish()
    handle = plot_of(user, 0).figure.handles[0]
    assert handle.y / handle.x == pytest.approx(0.7, abs=0.03)
    replayed = run_experiment(user.window.session.experiment).run
    np.testing.assert_array_equal(replayed.now.demixer.taps, user.run.now.demixer.taps)


def test_the_directivity_reads_its_gains(start):
    user = start("lessons/09-moving-talker")
    until(lambda: (plan := user.window.workspace.views.cards[0].floor_plan) and plan.canvas.lobes)
    canvas = user.window.workspace.views.cards[0].floor_plan.canvas
    below = canvas.plan().point(RoomItem("array")).toPoint() + QPoint(0, 60)
    assert hover(canvas, below).startswith("Output 1: 0 dB\nOutput 2: 0 dB")  # each is still one microphone


def test_dragging_a_column_changes_the_mixing(start):
    user = start(PCA)
    user.click(user.setup.mixing.parts["matrix"].arrows)
    user.settle()
    drag_handle(user, plot_of(user, 1), 1, (-0.5, 1.2))
    np.testing.assert_allclose(user.run.settings.mixing.values, [[1, -0.5], [0.4, 1.2]], atol=0.02)


def test_a_click_on_the_delay_surface_starts_the_run_there(start):
    user = start("lessons/10-false-maxima")
    plot = plot_of(user, 0)
    QTest.mouseClick(plot.viewport(), LEFT, pos=plot.pixel_of(11, 19).toPoint())
    until(lambda: user.run.position)
    tracks = user.run.history[0].tracks
    assert (tracks["delay: d12"], tracks["delay: d21"]) == (11, 19)
    user.press("undo")
    until(lambda: user.run.history[0].tracks["delay: d21"] == 34)


def test_controls_that_do_not_apply_are_hidden_and_the_chosen_view_is_legible(start):
    user = start(PCA)
    assert not user.window.toolbar.buttons["freeze"].isVisible()
    user.pick(user.setup.algorithm, "Multiple decorrelation")
    user.settle()
    rows = user.setup.parameters.rows
    assert not rows["step_size"].isVisible()
    user.pick(rows["solver"].control, "gradient")
    until(rows["step_size"].isVisible)
    choice = user.window.workspace.views.cards[0].choice
    choice.showPopup()
    row = choice.view().visualRect(choice.view().currentIndex())
    behind = choice.view().viewport().grab(row).toImage().pixelColor(1, 1)
    QTest.keyClick(choice.view(), Qt.Key.Key_Escape)
    assert behind == QColor(theme_of(choice).accent)


def test_every_axis_label_fits_when_presenting(start):
    user = start("lessons/04-step-size")
    user.window.workspace.views.chosen = ("spectra", "fidelity", "sir")
    user.click("present")
    user.window.resize(user.window.screen().size())  # there is no window manager to do it
    user.settle()
    for index in range(3):
        plot = plot_of(user, index)
        for side in ("left", "bottom"):
            label = plot.getAxis(side).label
            assert plot.rect().contains(label.sceneBoundingRect().adjusted(6, 6, -6, -6).toRect())
            assert "…" not in label.toPlainText()


def test_compiling_shows_as_busy_even_when_presenting(start, monkeypatch):
    compiled, step = threading.Event(), Run._step
    monkeypatch.setattr(preparation, "warm_up", lambda *_: compiled.wait(60))
    monkeypatch.setattr(Run, "_step", lambda *arguments: compiled.wait(60) and step(*arguments))
    user = start(PCA)
    try:
        user.click("present")
        user.click("run")
        until(user.window.status.sign.isVisible, 30)
        assert user.window.status.sign.label.text().startswith("Compiling")
    finally:
        compiled.set()
    until(lambda: not user.window.status.sign.isVisible())
