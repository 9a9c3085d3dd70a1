"""A seeded user who does anything at any time, and seldom waits for the last thing to finish."""

import random
from collections import Counter

import numpy as np
import soundfile
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QGraphicsView,
    QLineEdit,
    QListWidget,
    QMessageBox,
    QSlider,
    QSplitterHandle,
    QTableWidget,
    QTreeWidget,
    QWidget,
)

from bssworkbench.api import load_experiment
from bssworkbench.experiment.files import save_experiment
from bssworkbench.experiment.presets import preset_paths
from bssworkbench.experiment.run.transport import Transport
from bssworkbench.gui.editors.controls import Canvas
from tests.gui.user import LEFT, until, wait
from tests.preprocessing.scenes import faulty_recorders, saved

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
    "next_preset": 0.3,
    "forward": 1,
    "back": 0.3,
    "write": 0.3,
    "dark": 0.2,
    "present": 0.3,
    "reset_layout": 0.3,
    "presets": 0.2,
    "microphones": 0.3,
    "shortcuts": 0.05,
}
_TEXTS = ("", "0", "1", "2", "3", "-1", "0.5", "0,2", "1e-4", "0.01", "64", "1e99", "nan", "abc", "<b>")
_KEYS = (
    Qt.Key.Key_Left,
    Qt.Key.Key_Right,
    Qt.Key.Key_Up,
    Qt.Key.Key_Down,
    Qt.Key.Key_Plus,
    Qt.Key.Key_Delete,
    Qt.Key.Key_Return,
)
_SIZES = ((1366, 768), (1920, 1080), (1024, 600), (640, 400))
_DRAGGABLE = (Canvas, QSlider, QGraphicsView, QSplitterHandle)
_LISTS = (QListWidget, QTableWidget, QTreeWidget)


def _surface(widget):
    return widget.viewport() if hasattr(widget, "viewport") else widget


class Monkey:
    """With a `loopback`, it also records, separates live, and pulls the sound device's cable."""

    def __init__(self, user, seed, folder, loopback=None):
        self.user, self.folder, self.random, self.loopback = user, folder, random.Random(seed), loopback
        self.done = Counter()
        self._within = None  # the part of the window to keep to
        mixing = [[1, 0.5, 0.2], [0.4, 1, 0.3], [0.1, 0.6, 1]]
        self._sound = np.random.default_rng(seed).laplace(size=(240_000, 3)) @ mixing / 30
        soundfile.write(folder / "take.flac", self._sound[:24_000], 16_000)
        soundfile.write(folder / "voice.wav", self._sound[-20_000:, 0], 22_050)
        self._phones = saved(folder, *faulty_recorders())
        (folder / "broken.wav").write_bytes(b"RIFF")
        (folder / "matrix.csv").write_text("1;0,4\r\n0,3;1\r\n")

    def act(self):
        acts = {
            self.command: 32,
            self.click: 14,
            self.type: 10,
            self.pick: 9,
            self.drag: 16,
            self.key: 4,
            self.wheel: 1,
            self.double_click: 2,
            self.use_menu: 1,
            self.switch_preset: 4,
            self.furnish_room: 3,
            self.open_file: 2,
            self.overrule: 4,
            self.save: 1,
            self.export: 2,
            self.apply: 0.3,
            self.compare: 0.5,
            self.resize: 0.5,
            self.look: 1.5,
            self.pull_cable: 0.2,
            self.go_live: 0.2,
        }
        if QApplication.activeModalWidget():  # which keeps all else out of reach
            acts = {self.click: 6, self.pick: 1, self.type: 1, self.double_click: 1, self.leave_dialog: 1}
        (act,) = self.random.choices(list(acts), acts.values())
        buttons = QMessageBox.StandardButton
        self.user.answer = self.random.choice(
            [buttons.Discard, buttons.Yes, buttons.Discard, buttons.Save, buttons.Cancel]
        )
        act()
        self.done[act.__name__] += 1
        wait(self.random.choice([0, 0.005, 0.02, 0.06]))
        self.user.files = []
        dialogs = self.user.window.dialogs
        for view in filter(None, [self.user, dialogs.comparison, dialogs.microphones]):
            assert not view.banner.details, view.banner.details

    def close_mid_run(self):
        """Whatever is under way is left so; if that is nothing, a preset is started."""
        window = self.user.window
        self.user.answer = QMessageBox.StandardButton.Discard
        if not self.user.snapshot.running:
            window.files.open_preset("lessons/09-moving-talker")
            window.session.command(Transport.run)
            until(lambda: self.user.snapshot.running)
        assert window.close()

    def _any(self, *kinds):
        found = (QApplication.activeModalWidget() or self._within or self.user.window).findChildren(QWidget)
        usable = [w for w in found if isinstance(w, kinds) and w.isVisible() and w.isEnabled()]
        return self.random.choice(usable) if usable else None

    def _point(self, widget):
        return QPoint(
            self.random.randrange(max(1, widget.width())), self.random.randrange(max(1, widget.height()))
        )

    def _offer(self, *names):
        """One of these files, to whichever dialog asks next."""
        self.user.files = [self.folder / self.random.choice(names)]

    def _maybe_offer_a_file(self):
        if self.random.random() < 0.5:
            self._offer("voice.wav", "voice.wav", "take.flac", "broken.wav", "matrix.csv")

    def command(self):
        (name,) = self.random.choices(list(_COMMANDS), _COMMANDS.values())
        if self.loopback or name != "microphones":
            self.user.window.commands[name].trigger()

    def click(self):
        self._maybe_offer_a_file()
        button = self._any(QAbstractButton)
        opens_menu = button and hasattr(button, "menu") and button.menu()
        if button and not opens_menu:
            QTest.mouseClick(button, LEFT, pos=QPoint(6, button.height() // 2))

    def type(self):
        if field := self._any(QLineEdit):
            if self.random.random() < 0.85:
                self.user.type(field, self.random.choice(_TEXTS))
            else:  # and leave it half done
                field.setFocus()
                QTest.keyClicks(field, self.random.choice(_TEXTS))

    def pick(self):
        self._maybe_offer_a_file()
        if (choice := self._any(QComboBox)) and choice.count():
            if self.random.random() < 0.4:
                index = self.random.randrange(choice.count())
                if choice.itemText(index):  # as a click in its list does; a separator takes none
                    choice.setCurrentIndex(index)
                    choice.activated.emit(index)
            for _ in range(self.random.randint(1, 3)):
                QTest.keyClick(choice, self.random.choice([Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_Down]))

    def drag(self):
        if widget := _surface(self._any(*_DRAGGABLE, *_LISTS)):
            start = self._point(widget)
            self.user.drag(widget, start, self.random.choice([start, self._point(widget)]))

    def key(self):
        if widget := self._any(Canvas, QSlider):
            QTest.keyClick(widget, self.random.choice(_KEYS))

    def wheel(self):
        if widget := _surface(self._any(Canvas, QGraphicsView)):
            at, turn = QPointF(self._point(widget)), QPoint(0, 120 * self.random.randint(-30, 30))
            keys = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
            event = QWheelEvent(at, at, QPoint(), turn, *keys, Qt.ScrollPhase.NoScrollPhase, False)
            QApplication.sendEvent(widget, event)

    def double_click(self):
        if widget := _surface(self._any(Canvas, QGraphicsView, *_LISTS)):
            point = self._point(widget)
            QTest.mouseClick(widget, LEFT, pos=point)
            QTest.mouseDClick(widget, LEFT, pos=point)
            QTest.mouseRelease(widget, LEFT, pos=point)

    def use_menu(self):
        window = self.user.window
        cards = [card for card in window.workspace.views.cards if card.isVisible()]
        menu = self.random.choice(
            [window.files.recent, window.dialogs.loudspeakers, *(card.menu for card in cards)]
        )
        menu.aboutToShow.emit()
        self.random.choice(menu.actions()).trigger()

    def leave_dialog(self):
        QTest.keyClick(QApplication.activeModalWidget(), Qt.Key.Key_Escape)

    def switch_preset(self):
        self.user.window.files.open_preset(self.random.choice(list(preset_paths())))

    def furnish_room(self):
        """Chance alone seldom chooses a room and then opens its fold."""
        mixing = self.user.setup.mixing
        if (room := mixing.parts.get("room")) and room.isVisible():
            room.noise_and_recorders.set_open(True)
            button = self.random.choice([room.close_microphones.box, room.noise.box, room.recorders.add])
            QTest.mouseClick(button, LEFT, pos=QPoint(6, button.height() // 2))
        elif mixing.isVisible():
            self.user.pick(mixing.kind, "Simulated room")

    def open_file(self):
        self._offer("take.flac", "take.flac", "broken.wav", "saved.toml")
        self.user.window.commands["open"].trigger()

    def overrule(self):
        """A few things on the page of a recording that has findings."""
        setup = self.user.setup
        if not setup.findings.isVisible():
            self.user.files = [self._phones]
            self.user.window.commands["open"].trigger()
            until(lambda: not self.user.window.session.doing)
            wait(0.06)
        choices = [(setup.findings, self.click), (setup.findings, self.type)] * 2
        choices += [(setup.found_sources, self.pick), (setup.recording, self.click)]
        for part, act in self.random.choices(choices, k=3):
            self._within = part
            act()
        self._within = None

    def save(self):
        self._offer("saved.toml")
        self.user.window.commands[self.random.choice(["save", "save_as"])].trigger()

    def export(self):
        window = self.user.window
        if self.random.random() < 0.5:
            self._offer("out")
            window.commands["export"].trigger()
        elif window.workspace.views.cards:
            self._offer("view.png", "view.svg", "view.pdf", "view.csv")
            self.random.choice(window.workspace.views.cards).export.trigger()

    def apply(self):
        self.user.files = [self.folder / name for name in ("out/demixer.npz", "take.flac", "applied")]
        self.user.window.commands["apply"].trigger()

    def compare(self):
        view = self.user.window.dialogs.comparison
        if view and view.isVisible():
            view.close()
        else:
            self.user.window.commands["compare"].trigger()

    def resize(self):
        self.user.window.resize(*self.random.choice(_SIZES))

    def pull_cable(self):
        if self.loopback:
            self.loopback.unplug()
            wait(0.1)
            self.loopback.plug_in()

    def go_live(self):
        window = self.user.window
        if self.loopback:
            with self.loopback.playing(self._sound):
                window.commands["microphones"].trigger()
                dialog = window.dialogs.microphones
                until(
                    lambda: (
                        dialog.live.isEnabled() or dialog.banner.isVisible() or dialog.channels.value() < 2
                    )
                )
                QTest.mouseClick(dialog.live, LEFT)
                wait(0.2)
                until(lambda: not window.session.doing)

    def look(self):
        """Once it has caught up, the controls, the run and what would be saved must all agree."""
        session = self.user.window.session
        wait(0.06)  # for the end of a throttled drag
        until(lambda: not session.doing)
        wait(0.06)
        if not session.doing and not session.live_scene:
            assert self.user.snapshot.experiment == session.experiment
            save_experiment(session.experiment, self.folder / "check.toml")
            assert load_experiment(self.folder / "check.toml") == session.experiment
            until(
                lambda: self.user.setup.algorithm.currentData() == self.user.run.settings.algorithm.name, 10
            )
