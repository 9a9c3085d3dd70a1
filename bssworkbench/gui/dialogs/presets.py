"""The preset browser: type to search, Enter to open."""

from html import escape

from PySide6.QtCore import Qt, Signal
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
from bssworkbench.gui.editors.controls import configured, em

_PRESET = Qt.ItemDataRole.UserRole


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
        self._presets = {preset.name: preset for preset in list_presets()}
        self._items: dict[str, QTreeWidgetItem] = {}
        self._headings = headings = {name: self._heading(title) for name, title in COLLECTIONS.items()}
        for name, preset in self._presets.items():
            self._items[name] = QTreeWidgetItem(headings[name.partition("/")[0]], [preset.title])
            self._items[name].setData(0, _PRESET, name)
        self.tree.expandAll()
        middle = QHBoxLayout()
        middle.addWidget(self.tree, 3)
        middle.addWidget(self.about, 2)
        layout = QVBoxLayout(self)
        layout.addWidget(self.search)
        layout.addLayout(middle, 1)
        layout.addWidget(buttons)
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
        self.tree.setCurrentItem(self._items.get(current) or next(iter(self._items.values())))
        self.resize(
            (self.screen().availableSize() * 0.9).boundedTo(type(self.size())(52 * em(self), 36 * em(self)))
        )
        self.search.setFocus()
        self.show()

    def _current(self) -> Preset | None:
        item = self.tree.currentItem()
        return self._presets.get(item.data(0, _PRESET)) if item and not item.isHidden() else None

    def _filter(self, text: str) -> None:
        words = text.casefold().split()
        for name, item in self._items.items():
            item.setHidden(not all(word in self._presets[name].text.casefold() for word in words))
        found = [self._presets[name] for name, item in self._items.items() if not item.isHidden()]
        for collection, heading in self._headings.items():
            heading.setHidden(not any(preset.name.startswith(collection) for preset in found))
        if found:
            best = max(
                found,
                key=lambda preset: sum(word in (preset.name + preset.title).casefold() for word in words),
            )
            self.tree.setCurrentItem(self._items[best.name])
        self._describe()

    def _describe(self) -> None:
        preset = self._current()
        parts = preset and (
            f"<b>{escape(preset.title)}</b>",
            escape(preset.summary),
            f"<small>{preset.name}</small>",
        )
        self.about.setText("".join(f"<p>{part}</p>" for part in parts or ["Nothing matches."]))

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
