"""Running, editing mid-run, looking back and undoing, in the real window."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest

import bssworkbench
from bssworkbench.evaluation.measures import measure, summary
from bssworkbench.experiment.presets import preset_paths
from tests.gui.user import until, wait

LESSON = "lessons/01-cocktail-party"


def curve(user, card=0):
    return user.window.workspace.views.cards[card].content


def test_space_alone_shows_four_voices_converging(user):
    assert len(user.run.settings.sources) == 4
    assert measure(user.run, "crosstalk") > 5
    user.press("run")
    until(lambda: user.run.position > 3 * 16_000 and len(curve(user).series[0].y) > 50)
    drawn = curve(user).series[0].y
    assert drawn[0] > 5 > 1.5 > drawn[-20:].min()
    assert user.window.toolbar.buttons["run"].text() == "Pause"
    user.press("run")
    until(lambda: not user.snapshot.running)
    paused_at = user.run.position
    wait(0.2)
    assert user.run.position == paused_at < user.run.end


def test_the_window_and_the_command_line_give_the_same_numbers(user):
    user.run_until(8_000)
    user.click("step")
    user.finish()
    command = [sys.executable, "-m", "bssworkbench", "run", "der-2001/fig-14", "--json"]
    printed = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for state, run in zip(user.snapshot.runs, printed["runs"], strict=True):
        for name in ("sir", "crosstalk", "sdr"):
            assert summary(state)[name] == pytest.approx(run["measures"][name], rel=1e-9)
    assert "✓" in user.window.workspace.notes.numbers.toPlainText()


def test_live_edits_are_marked_saved_and_replayed(start, tmp_path):
    user = start(LESSON)
    user.run_until(4_000)
    user.set("step_size", "0.002")
    user.click("run")
    until(lambda: user.run.position > 25_000)
    user.click(user.setup.mixing.parts["matrix"].randomise)
    until(lambda: user.run.position > 45_000)
    user.pick(user.setup.algorithm, "feedback")
    until(lambda: user.run.settings.algorithm.name == "feedback" and user.snapshot.running)
    user.finish()
    assert [label for _, label in curve(user).marks][:2] == ["step size 0.002", "mixing"]
    outputs = user.run.outputs
    user.files = [tmp_path / "tuned"]
    user.press("save")
    user.drop(tmp_path / "tuned.toml")
    assert user.run.position == 0
    assert user.run.settings.algorithm.parameters.step_size == 0.00005
    user.finish()
    np.testing.assert_array_equal(user.run.outputs, outputs)
    np.testing.assert_array_equal(bssworkbench.run(tmp_path / "tuned.toml").sources, outputs)


def test_reset_keeps_the_settings_and_undo_takes_them_back(start):
    user = start(LESSON)
    user.run_until(4_000)
    edited_at = user.run.position
    user.set("step_size", "0.002")
    user.run_until(edited_at + 4_000)
    user.press("undo")
    user.settle()
    assert (user.run.position, user.run.settings.algorithm.parameters.step_size) == (edited_at, 0.00005)
    assert user.setup.parameters.rows["step_size"].control.text() == "5e-5"
    user.press("redo")
    user.click("reset")
    user.settle()
    assert (user.run.position, user.run.settings.algorithm.parameters.step_size) == (0, 0.002)
    assert not user.snapshot.experiment.edits


def test_scrubbing_shows_an_earlier_demixer_and_resumes_from_it(start):
    user = start(LESSON)
    user.finish()
    final = user.run.outputs
    slider = user.window.timeline.slider
    middle = slider.height() // 2
    user.drag(slider, QPoint(slider.width() - 6, middle), QPoint(slider.width() // 10, middle))
    user.settle()
    assert 0 < user.run.position < user.run.end / 5
    assert measure(user.run, "sir").mean() < 15
    assert curve(user).cursor == pytest.approx(user.run.position / 16_000)
    user.finish()
    np.testing.assert_array_equal(user.run.outputs, final)


def test_freezing_stops_adaptation_but_not_the_run(start):
    user = start(LESSON)
    user.run_until(4_000)
    user.click("freeze")
    user.settle()
    frozen = user.run.now.demixer.taps
    user.run_until(user.run.position + 4_000)
    np.testing.assert_array_equal(user.run.now.demixer.taps, frozen)
    user.click("freeze")
    user.run_until(user.run.position + 4_000)
    assert not np.array_equal(user.run.now.demixer.taps, frozen)


def test_looping_goes_past_the_end_with_a_bounded_history(start):
    user = start(LESSON)
    user.pick(user.window.timeline.pace, "Max")
    user.run_until(12 * len(user.run.scene.x))
    assert len(user.run.history) < 330
    assert not user.window.session.document.current.modified


def test_a_pinned_run_is_drawn_and_can_be_heard_beside_the_next(start):
    user = start("lessons/06-ica-in-a-room")
    user.finish()
    user.click("pin")
    user.pick(user.setup.algorithm, "auto")
    user.settle()
    user.finish()
    now, pinned, _unprocessed = curve(user).series
    assert pinned.label == "Pin 1: fastica"
    assert now.y[-1] > pinned.y[-1] + 8
    user.hear("pinned", 0)
    assert user.window.playback.chosen.column == "pinned"


def test_a_diverging_run_stops_with_a_remedy_and_finite_outputs(user):
    user.set("step_size", "1")
    user.finish()
    assert user.run.status == "diverged"
    assert "try a smaller step size" in user.message
    assert np.isfinite(user.run.outputs).all()


def test_a_refused_edit_names_its_cause_and_changes_nothing(user):
    before = user.run.settings
    user.set("step_size", "7")
    assert "step_size" in user.message
    user.files = [Path(__file__)]
    user.pick(user.setup.sources.rows[1].choice, "Audio file")
    user.settle()
    assert Path(__file__).name in user.message
    assert user.run.settings == before
    assert user.setup.sources.value == before.sources


def test_copy_as_python_repeats_the_run(user, capsys):
    user.set("step_size", "0.0002")
    user.finish()
    user.press("copy_python")
    script = {}
    exec(QGuiApplication.clipboard().text(), script)
    np.testing.assert_array_equal(script["results"].sources, user.run.outputs)
    assert "Matched Laplacian finished" in capsys.readouterr().out


def test_every_preset_opens_steps_and_draws_its_views(user):
    for name in preset_paths():
        user.window.files.open_preset(name)
        user.settle()
        user.click("step")
        until(lambda: user.run.position)
        user.settle()
        views = user.window.workspace.views
        shown = [card for card in views.cards if card.isVisible()]
        assert [card.name for card in shown] == list(user.run.settings.display.views), name
        until(lambda shown=shown: all(card.content for card in shown))
        assert user.window.width() == 1366, name


def test_choosing_another_algorithm_and_at_once_the_first_again_ends_on_the_first(user):
    first = user.run.settings.algorithm.name
    for key in (Qt.Key.Key_Down, Qt.Key.Key_Up):
        QTest.keyClick(user.setup.algorithm, key)
    user.settle()
    assert user.run.settings.algorithm.name == user.setup.algorithm.currentData() == first
