import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QShortcut
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QScrollArea, QVBoxLayout, QWidget


class Column(QScrollArea):
    """An editor in a column like the window's, with a record of what it emits and a user's hands."""

    def __init__(self, qtbot, editor):
        super().__init__()
        self.qtbot, self.editor = qtbot, editor
        self.edits, self.rejections, self.spaces = [], [], []
        editor.edited.connect(self.edits.append)
        editor.rejected.connect(self.rejections.append)
        QShortcut(Qt.Key.Key_Space, self).activated.connect(lambda: self.spaces.append(True))
        contents = QWidget()
        layout = QVBoxLayout(contents)
        layout.addWidget(editor)
        layout.addStretch()
        layout.addSpacing(800)
        self.setWidget(contents)
        self.setWidgetResizable(True)
        self.setFixedSize(690, 900)
        self.setViewportMargins(0, 0, 400, 0)  # room to drag out of a column 290 pixels wide
        qtbot.addWidget(self)
        with qtbot.waitActive(self):
            self.show()
            self.activateWindow()

    def click(self, widget, at=None, button=Qt.MouseButton.LeftButton):
        QApplication.processEvents()
        QTest.mouseClick(
            self.windowHandle(), button, pos=self._on(widget, at or QPointF(8, widget.height() / 2))
        )

    def press(self, key, widget=None, modifier=Qt.KeyboardModifier.NoModifier):
        if widget:
            widget.setFocus()
        self.qtbot.keyClick(self.focusWidget(), getattr(Qt.Key, f"Key_{key}"), modifier)

    def keys(self, text):
        for character in text:
            self.qtbot.keyClicks(self.focusWidget(), character)

    def type(self, field, text):
        field.setFocus()
        field.selectAll()
        self.press("Delete")
        self.keys(text)
        self.press("Return")

    def pick(self, choice, text):
        self.press("Return", choice)
        choice.view().setCurrentIndex(choice.model().index(choice.findText(text), 0))
        self.qtbot.keyClick(choice.view(), Qt.Key.Key_Return)
        self.activateWindow()
        self.qtbot.waitUntil(self.isActiveWindow)

    def drag(self, widget, start, end, midway=None):
        QApplication.processEvents()
        QTest.mousePress(self.windowHandle(), Qt.MouseButton.LeftButton, pos=self._on(widget, start))
        for step in range(1, 21):
            QTest.mouseMove(self.windowHandle(), self._on(widget, start + (end - start) * step / 20))
            if midway and step == 10:
                midway()
        QTest.mouseRelease(self.windowHandle(), Qt.MouseButton.LeftButton, pos=self._on(widget, end))

    def double_click(self, widget, at):
        QTest.mouseDClick(self.windowHandle(), Qt.MouseButton.LeftButton, pos=self._on(widget, at))

    def _on(self, widget, point):
        return widget.mapTo(self, point).toPoint()


@pytest.fixture
def host(qtbot):
    def show(editor_class, *value):
        editor = editor_class()
        editor.show_value(*value)
        return editor, Column(qtbot, editor)

    return show


@pytest.fixture
def answer(monkeypatch):
    """Set what the next file dialogs return."""

    def with_files(*paths):
        names = [str(path) for path in paths]
        monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: (names, ""))
        monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: ("".join(names[:1]), ""))

    return with_files


def pytest_itemcollected(item):
    """Qt's offscreen platform says this whenever a list drops down."""
    item.add_marker(pytest.mark.qt_log_ignore("This plugin does not support", extend=True))
