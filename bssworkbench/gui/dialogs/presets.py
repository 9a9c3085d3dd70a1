"""The browser of presets, and of the open course: type to search, Enter to open."""

from contextlib import suppress
from html import escape

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QHBoxLayout,
    QLabel,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from bssworkbench.base.errors import InputError
from bssworkbench.experiment.lessons.courses import Course, list_lessons
from bssworkbench.experiment.presets import COLLECTIONS, Preset, list_presets
from bssworkbench.gui.editors.base import stack
from bssworkbench.gui.editors.controls import configured, em
from bssworkbench.gui.model.document import Version


class PresetBrowser(QDialog):
    chosen = Signal(str)
    lesson_chosen = Signal(object, int)  # a course, and the index of one of its lessons

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, modal=True)
        self.setWindowTitle("Presets")
        self.search = configured(
            QLineEdit(placeholderText="Search titles and notes", clearButtonEnabled=True),
            accessibleName="Search",
        )
        self.tree = configured(
            QTreeWidget(),
            headerHidden=True,
            rootIsDecorated=False,
            itemsExpandable=False,
            accessibleName="Presets",
        )
        self.about = QLabel(wordWrap=True, alignment=Qt.AlignmentFlag.AlignTop, margin=6)
        buttons = QDialogButtonBox(
            QDialogButtonBox.StandardButton.Open | QDialogButtonBox.StandardButton.Cancel
        )
        self._course: Course | None = None
        self._own = self._heading("")
        self._headings = headings = {name: self._heading(title) for name, title in COLLECTIONS.items()}
        headings[""] = self._own
        self._presets = {
            QTreeWidgetItem(headings[preset.name.partition("/")[0]], [preset.title]): preset
            for preset in list_presets()
        }
        self.tree.expandAll()
        middle = QHBoxLayout()
        middle.addWidget(self.tree, 3)
        middle.addWidget(self.about, 2)
        stack(QVBoxLayout(self), self.search, middle, buttons, stretch=[middle])
        self.search.textChanged.connect(self._filter)
        self.tree.currentItemChanged.connect(self._describe)
        self.tree.itemDoubleClicked.connect(self.accept)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

    def _heading(self, title: str) -> QTreeWidgetItem:
        item = QTreeWidgetItem(self.tree, [title])
        item.setFlags(Qt.ItemFlag.ItemIsEnabled)
        font = item.font(0)
        font.setBold(True)
        item.setFont(0, font)
        return item

    def _list_course(self, version: Version | None) -> None:
        for item in self._own.takeChildren():
            del self._presets[item]
        self._course = None
        with suppress(InputError):  # its folder has gone
            self._course = version.own_course() if version else None
        if self._course:
            self._own.setText(0, self._course.title)
            own = {QTreeWidgetItem(self._own, [each.title]): each for each in list_lessons(self._course)}
            self._presets = own | self._presets

    def browse(self, version: Version | None) -> None:
        self._list_course(version)
        self.search.clear()
        self._filter("")
        current = (
            version.file.name if version and version.file and self._course else version and version.preset
        )
        items = {preset.name: item for item, preset in self._presets.items()}
        self.tree.setCurrentItem(items.get(current or "") or next(iter(self._presets)))
        self.resize((self.screen().availableSize() * 0.9).boundedTo(QSize(52, 36) * em(self)))
        self.search.setFocus()
        self.show()

    def _current(self) -> Preset | None:
        item = self.tree.currentItem()
        return self._presets.get(item) if item and not item.isHidden() else None

    def _filter(self, text: str) -> None:
        words = text.casefold().split()
        found = {}  # by item: how many of the words are in its name or title
        for item, preset in self._presets.items():
            item.setHidden(not all(word in preset.text.casefold() for word in words))
            if not item.isHidden():
                found[item] = sum(word in (preset.name + preset.title).casefold() for word in words)
        for heading in self._headings.values():
            heading.setHidden(not any(item.parent() is heading for item in found))
        if found:
            self.tree.setCurrentItem(max(found, key=found.__getitem__))
        self._describe()

    def _describe(self) -> None:
        text = "<p>Nothing matches.</p>"
        if preset := self._current():
            title, summary = escape(preset.title), escape(preset.summary)
            text = f"<p><b>{title}</b></p><p>{summary}</p><p><small>{escape(preset.name)}</small></p>"
        self.about.setText(text)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """The arrows move through the list even while typing."""
        if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.tree.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def accept(self) -> None:
        if preset := self._current():
            super().accept()
            item = self.tree.currentItem()
            if item and (index := self._own.indexOfChild(item)) >= 0:
                self.lesson_chosen.emit(self._course, index)
            else:
                self.chosen.emit(preset.name)
