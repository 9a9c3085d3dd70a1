"""The simulated room's noise, recorders and close microphones, in the whole window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import summary
from bssworkbench.experiment.run.loop import Run
from bssworkbench.experiment.run_config import RunConfig
from bssworkbench.gui.views.card import TableView
from bssworkbench.gui.views.view_grid import talker_positions
from tests.gui.user import LEFT


def tick(user, box):
    QTest.keyClick(box, Qt.Key.Key_Return)
    user.settle()


def views(user):
    return [card.name for card in user.window.workspace.views.cards if card.isVisible()]


def test_a_lone_talker_in_noise_has_an_sdr_and_no_sir(start):
    user = start("lessons/06-ica-in-a-room")
    user.click(user.setup.sources.rows[1].remove)
    user.settle()
    room = user.setup.mixing.parts["room"]
    user.click(room.noise_and_recorders.heading)
    tick(user, room.noise.box)
    user.finish()
    assert list(summary(user.run)) == ["sdr", "sdr-gain"] and "sir" not in views(user)
    assert not user.setup.sources.rows[0].remove.isEnabled()
    user.pick(user.setup.mixing.kind, "Matrix")
    assert "add another first" in user.message


def test_a_recorder_added_mid_run_restarts_it_without_the_sir_curve(start):
    user = start("lessons/09-moving-talker")
    user.run_until(4_000)
    room = user.setup.mixing.parts["room"]
    user.click(room.noise_and_recorders.heading)
    user.click(room.recorders.add)
    user.settle()
    assert user.run.position == 0 and "sir" not in views(user)
    assert user.setup.sections["preprocessing"].isVisible() and "aligned" in user.run.scene.recording.notes[0]


def test_alignment_is_turned_on_for_one_run_of_the_lesson_and_saved(start, tmp_path):
    user = start("lessons/12-two-recorders")
    user.click(user.setup.sections["preprocessing"].heading)
    tick(user, user.setup.preprocessing.forms["clocks"].rows["enabled"].control)
    clocks = [run.settings.preprocessing.clocks for run in user.snapshot.runs]
    assert [(each.enabled, len(each.known)) for each in clocks] == [(True, 0), (True, 1), (True, 0)]
    user.files = [tmp_path / "mine.toml"]
    user.press("save_as")
    user.settle()
    assert load_experiment(tmp_path / "mine.toml") == user.snapshot.experiment


def test_a_lessons_one_room_setting_is_changed_while_presenting_and_its_table_fits(start):
    user = start("lessons/11-close-microphones")
    assert not user.setup.room.isVisible()
    user.click("present")
    user.settle()
    user.type(user.setup.room.rows["close_distance"].control, "0.6")
    user.settle()
    assert [run.settings.mixing.close_distance for run in user.snapshot.runs] == [0.6, 0.6]
    user.window.resize(1366, 768)
    user.finish()
    table = user.window.workspace.views.cards[1].findChild(TableView)
    assert table.horizontalHeader().length() <= table.viewport().width()
    header = table.horizontalHeader()
    QTest.mouseClick(header.viewport(), LEFT, pos=QPoint(header.sectionViewportPosition(1) + 20, 8))
    assert header.isSortIndicatorShown() and table.item(0, 0).text() == "Raw tracks"


def test_a_dragged_talker_is_seen_to_walk_and_the_drag_is_saved_and_undone(start, tmp_path):
    user = start("lessons/09-moving-talker")
    user.run_until(4_000)
    canvas, place = user.window.workspace.views.cards[0].floor_plan.canvas, (4.0, 2.8, 1.4)
    user.drag_talker(1, (0.3, 0))
    user.settle()
    goal = user.run.settings.mixing.talkers[1]
    assert tuple(canvas.talkers[1]) == place and goal[0] > 5
    for _ in range(4):
        user.click("step")
        user.settle()
    assert canvas.talkers[1, 0] == pytest.approx(4 + 0.3 * 1.4, abs=0.01)
    user.files = [tmp_path / "mine.toml"]
    user.press("save_as")
    user.settle()
    assert [edit.walk for edit in load_experiment(tmp_path / "mine.toml").edits] == [True]
    while user.snapshot.experiment.edits:
        user.press("undo")
        user.settle()
    assert tuple(canvas.talkers[1]) == place and user.run.scene.talkers_at(0) is None


def test_the_button_draws_on_the_large_plan_too_for_the_talker_who_walks(start):
    user = start("lessons/15-walking-talker")
    canvas, walks = (
        user.window.workspace.views.cards[0].floor_plan.canvas,
        user.setup.mixing.parts["room"].walks,
    )
    user.click(walks.draw)
    QTest.mouseClick(
        canvas, LEFT, pos=QPoint(*canvas.plan().view.pixel(np.array([4, 1])).round().astype(int))
    )
    QTest.keyClick(canvas, Qt.Key.Key_Escape)
    user.settle()
    assert user.run.settings.mixing.walk_of(1).path[3] == pytest.approx((4, 1), abs=0.03)
    assert walks.draw.text() == "Draw path"


def test_a_batch_runs_talkers_move_with_the_playhead():
    run = Run(
        RunConfig(load_experiment("lessons/15-walking-talker").with_changes({"algorithm": "pca"}))
    ).state()
    assert talker_positions(run, None) is None and talker_positions(run, 20.0)[1].tolist() == [5.0, 2.1, 1.4]


def test_a_path_drawn_with_shift_is_walked_and_undone(start):
    user = start("lessons/09-moving-talker")
    canvas = user.window.workspace.views.cards[0].floor_plan.canvas
    end = QPoint(*canvas.plan().view.pixel(np.array([2.1, 4.5])).round().astype(int))
    QTest.mouseClick(canvas, LEFT, Qt.KeyboardModifier.ShiftModifier, end)
    user.settle()
    user.run_until(8_000)
    small = user.setup.mixing.parts["room"].plan.canvas
    walked = 0.5 * user.run.position / 16_000
    assert canvas.talkers[0, 1] == small.talkers[0, 1] == pytest.approx(2.9 + walked, abs=0.01)
    user.press("undo")
    user.settle()
    assert not user.run.settings.mixing.walks and canvas.talkers[0, 1] == 2.9
