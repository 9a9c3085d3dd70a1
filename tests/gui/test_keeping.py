"""No work is lost, and what is saved or exported is what was shown."""

import os
import signal
from unittest import mock

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog, QMessageBox

import bssworkbench
from bssworkbench.api import load_experiment
from bssworkbench.experiment.files import save_experiment
from bssworkbench.gui.preferences import home
from tests.gui.helpers import launched, noise
from tests.gui.user import until

Answer = QMessageBox.StandardButton


def test_audio_that_has_moved_can_be_located(user, tmp_path):
    user.drop(noise(tmp_path / "take.wav"))
    user.files = [tmp_path / "work.toml"]
    user.press("save")
    assert '"take.wav"' in (tmp_path / "work.toml").read_text()
    (tmp_path / "elsewhere").mkdir()
    user.files = [(tmp_path / "take.wav").rename(tmp_path / "elsewhere" / "take.wav")]
    user.drop(tmp_path / "work.toml")
    assert "take.wav: no such file" in user.message
    user.click(user.banner.buttons["Locate it…"])
    user.settle()
    assert user.run.settings.recording.files == (tmp_path / "elsewhere" / "take.wav",)
    assert user.window.session.document.current.modified


def test_closing_asks_about_unsaved_work(user, tmp_path):
    user.set("step_size", "0.001")
    user.answer = Answer.Cancel
    assert not user.window.close()
    user.answer = Answer.Save
    assert not user.window.close()  # the file dialog is cancelled
    user.files = [tmp_path / "kept.toml"]
    assert user.window.close()
    assert "step_size = 0.001" in (tmp_path / "kept.toml").read_text()


def test_undo_brings_back_a_changed_preset_after_another_is_opened(user):
    user.set("step_size", "0.001")
    user.open_preset("cocktail")
    assert not user.questions
    user.answer = Answer.Cancel
    assert not user.window.close()
    assert "der-2001/fig-14" in user.questions[0]
    user.press("undo")
    user.settle()
    assert user.run.settings.algorithm.parameters.step_size == 0.001


def test_exporting_again_asks_before_replacing(user, tmp_path):
    user.finish()
    (tmp_path / "source-1.wav").write_bytes(b"precious")
    for answer, kept in ((Answer.No, True), (Answer.Yes, False)):
        user.files, user.answer = [tmp_path], answer
        user.click("export")
        user.settle()
        assert ((tmp_path / "source-1.wav").read_bytes() == b"precious") == kept


def test_a_demixer_gets_its_microphones_in_order_however_they_were_clicked(user, tmp_path):
    x, rate = soundfile.read(noise(tmp_path / "take.wav"))
    result = bssworkbench.separate(x, rate, "fastica")
    result.demixer.save(tmp_path / "room.npz")
    microphones = [tmp_path / "mic2.wav", tmp_path / "mic10.wav"]
    for path, channel in zip(microphones, x.T, strict=True):
        soundfile.write(path, channel, rate)
    user.files = [tmp_path / "room.npz", microphones[::-1], tmp_path / "out"]
    user.window.commands["apply"].trigger()
    user.settle()
    applied = soundfile.read(tmp_path / "out" / "source-1.wav")[0]
    np.testing.assert_allclose(applied, result.sources[:, 0], atol=1e-4)


@pytest.mark.skipif(os.name != "posix", reason="signals")
@pytest.mark.parametrize(("name", "code"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_work_is_recovered_after_a_kill(start, name, code):
    ended = launched(f"""
        from bssworkbench.gui.preferences import home
        window.session.edit({{"algorithm.step_size": 0.00123}})
        kept = lambda: list(home().glob("recovery/[!.]*.toml"))
        window.session.ticked.connect(lambda: kept() and os.kill(os.getpid(), {getattr(signal, name):d}))
    """)
    assert (ended.returncode, ended.stderr) == (code, "")
    user = start()
    user.click(user.banner.buttons["Recover it"])
    user.settle()
    assert user.run.settings.algorithm.parameters.step_size == 0.00123
    user.window.close()
    assert user.questions and not start().message


@pytest.mark.skipif(os.name != "posix", reason="signals")
def test_every_changed_preset_is_recovered_after_a_kill(start):
    ended = launched("""
        from bssworkbench.gui.preferences import home
        if window.session.document.neighbour(-1) is None:
            window.session.edit({"algorithm.step_size": 0.00123})
            window.session.wait_for_edits()
            return window.files.open_preset("lessons/01-cocktail-party")
        window.session.edit({"algorithm.step_size": 0.00456})
        kept = lambda: len(list(home().glob("recovery/[!.]*.toml"))) == 2
        window.session.ticked.connect(lambda: kept() and os.kill(os.getpid(), 9))
    """)
    assert (ended.returncode, ended.stderr) == (-9, "")
    user = start()
    assert "cocktail party" in user.message and "1 more" in user.message
    for step_size in (0.00456, 0.00123):
        user.click(user.banner.buttons["Recover it"])
        user.settle()
        assert user.run.settings.algorithm.parameters.step_size == step_size
    assert not user.message


def half_type(user, text):
    field = user.setup.parameters.rows["step_size"].control
    user.press("silence")  # so that the window has the focus
    field.setFocus()
    field.selectAll()
    QTest.keyClicks(field, text)


def test_a_number_typed_without_enter_is_the_one_that_runs(user):
    half_type(user, "0.00123")
    user.click("step")
    user.settle()
    assert user.run.position and user.run.config.experiment.algorithm.parameters.step_size == 0.00123


def test_a_number_typed_without_enter_is_saved_and_asked_about(user, tmp_path):
    half_type(user, "0.00123")
    user.files = [tmp_path / "work.toml"]
    user.press("save")
    assert "step_size = 0.00123" in (tmp_path / "work.toml").read_text()
    half_type(user, "0.00456")
    user.answer = Answer.Save
    assert user.window.close()
    assert "step_size = 0.00456" in (tmp_path / "work.toml").read_text()


LESSON = "lessons/01-cocktail-party"


def step_size(experiment):
    return experiment.algorithm.parameters.step_size


def own_file(start, folder):
    folder.mkdir(exist_ok=True)
    save_experiment(load_experiment(LESSON), folder / "mine.toml")
    return start(folder / "mine.toml"), folder / "mine.toml"


def test_an_export_is_of_the_run_as_it_was_when_asked_for(start, tmp_path):
    user = start(LESSON)
    user.finish()
    shown = user.run.outputs

    def choose_slowly(*_):
        user.window.session.edit({"duration": 2})  # as a field does when the dialog takes its focus
        until(lambda: not user.run.position)
        return str(tmp_path)

    with mock.patch.object(QFileDialog, "getExistingDirectory", choose_slowly):
        user.click("export")
    user.settle()
    np.testing.assert_allclose(soundfile.read(tmp_path / "source-1.wav")[0], shown[:, 0], atol=1e-6)


def test_saving_does_not_change_what_reset_does(start, tmp_path):
    user = start(LESSON)
    user.run_until(4_000)
    user.set("step_size", "0.0015")
    user.files = [tmp_path / "work.toml"]
    user.press("save")
    user.click("reset")
    user.settle()
    assert step_size(user.run.settings) == 0.0015 and not user.window.session.experiment.edits


def test_a_file_changed_by_hand_is_not_replaced_without_consent(start, tmp_path):
    user, path = own_file(start, tmp_path)
    user.set("step_size", "0.001")
    user.press("save")
    assert not user.questions
    path.write_text("# my own words\n" + path.read_text("utf-8"), "utf-8")
    user.set("step_size", "0.002")
    user.answer, user.files = Answer.No, [tmp_path / "other.toml"]
    user.press("save")
    assert "changed outside this window" in user.questions[0]
    assert path.read_text("utf-8").startswith("# my own words")
    assert step_size(load_experiment(tmp_path / "other.toml")) == 0.002


def test_saving_asks_where_once_the_folder_has_moved(start, tmp_path):
    user, _ = own_file(start, tmp_path / "old")
    moved = (tmp_path / "old").rename(tmp_path / "new") / "mine.toml"
    user.set("step_size", "0.001")
    user.files = [moved]
    user.press("save")
    assert not (tmp_path / "old").exists() and step_size(load_experiment(moved)) == 0.001


def test_locating_another_experiments_audio_asks_about_unsaved_work(start, tmp_path):
    user, path = own_file(start, tmp_path)
    (tmp_path / "b.toml").write_text("format = 1\nrecording.files = ['gone.wav']\nalgorithm.name = 'jade'")
    user.drop(tmp_path / "b.toml")
    user.set("step_size", "0.001")
    user.answer, user.files = Answer.Save, [noise(tmp_path / "found.wav")]
    user.click(user.banner.buttons["Locate it…"])
    user.settle()
    assert user.run.settings.recording and step_size(load_experiment(path)) == 0.001


def test_recovered_experiments_do_not_share_a_file(start, tmp_path):
    for number, preset in enumerate((LESSON, "lessons/04-step-size")):
        copy = home() / "recovery" / f"gone-{number}.toml"
        save_experiment(load_experiment(preset), copy)
        copy.write_text("# A copy of \n" + copy.read_text("utf-8"), "utf-8")
    user = start()
    for _ in range(2):
        user.click(user.banner.buttons["Recover it"])
        user.settle()
    user.files = [tmp_path / "lesson.toml"]
    user.press("save")
    user.press("undo")
    user.settle()
    assert user.window.session.document.current.path is None


def test_recovered_work_knows_its_file_and_is_given_to_one_window(start, tmp_path):
    crashed, path = own_file(start, tmp_path / "my café")
    crashed.set("step_size", "0.001")
    crashed.window.shut_down(keep_unsaved=True)
    first, second = start(), start()
    assert "mine.toml" in first.message
    first.click(first.banner.buttons["Recover it"])
    first.settle()
    assert first.window.session.document.current.path == path
    assert first.window.close()
    second.click(second.banner.buttons["Recover it"])
    assert "Another window" in second.message


def test_a_stage_that_is_turned_off_is_saved_so(user, tmp_path):
    user.drop(noise(tmp_path / "a.wav"))
    user.click(user.setup.sections["preprocessing"].heading)
    tick = user.setup.preprocessing.forms["dc"].rows["enabled"].control
    QTest.mouseClick(tick, Qt.MouseButton.LeftButton, pos=QPoint(8, tick.height() // 2))
    user.settle()
    user.files = [tmp_path / "work.toml"]
    user.press("save")
    assert not load_experiment(tmp_path / "work.toml").preprocessing.dc.enabled
    assert not user.run.settings.preprocessing.dc.enabled


@pytest.mark.parametrize(
    "content", [b"", bytes(4096), b"\xff\xfe\x81" * 99, b"# A copy of \nformat = 1\n[algo"], ids=range(4)
)
def test_a_damaged_copy_is_named_and_can_be_discarded(start, content):
    copy = home() / "recovery" / "abc-000.toml"
    copy.parent.mkdir(parents=True)
    copy.write_bytes(content)
    user = start()
    assert "cannot be opened" in user.message and "Recover it" not in user.banner.buttons
    user.click(user.banner.buttons["Discard it"])
    assert not copy.exists()


@pytest.mark.parametrize("lock", [b"", bytes(64), b"1\npython\nanother-host\n"], ids=range(3))
def test_work_is_recovered_whatever_else_is_damaged(start, lock):
    copy = home() / "recovery" / "abc-000.toml"
    save_experiment(load_experiment("lessons/01-cocktail-party").changed(title="Mine"), copy)
    copy.write_bytes(b"# A copy of %00%ff\n" + copy.read_bytes())
    copy.with_name("abc.lock").write_bytes(lock)
    os.utime(copy.with_name("abc.lock"), (1e9, 1e9))
    copy.with_name("folder-000.toml").mkdir()
    user = start()
    user.click(user.banner.buttons["Recover it"])
    user.settle()
    assert user.run.settings.title == "Mine"
    assert user.window.session.document.current.path is None
    assert not user.message
