"""A student's whole exercise, as a program that test_wheel.py runs outside the checkout.

Its arguments are the folder of the installed wheel, and the rule's file.
"""

import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication
from user import LEFT, User, until

import bssworkbench
from bssworkbench.algorithms.registry import PLUGINS
from bssworkbench.figures.registry import build_view
from bssworkbench.playback.player import Player

assert Path(bssworkbench.__file__).is_relative_to(sys.argv[1])
RATE, EASI = 16_000, Path(sys.argv[2]).read_text()
HAS_LOUDSPEAKER = bool(shutil.which("pulseaudio"))  # then the test has set up a private one


def type_lines(editor, text):
    """Key by key. The editor indents by itself."""
    editor.selectAll()
    for line in text.splitlines():
        QTest.keyClicks(editor, line.strip())
        QTest.keyClick(editor, Qt.Key.Key_Return)


def main(user):
    window = user.window
    editor = window.workspace.code.editor
    user.type(user.setup.signal.rows["duration"].control, "4")
    user.settle()
    user.press("new_rule")
    type_lines(editor, EASI)
    assert editor.toPlainText().strip() == EASI.strip()

    # Hear it separate: of what goes to the loudspeaker, one second is one voice.
    until(lambda: window.playback.ready or not HAS_LOUDSPEAKER)
    played, feed = [], Player.feed
    with mock.patch.object(Player, "feed", lambda self, x, *rest: (played.append(x), feed(self, x, *rest))):
        assert user.run_code() == "The experiment now uses easi."
        until(lambda: user.run.position > 2 * RATE)
        user.click("run")
        until(lambda: not user.snapshot.running)
    second = slice(RATE, 2 * RATE)
    sources, heard = user.run.scene.truth.sources.samples[second], user.run.heard[:, 0]
    if HAS_LOUDSPEAKER:
        assert np.isin(heard[RATE * 3 // 2 : 2 * RATE], np.concatenate(played)).all()
    likeness = [np.abs(np.corrcoef(x[second], sources.T)[0, 1:]) for x in (heard, user.run.scene.x[:, 0])]
    output_db, microphone_db = (20 * np.log10(each.max() / each.min()) for each in likeness)
    assert output_db > microphone_db + 10

    # Change a line mid-run, and then break it.
    user.click("run")
    editor.moveCursor(editor.textCursor().MoveOperation.Start)
    editor.find("tanh")
    QTest.keyClicks(editor, "sign")
    assert user.run_code() == "The experiment now uses easi."
    (edit,) = user.run.config.experiment.edits
    assert build_view("sir", user.snapshot).marks == ((edit.at / RATE, "rule edited"),) and edit.at > 2 * RATE
    QTest.keyClicks(editor, "(")
    assert user.run_code().startswith("Line 7: SyntaxError") and editor.error_line == 7
    position = user.run.position
    until(lambda: user.run.position > position + RATE // 10)
    assert user.run.settings.algorithm.version == edit.set["algorithm.version"]
    QTest.keyClick(editor, Qt.Key.Key_Backspace)
    user.finish()
    last_pass = user.run.heard.copy()
    user.files = [Path("easi.toml").absolute()]
    user.press("save_as")

    user.click("compare")
    view = window.dialogs.comparison
    boxes = view.form.algorithms
    (item,) = boxes.findItems("Natural gradient", Qt.MatchFlag.MatchExactly)
    QTest.mouseClick(boxes.viewport(), LEFT, pos=boxes.visualItemRect(item).center())
    user.type(view.form.seeds, "10")
    user.click(view.start)
    until(lambda: view.comparison and not view.running)
    groups = view.comparison.groups()
    assert {name: len(runs) for name, runs in groups.items()} == {"natural-gradient": 10, "easi": 10}
    assert np.median([run.gain for run in groups["easi"]]) > 6
    user.files = [Path("race.toml").absolute()]
    user.click(view.save)
    view.close()

    # Reopen both as someone who has never run the code.
    user.open_preset("cocktail")
    PLUGINS.clear()
    user.drop(Path("easi.toml").absolute())
    assert "np.tanh" in (shown := window.rules.consent.code.toPlainText()) and "np.sign" in shown
    user.click(window.rules.consent.agree)
    until(lambda: user.run.settings.algorithm.name == "easi")
    user.finish()
    np.testing.assert_array_equal(user.run.heard, last_pass)
    return [run.gain for run in view.comparison.outcomes]


application, student = QApplication([]), User("lessons/19-your-own-rule")
try:
    gains = main(student)
finally:
    student.leave()
assert [run.gain for run in bssworkbench.run("race.toml").comparison.outcomes] == gains
