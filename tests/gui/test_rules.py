"""Rules in files and in handed-in experiments. test_wheel.py types one into the editor."""

from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import bssworkbench
from bssworkbench.algorithms.own.templates import template
from bssworkbench.experiment.files import experiment_text
from bssworkbench.export.script import python_script
from bssworkbench.gui.preferences import home
from tests.algorithms.own.rules import EASI, TELLTALE, forget_plugins
from tests.experiment.examples import experiment
from tests.gui.user import until

LESSON = "lessons/19-your-own-rule"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_dropped_file_is_swapped_in_again_whenever_it_is_saved(start, tmp_path):
    path, user = tmp_path / "easi.py", start(LESSON)
    card = user.window.workspace.code
    assert (
        card.editor.toPlainText() == template("per-sample") and user.setup.algorithm.findText("my-rule") < 0
    )
    path.write_text(EASI)
    user.drop(path)
    assert user.setup.algorithm.currentText() == "easi" and user.setup.parameters.rows["step_size"].slider
    user.run_until(1_600)
    user.set("passes", "3")

    faulty = EASI.replace("    y =", "    w += 1e-9 * np.sqrt(6 - x[0])\n    y =")
    path.write_bytes(faulty.replace("0.001", "0.0005").replace("\n", "\r\n").encode("utf-8-sig"))
    until(lambda: user.run.settings.algorithm.parameters.step_size == 0.0005)
    assert user.run.settings.algorithm.parameters.passes == 3
    assert user.run.config.experiment.edits[-1].at >= 1_600
    user.pick(user.window.timeline.pace, "Max")
    until(lambda: card.editor.error_line == 6)  # at a loud sample, long after its trial
    until(lambda: user.run.position > 2 * len(user.run.scene.x))
    assert "gives NaN" in card.message.text() and "goes on with easi as it was" in card.message.text()
    assert user.snapshot.running and user.run.settings.algorithm.parameters.step_size == 0.001
    assert card.editor.error_line == 6 and "sqrt" in card.editor.toPlainText()


def test_a_built_in_rule_comes_back_as_it_was_set_when_its_successor_fails_mid_run(start):
    user = start(LESSON)
    user.set("step_size", "0.0003")
    user.run_until(1_600)
    before = user.run.settings.algorithm
    user.press("new_rule")
    user.pick(user.window.timeline.pace, "Max")
    user.run_code(EASI.replace("    y =", "    w += 1e-9 * np.sqrt(6 - x[0])\n    y ="))
    until(lambda: user.window.workspace.code.editor.error_line == 6)
    until(lambda: user.run.position > 2 * len(user.run.scene.x))
    assert user.snapshot.running and user.run.settings.algorithm == before


def test_code_left_by_a_crash_comes_back_in_place_of_a_lessons_template(start):
    home().mkdir(parents=True, exist_ok=True)
    (home() / "unsaved-rule.py").write_text(EASI)
    assert start(LESSON).window.workspace.code.editor.toPlainText().strip() == EASI.strip()


def test_opening_runs_no_code_and_the_window_asks(start, tmp_path):
    text = template("batch") + TELLTALE
    bssworkbench.load_plugin("mine.py", code=text)
    saved, copy = tmp_path / "work.toml", home() / "recovery" / "gone-000.toml"
    saved.write_text(experiment_text(experiment("my-batch")))
    copy.parent.mkdir()
    copy.write_text(f"# A copy of \n{saved.read_text()}")
    Path("exported.py").write_text(python_script(experiment("my-batch")))
    Path("mine.py").write_text(text)
    forget_plugins()
    Path("ran").unlink()

    user = start(saved)
    rules = user.window.rules

    def asked():
        until(lambda: rules.consent and rules.consent.isVisible())
        assert text in rules.consent.code.toPlainText() and not Path("ran").exists()
        return rules.consent

    QTest.keyClick(asked(), Qt.Key.Key_Return)
    user.click(user.banner.buttons["Recover it"])
    user.click(asked().decline)
    user.drop(tmp_path / "exported.py")
    assert "was not run" in user.message
    user.files = [tmp_path / "mine.py"]
    user.press("open")
    assert "has not been run" in user.window.workspace.code.message.text()
    user.window.rules._context.preferences.remember([saved])
    user.window.files.recent.aboutToShow.emit()
    user.window.files.recent.actions()[0].trigger()
    user.click(asked().agree)
    until(lambda: user.run.settings.algorithm.name == "my-batch")
    assert Path("ran").exists() and copy.exists()


def test_the_source_follows_the_algorithm_and_typed_code_is_not_lost(start, tmp_path):
    Path("mine.py").write_text(template("batch"))
    user = start(plugins=[tmp_path / "mine.py"])
    card = user.window.workspace.code
    until(lambda: user.run.settings.algorithm.name == "my-batch")
    user.pick(user.setup.algorithm, "jade")
    user.settle()
    user.click(user.setup.code_buttons["show_source"])
    user.pick(user.setup.algorithm, "infomax")
    until(lambda: card.source.isVisible() and "# Eq. 1" in card.source.toPlainText())

    user.click(user.setup.code_buttons["new_rule"])
    QTest.keyClicks(card.editor, " # an idea")
    assert not user.snapshot.running  # Space was the editor's
    user.answer = QMessageBox.StandardButton.Cancel
    user.pick(card.templates, "FIR")
    assert not user.window.close() and user.questions == ["Save your changes to the code of mine.py?"] * 2
    user.window.shut_down(keep_unsaved=True)
    later = start()
    later.press("new_rule")
    assert "# an idea" in later.window.workspace.code.editor.toPlainText()
