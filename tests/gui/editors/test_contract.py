"""What holds for every editor."""

import random
from itertools import pairwise

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui.editors.controls import Fold
from bssworkbench.gui.editors.findings_editor import FindingsEditor, FoundSourcesEditor
from bssworkbench.gui.editors.mixing_editor import MixingEditor
from bssworkbench.gui.editors.recording_editor import RecordingEditor
from bssworkbench.gui.editors.sources_editor import SourcesEditor
from bssworkbench.io.voices import VOICES
from bssworkbench.mixing.kinds import default_mixing
from bssworkbench.mixing.measured import MeasuredMixing
from bssworkbench.mixing.sources import FileSource, VoiceSource
from bssworkbench.preprocessing.recording import Recording, load_recording
from tests.preprocessing.scenes import faulty_recorders, saved

LONG = "a long name " * 20 + ".wav"
CASES = {
    **{
        kind: (MixingEditor, default_mixing(kind, 8), 8, 16_000, 0)
        for kind in ("matrix", "delays", "fir", "room")
    },
    "recorders": (
        MixingEditor,
        default_mixing("room", 3).with_another_recorder().changed(close_distance=0.2, diffuse_noise_db=-10),
        3,
        16_000,
        0,
    ),
    "measured": (MixingEditor, MeasuredMixing(files=(LONG,)), 2, 16_000, 0),
    "sources": (
        SourcesEditor,
        (FileSource(path=LONG), *(VoiceSource(name=name) for name in list(VOICES)[:6])),
    ),
    "recording": (RecordingEditor, Recording(files=(LONG,)), None),
    "findings": (FindingsEditor,),
    "found-sources": (FoundSourcesEditor, None, None),
}


@pytest.fixture(params=CASES)
def scene(request, host, tmp_path):
    case = CASES[request.param]
    if case[0] in (FindingsEditor, FoundSourcesEditor):
        recording = Recording(files=saved(tmp_path, *faulty_recorders()))
        settings = Experiment.parse({"recording": recording, "algorithm": {"name": "auto"}})
        case = (case[0], settings, load_recording(recording), *case[1:])
    editor, user = host(*case)
    for fold in editor.findChildren(Fold):
        fold.set_open(True)
    QApplication.processEvents()
    return editor, user


def controls(editor):
    widgets = editor.findChildren(QWidget)
    return [
        w for w in widgets if w.isVisible() and w.isEnabled() and w.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]


def test_it_fits_the_column_even_in_large_type(scene):
    _, user = scene
    font = user.font()
    font.setPointSize(15)
    user.setFont(font)
    user.qtbot.wait(10)
    assert user.widget().minimumSizeHint().width() <= user.viewport().width()


def test_tab_reaches_every_control_in_reading_order_and_each_is_described(scene):
    editor, user = scene
    expected = sorted(controls(editor), key=lambda widget: widget.mapTo(editor, widget.rect().center()).y())
    visited = []
    user.setFocus()
    for _ in expected:
        user.press("Tab")
        visited.append(user.focusWidget())
    assert set(visited) == set(expected)
    heights = [widget.mapTo(editor, widget.rect().center()).y() for widget in visited]
    assert all(later > earlier - 4 for earlier, later in pairwise(heights))
    assert all(widget.accessibleName() and widget.toolTip() for widget in visited)


def test_space_and_the_wheel_are_left_to_the_window(scene):
    editor, user = scene
    for widget in controls(editor):
        user.press("Space", widget)
        middle = QPointF(widget.rect().center())
        buttons, modifiers = Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier
        wheel = QWheelEvent(
            middle, middle, QPoint(), QPoint(0, -120), buttons, modifiers, Qt.ScrollPhase(0), False
        )
        QApplication.sendEvent(widget, wheel)
        assert not wheel.isAccepted()
    assert len(user.spaces) == len(controls(editor)) and not user.edits


def test_random_use_raises_nothing_and_keeps_the_last_edit_on_show(scene, answer):
    editor, user = scene
    answer()
    dice = random.Random(0)
    for _ in range(250):
        widget = dice.choice(controls(editor))
        start, end = (
            QPointF(dice.random() * widget.width(), dice.random() * widget.height()) for _ in range(2)
        )
        if isinstance(widget, QComboBox):
            user.press(dice.choice(["Up", "Down"]), widget)
        elif (action := dice.random()) < 0.3:
            user.drag(widget, start, end * 1.5)
        elif action < 0.6:
            widget.setFocus()
            user.keys(dice.choice(["0", "-1", "2,5", "1e300", "x", "3", "0.01"]))
            user.press("Return")
        else:
            user.press(dice.choice(["Up", "Down", "Left", "Right", "Delete", "Return", "Escape"]), widget)
        editor.repaint()
    assert editor.value == user.edits[-1]
