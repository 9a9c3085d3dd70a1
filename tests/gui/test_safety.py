"""Nothing is lost, and nothing brings the window down."""

import os
import signal
import subprocess
import sys
import textwrap

import numpy as np
import pytest
import soundfile
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

import bssworkbench
from bssworkbench.experiment.figures.registry import VIEWS
from bssworkbench.experiment.run import Run
from bssworkbench.experiment.transport import LaneKey
from tests.gui.monkey import Monkey
from tests.gui.user import until

Answer = QMessageBox.StandardButton


def noise(path):
    sources = np.random.default_rng(0).laplace(size=(16_000, 2)) / 20
    soundfile.write(path, sources @ [[1, 0.5], [0.4, 1]], 16_000)
    return path


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("song.wav", b"not audio at all", "song.wav"),
        (
            "typo.toml",
            b'format = 1\nalgorithm = {name = "auxiva", iteratons = 3}',
            "did you mean 'iterations'",
        ),
        ("future.toml", b"format = 99", "newer"),
    ],
)
def test_a_bad_file_is_named_and_the_last_experiment_stays(user, tmp_path, name, content, cause):
    user.run_until(2_000)
    position = user.run.position
    (tmp_path / name).write_bytes(content)
    user.drop(tmp_path / name)
    assert cause in user.message
    assert (user.window.session.document.current.preset, user.run.position) == ("der-2001/fig-14", position)


def test_a_bad_file_at_launch_leaves_a_working_window(start, tmp_path):
    user = start(tmp_path / "gone.toml")
    assert "gone.toml: no such file" in user.message
    assert len(user.run.settings.sources) == 4


def test_tick_labels_are_never_rescaled(start):
    user = start("lessons/01-cocktail-party")
    user.press("dark")
    user.finish()
    assert user.window.workspace.views.cards[0].plot.getAxis("left").autoSIPrefixScale == 1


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


def test_markup_in_a_file_stays_text(user, tmp_path):
    markup = "<img src=x><b>bold</b>"
    (tmp_path / "odd.toml").write_text(f"""
        format = 1
        title = "{markup}"
        notes.shows = "{markup}"
        sources = [{{kind = "signal", name = "uniform"}}, {{kind = "signal", name = "sine"}}]
        mixing.kind = "matrix"
        algorithm.name = "jade"
        runs = [{{label = "{markup}"}}, {{label = "plain"}}]
        claims = [{{paper = "{markup}", measure = "sir", at_least = 1, unit = "{markup}"}}]
    """)
    user.drop(tmp_path / "odd.toml")
    user.finish()
    notes = user.window.workspace.notes
    assert notes.words.toPlainText().count(markup) == 2
    assert notes.numbers.toPlainText().count(markup) == 3


def test_an_unexpected_error_in_a_worker_is_shown_and_survived(user, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Run, "_step", lambda *_: 1 / 0)
        user.click("run")
        until(lambda: user.message)
    user.click(user.banner.buttons["Copy details"])
    assert "ZeroDivisionError" in QGuiApplication.clipboard().text()
    user.banner.details = ""
    user.finish()
    assert user.run.status == "finished"


def test_every_view_can_be_chosen_for_every_kind_of_run(user):
    seen = set()
    for name in ("lessons/02-pca-is-not-enough", "lessons/09-moving-talker", "lessons/10-false-maxima"):
        user.window.filing.open_preset(name)
        user.settle()
        user.click("step")
        card = user.window.workspace.views.cards[0]
        for view in {card.choice.itemData(index) for index in range(card.choice.count())} - seen:
            user.pick(card.choice, VIEWS[view].title + "  ▾" * (view == card.name))
            user.settle()
            until(lambda card=card: card.content)
            seen.add(card.name)
    assert len(seen) >= len(VIEWS) - 4


def test_the_theme_and_layout_are_remembered_and_can_be_reset(start):
    first = start()
    usual = first.setup.width()
    first.press("dark")
    first.setup.parentWidget().moveSplitter(usual + 120, 1)
    first.window.close()
    second = start()
    assert second.window.palette().window().color().lightness() < 80
    assert second.setup.width() > usual + 80
    second.window.commands["reset_layout"].trigger()
    assert abs(second.setup.width() - usual) < 30


def test_without_a_device_the_window_says_what_to_do(loopback, start):
    loopback.unplug()
    user = start()
    user.hear("mixture", 0)
    until(lambda: user.message)
    assert "connect" in user.message
    user.run_until(4_000)
    loopback.plug_in()
    user.hear("source", 1)
    until(lambda: user.window.playback.sounding)
    assert user.window.playback.chosen == LaneKey("source", 1)


def launched(body):
    """The real `launch` in a process of its own. `body(window)` runs once the first experiment is open."""
    script = f"""
import os, sys
from bssworkbench.gui import app
from PySide6.QtCore import QTimer
def body(window):
{textwrap.indent(textwrap.dedent(body), "    ")}
def opening(target, original=app.open_window):
    window = original(target)
    window.session.opened.connect(lambda: QTimer.singleShot(50, lambda: body(window)))
    return window
app.open_window = opening
sys.exit(app.launch())
"""
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=200)


def test_closing_mid_run_exits_cleanly_even_after_an_error_in_a_slot():
    ended = launched("""
        window.commands["run"].trigger()
        def close_when_running():
            if window.session.frame.running and window.session.frame.snapshot.run.position:
                print(window.workspace.banner.label.text())
                window.close()
        window.session.ticked.connect(close_when_running)
        raise RuntimeError("in a slot")
    """)
    assert (ended.returncode, ended.stderr) == (0, "")
    assert "RuntimeError: in a slot" in ended.stdout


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
            return window.filing.open_preset("lessons/01-cocktail-party")
        window.session.edit({"algorithm.step_size": 0.00456})
        kept = lambda: len(list(home().glob("recovery/[!.]*.toml"))) == 2
        window.session.ticked.connect(lambda: kept() and os.kill(os.getpid(), 9))
    """)
    assert (ended.returncode, ended.stderr) == (-9, "")
    user = start()
    assert "ocktail party" in user.message and "1 more" in user.message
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
    assert user.run.position and user.run.plan.experiment.algorithm.parameters.step_size == 0.00123


def test_a_number_typed_without_enter_is_saved_and_asked_about(user, tmp_path):
    half_type(user, "0.00123")
    user.files = [tmp_path / "work.toml"]
    user.press("save")
    assert "step_size = 0.00123" in (tmp_path / "work.toml").read_text()
    half_type(user, "0.00456")
    user.answer = Answer.Save
    assert user.window.close()
    assert "step_size = 0.00456" in (tmp_path / "work.toml").read_text()


@pytest.mark.parametrize("seed", [1, 2])
def test_random_use_breaks_nothing(user, tmp_path, seed):
    monkey = Monkey(user, seed, tmp_path)
    for _ in range(150):
        monkey.act()
    monkey.look()
    monkey.close_mid_run()
