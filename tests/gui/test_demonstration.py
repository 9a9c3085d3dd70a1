"""The live demonstration in the real window, through a loop-back device."""

from itertools import pairwise

import numpy as np
import pytest
import soundfile
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from bssworkbench.api import load_experiment
from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.experiment.scene import build_scene
from bssworkbench.gui.preferences import takes_folder
from bssworkbench.io.audio import resample
from bssworkbench.playback import devices
from tests.algorithms.own.rules import EASI
from tests.gui.helpers import launched
from tests.gui.user import until, wait
from tests.loopback import likeness

LESSON, RATE = "lessons/14-live-demonstration", 16_000


@pytest.fixture(scope="module")
def scene():
    return build_scene(load_experiment("lessons/02-pca-is-not-enough").changed(duration=10))


@pytest.fixture
def talking(loopback, scene):
    with loopback.playing(resample(scene.x, RATE, loopback.rate), repeat=True):
        yield


def go_live(start, record=False):
    """The lesson opens the dialog by itself. The quickest algorithm will do for a matrix."""
    user = start(LESSON)
    dialog = user.window.dialogs.microphones
    until(lambda: dialog.isVisible() and dialog.live.isEnabled())
    user.pick(dialog.algorithm, "natural-gradient")
    dialog.record_run.setChecked(record)
    until(lambda: dialog.activateWindow() or dialog.isActiveWindow())
    QTest.keyClick(dialog.algorithm, Qt.Key.Key_Space)
    until(lambda: user.run.scene.live and user.run.position)
    return user, user.window.workspace.live


def test_each_voice_is_played_back_alone_and_nothing_sounds_while_it_listens(loopback, talking, scene, start):
    user, bar = go_live(start)
    playback = user.window.playback
    until(lambda: user.run.position > 3 * RATE and bar.message.check)
    assert bar.message.check.outcome == "good" and bar.meters.shares.min() > 0.2
    assert "14. Live" in user.snapshot.experiment.title
    spans = {}
    with loopback.recording() as tape:
        user.click(bar.listen)
        first = user.run.position
        until(lambda: user.run.position > first + 2 * RATE)
        assert not tape.samples.any()
        user.click(bar.listen)
        until(lambda: playback.sounding)
        paused_at = user.run.position
        for key in (LaneKey("mixture", 0), LaneKey("output", 0), LaneKey("output", 1), None):
            until(lambda key=key: playback.chosen == key)
            spans[key] = round((tape.seconds + 0.3) * RATE)
            assert user.run.position == paused_at
        until(lambda: user.snapshot.running)
        resumed = len(tape.samples)
        tape.wait(0.3)
    assert not tape.samples[resumed:].any()
    heard, edges = resample(tape.samples, loopback.rate, RATE), list(spans.values())
    alike = [[likeness(heard[a:b], s) for s in scene.sources.samples.T] for a, b in pairwise(edges[1:])]
    assert np.max(alike, axis=1).min() > 0.9 and set(np.argmax(alike, axis=1)) == {0, 1}

    user.hear("output", 1)  # without headphones, a click pauses first
    until(lambda: playback.sounding)
    assert not user.snapshot.running
    user.click("run")
    until(lambda: user.snapshot.running and not playback.sounding)
    user.click(bar.headphones)
    user.hear("output", 1)
    until(lambda: user.snapshot.streaming)
    user.click(bar.headphones)
    until(lambda: not playback.sounding)


def test_the_whole_run_is_recorded_until_the_input_is_lost_and_reopens(loopback, talking, start):
    user, _ = go_live(start, record=True)
    until(lambda: user.run.position > 2 * RATE)
    loopback.unplug()
    until(lambda: "Open it" in user.banner.buttons)
    loopback.plug_in()
    assert "The input stopped" in user.message
    met = user.run.scene.x
    recorded = soundfile.read(takes_folder() / "live-1.wav")[0]
    assert len(recorded) == user.run.position
    np.testing.assert_allclose(recorded[-len(met) :], met, atol=1e-8)
    user.click(user.banner.buttons["Open it"])
    until(lambda: user.run.scene.recording)
    user.settle()
    assert len(user.run.scene.x) == len(recorded) and not user.window.workspace.live.isVisible()


def test_a_rule_that_only_a_live_run_holds_is_not_lost_on_closing(talking, start):
    user, _ = go_live(start)
    user.press("new_rule")
    assert "now uses easi" in user.run_code(EASI)
    user.answer = QMessageBox.StandardButton.Cancel
    assert not user.window.close() and user.questions == ["Save your changes to the code of my_rule.py?"]


def test_a_live_recording_survives_a_kill(talking, start):
    launched("""
        import signal
        from bssworkbench.gui.dialogs.microphones import Input
        if not window.session.live_scene:
            window.session.open_microphones(Input(None, 2, 16_000).open, "natural-gradient", 2, None)
        def go_on():
            if not window.demonstration.take:
                window.commands["record"].trigger()
            elif window.demonstration.take.seconds > 1:
                os.kill(os.getpid(), signal.SIGKILL)
        QTimer(window, timeout=go_on).start(50)
    """)
    user = start()
    user.click(user.banner.buttons["Recover it"])
    until(lambda: user.run.scene.recording)
    assert user.run.settings.recording.files[0].name == "live-1.wav" and len(user.run.scene.x) > RATE


def test_one_signal_twice_is_named_with_advice_and_refused(loopback, scene, start):
    with loopback.playing(resample(scene.x[:, [0, 0]], RATE, loopback.rate), repeat=True):
        user = start(LESSON)
        dialog = user.window.dialogs.microphones
        until(lambda: "duplicate of channel 1" in dialog.check.text())
        user.click(dialog.live)
        until(lambda: "enhancements" in user.message)
    assert not user.run.scene.live


def test_without_microphones_the_lesson_is_a_simulated_room(start, monkeypatch):
    monkeypatch.setattr(devices, "connected", lambda direction: [])
    user = start(LESSON)
    bar = user.window.workspace.live
    until(lambda: "simulated room" in bar.message.text() and bar.choose.isVisible())
    wait(0.2)
    assert not user.window.dialogs.microphones.isVisible() and not bar.record.isVisible()
    user.click(bar.listen)
    until(lambda: user.run.position > RATE and bar.meters.shares.any())
    cards = user.window.workspace.views.cards
    until(lambda: all(card.content for card in cards))
    user.click("run")
    until(lambda: bar.listen.text().startswith("Say something"))
    wait(0.1)
    assert not user.snapshot.running
