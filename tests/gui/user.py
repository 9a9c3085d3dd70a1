"""Works the real window as a person does: with the mouse and the keyboard."""

import time
from unittest import mock

from PySide6.QtCore import QEventLoop, QMimeData, QPoint, QPointF, Qt, QTimer, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QMessageBox

from bssworkbench.experiment.run.transport import LaneKey
from bssworkbench.gui.app import open_window
from bssworkbench.gui.editors.room_items import RoomItem

LEFT = Qt.MouseButton.LeftButton


def wait(seconds):
    """Unlike QTest.qWait, this lets go of the GIL as the real event loop does."""
    loop = QEventLoop()
    QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec()


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        wait(0.01)


class User:
    """File dialogs and questions are answered from `files` and `answer`."""

    def __init__(self, target=None, size=(1366, 768), plugins=()):
        self.files, self.answer, self.questions = [], QMessageBox.StandardButton.Discard, []
        self._patches = [
            mock.patch.object(QFileDialog, "getOpenFileNames", lambda *_: (self._take(), "")),
            mock.patch.object(QFileDialog, "getOpenFileName", lambda *_: ("".join(self._take()), "")),
            mock.patch.object(QFileDialog, "getSaveFileName", lambda *_: ("".join(self._take()), "")),
            mock.patch.object(QFileDialog, "getExistingDirectory", lambda *_: "".join(self._take())),
            mock.patch.object(
                QMessageBox, "exec", lambda box: self.questions.append(box.text()) or self.answer
            ),
        ]
        for patch in self._patches:
            patch.start()
        self.window = window = open_window(target and str(target), plugins)
        window.resize(*size)
        self.setup, self.banner = window.workspace.setup, window.workspace.banner
        self.lanes = window.workspace.signals.lanes
        self.settle()

    def _take(self):
        """The next file, or the next list of files."""
        chosen = self.files.pop(0) if self.files else []
        return list(map(str, chosen if isinstance(chosen, list) else [chosen]))

    def leave(self):
        self.window.shut_down()
        self.window.deleteLater()
        wait(0.01)
        for patch in self._patches:
            patch.stop()

    @property
    def snapshot(self):
        return self.window.session.snapshot

    @property
    def run(self):
        return self.snapshot.run

    @property
    def message(self):
        return self.banner.label.text() if self.banner.isVisible() else ""

    def settle(self):
        """Wait until what was asked for is done and, unless it is running, drawn."""
        window = self.window
        for _ in range(2):
            wait(0.04)
            until(lambda: not (window.session.doing or window.exports.doing or window.rules.doing))
            until(lambda: not window.presenter.busy or self.snapshot.running)
        assert not self.banner.details, self.banner.details

    def click(self, widget):
        """A widget, or a toolbar button by name."""
        widget = self.window.toolbar.buttons[widget] if isinstance(widget, str) else widget
        until(lambda: widget.isVisible() and widget.isEnabled(), 30)
        QTest.mouseClick(widget, LEFT)

    def press(self, command):
        """The keys of a command. Without a window manager, the window has to take the focus itself."""

        def focused():
            self.window.activateWindow()
            return self.window.isActiveWindow() and self.window.commands[command].isEnabled()

        until(focused, 30)
        QTest.keySequence(self.window, self.window.commands[command].shortcut())

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        field.clearFocus()

    def set(self, parameter, text):
        self.type(self.setup.parameters.rows[parameter].control, text)
        self.settle()

    def run_code(self, text=None):
        """Press Ctrl+Enter in the rule editor, perhaps on other text. Returns what it then says."""
        card = self.window.workspace.code
        if text is not None:
            card.editor.selectAll()
            card.editor.insertPlainText(text)
        QTest.keyClick(card.editor, Qt.Key.Key_Return, Qt.KeyboardModifier.ControlModifier)
        self.settle()
        return card.message.text()

    def pick(self, choice, text):
        """Open a drop-down list and click an entry, given its key or the start of its text."""
        row = choice.findData(text)
        index = choice.model().index(
            choice.findText(text, Qt.MatchFlag.MatchStartsWith) if row < 0 else row, 0
        )
        assert index.isValid(), text
        choice.showPopup()
        view = choice.view()
        view.scrollTo(index)
        QTest.mouseMove(view.viewport(), view.visualRect(index).center())
        view.setCurrentIndex(index)
        QTest.keyClick(view, Qt.Key.Key_Return)

    def hear(self, column, index, pin=0):
        key = LaneKey(column, index, pin)
        until(lambda: self.lanes.lane_for(key))
        rect = next(rect for _, lane, rect in self.lanes.lane_rects() if lane.key == key)
        QTest.mouseClick(self.lanes, LEFT, pos=rect.center())

    def drag(self, widget, start, end, steps=4):
        QTest.mousePress(widget, LEFT, pos=start)
        for step in range(1, steps + 1):
            QTest.mouseMove(widget, start + (end - start) * step / steps)
        QTest.mouseRelease(widget, LEFT, pos=end)

    def drag_talker(self, index, by):
        """On the large floor plan, by shares of its side."""
        canvas = self.window.workspace.views.cards[0].floor_plan.canvas
        start = canvas.plan().point(RoomItem("talker", index)).toPoint()
        self.drag(canvas, start, start + (QPointF(*by) * min(canvas.width(), canvas.height())).toPoint())

    def drop(self, *paths):
        data = QMimeData()
        data.setUrls([QUrl.fromLocalFile(str(path)) for path in paths])
        rest = (Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(self.window, QDragEnterEvent(QPointF(self.window.rect().center()), *rest))
        QApplication.sendEvent(self.window, QDropEvent(QPointF(self.window.rect().center()), *rest))
        self.settle()

    def tick(self, button):
        """A check box or a radio button, whose middle may lie beyond its text."""
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def publish(self, kind, path, choose=lambda dialog: None, finish=True):
        """`choose` works the dialog's options."""
        self.press("publish")
        dialog = self.window.publishing.dialog
        self.tick(dialog.kinds[kind])
        choose(dialog)
        self.files = [path]
        self.click(dialog.publish)
        until(lambda: not (finish and self.window.publishing.doing), 240)

    def open_preset(self, words):
        self.click("presets")
        browser = self.window.dialogs.presets
        QTest.keyClicks(browser.search, words)
        QTest.keyClick(browser.search, Qt.Key.Key_Return)
        self.settle()

    def run_until(self, position):
        """Run at the present pace, and pause a little past `position`."""
        self.click("run")
        until(lambda: self.run.position >= position)
        self.click("run")
        until(lambda: not self.snapshot.running)
        self.settle()

    def finish(self):
        self.pick(self.window.timeline.pace, "Max")
        if self.window.commands["loop"].isChecked():
            self.click("loop")
        if not self.snapshot.running:
            self.click("run")
        until(lambda: self.snapshot.done and not self.snapshot.running)
        self.settle()
