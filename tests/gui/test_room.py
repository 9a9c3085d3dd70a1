"""The simulated room's noise, recorders and close microphones, in the whole window."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from bssworkbench.api import load_experiment
from bssworkbench.evaluation.measures import summary
from bssworkbench.gui.views.card import TableView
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
