"""A seeded user who does anything at any time, and never waits for the last thing to finish."""

import random
from collections import Counter

import numpy as np
import soundfile
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit, QMessageBox, QSlider, QWidget

from bssworkbench.experiment.presets import preset_paths
from bssworkbench.gui.editors.controls import Canvas
from tests.gui.user import LEFT, wait

_COMMANDS = {
    "run": 10,
    "step": 3,
    "reset": 2,
    "freeze": 2,
    "loop": 1,
    "faster": 3,
    "slower": 1,
    "undo": 5,
    "redo": 2,
    "pin": 1,
    "unpin": 1,
    "next_output": 2,
    "hear_mixture": 1,
    "silence": 1,
    "add_view": 1,
    "escape": 2,
    "copy_python": 1,
    "dark": 0.2,
    "present": 0.3,
    "reset_layout": 0.3,
}
_TEXTS = ("", "0", "1", "2", "3", "-1", "0.5", "0,2", "1e-4", "0.01", "64", "1e99", "nan", "abc", "<b>")
_KEYS = (
    Qt.Key.Key_Left,
    Qt.Key.Key_Right,
    Qt.Key.Key_Up,
    Qt.Key.Key_Down,
    Qt.Key.Key_Plus,
    Qt.Key.Key_Delete,
)


class Monkey:
    def __init__(self, user, seed, folder):
        self.user, self.folder, self.random = user, folder, random.Random(seed)
        self.done = Counter()
        x = np.random.default_rng(seed).laplace(size=(24_000, 3)) @ [
            [1, 0.5, 0.2],
            [0.4, 1, 0.3],
            [0.1, 0.6, 1],
        ]
        soundfile.write(folder / "take.flac", x / 30, 16_000)
        (folder / "broken.wav").write_bytes(b"RIFF")

    def act(self):
        acts = {
            self.command: 34,
            self.click: 14,
            self.type: 10,
            self.pick: 9,
            self.drag: 18,
            self.key: 4,
            self.switch_preset: 4,
            self.open_file: 2,
            self.save: 1,
            self.export: 2,
            self.compare: 0.5,
        }
        (act,) = self.random.choices(list(acts), acts.values())
        buttons = QMessageBox.StandardButton
        self.user.answer = self.random.choice([buttons.Discard, buttons.Yes, buttons.Discard, buttons.Cancel])
        act()
        self.done[act.__name__] += 1
        wait(self.random.choice([0, 0.005, 0.02, 0.06]))
        self.user.files = []
        views = [self.user, *filter(None, [self.user.window.dialogs.comparison])]
        assert not any(view.banner.details for view in views), [view.banner.details for view in views]

    def _any(self, *kinds):
        found = self.user.window.findChildren(QWidget)
        usable = [w for w in found if isinstance(w, kinds) and w.isVisible() and w.isEnabled()]
        return self.random.choice(usable) if usable else None

    def _point(self, widget):
        return QPoint(
            self.random.randrange(max(1, widget.width())), self.random.randrange(max(1, widget.height()))
        )

    def command(self):
        (name,) = self.random.choices(list(_COMMANDS), _COMMANDS.values())
        self.user.window.commands[name].trigger()

    def click(self):
        button = self._any(QAbstractButton)
        opens_menu = button and hasattr(button, "menu") and button.menu()
        if button and not opens_menu:
            QTest.mouseClick(button, LEFT, pos=QPoint(6, button.height() // 2))

    def type(self):
        if field := self._any(QLineEdit):
            self.user.type(field, self.random.choice(_TEXTS))

    def pick(self):
        if (choice := self._any(QComboBox)) and choice.count():
            for _ in range(self.random.randint(1, 3)):
                QTest.keyClick(choice, self.random.choice([Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Down]))

    def drag(self):
        if widget := self._any(Canvas, QSlider):
            start = self._point(widget)
            self.user.drag(widget, start, self.random.choice([start, self._point(widget)]))

    def key(self):
        if widget := self._any(Canvas, QSlider):
            QTest.keyClick(widget, self.random.choice(_KEYS))

    def switch_preset(self):
        self.user.window.filing.open_preset(self.random.choice(list(preset_paths())))

    def open_file(self):
        self.user.files = [
            self.folder / self.random.choice(["take.flac", "take.flac", "broken.wav", "saved.toml"])
        ]
        self.user.window.commands["open"].trigger()

    def save(self):
        self.user.files = [self.folder / "saved.toml"]
        self.user.window.commands["save_as"].trigger()

    def export(self):
        window = self.user.window
        if self.random.random() < 0.5:
            self.user.files = [self.folder / "out"]
            window.commands["export"].trigger()
        elif window.workspace.views.cards:
            self.user.files = [self.folder / f"view.{self.random.choice(['png', 'svg', 'pdf', 'csv'])}"]
            self.random.choice(window.workspace.views.cards).export.trigger()

    def compare(self):
        view = self.user.window.dialogs.comparison
        if view and view.isVisible():
            view.close()
        else:
            self.user.window.commands["compare"].trigger()
