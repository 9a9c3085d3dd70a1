"""The preset browser: type to search, Enter to open."""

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

from bssworkbench.experiment.presets import COLLECTIONS, Preset, list_presets
from bssworkbench.gui.editors.base import stack
from bssworkbench.gui.editors.controls import configured, em


class PresetBrowser(QDialog):
    chosen = Signal(str)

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
        self._headings = headings = {name: self._heading(title) for name, title in COLLECTIONS.items()}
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

    def browse(self, current: str) -> None:
        self.search.clear()
        items = {preset.name: item for item, preset in self._presets.items()}
        self.tree.setCurrentItem(items.get(current) or next(iter(self._presets)))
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
            text = f"<p><b>{title}</b></p><p>{summary}</p><p><small>{preset.name}</small></p>"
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
            self.chosen.emit(preset.name)
