"""A drop-down list in groups, with a line on each entry."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QStandardItemModel
from PySide6.QtWidgets import QApplication, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from bssworkbench.gui.editors.controls import DropDown, em
from bssworkbench.gui.theme import theme_of

Entry = tuple[str, str, str]  # the key, the name and the line
_NAME, _LINE = Qt.ItemDataRole.UserRole + 1, Qt.ItemDataRole.AccessibleDescriptionRole
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class GroupedDropDown(DropDown):
    chosen = Signal(str)  # by the user: a key, never a heading

    def __init__(self, name: str, tip: str) -> None:
        super().__init__(name, tip)
        self.setProperty("grouped", True)
        self.setMaxVisibleItems(40)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self._rows = _Rows(self)
        self.setItemDelegate(self._rows)
        self._key = ""
        self.activated.connect(self._choose)

    def show_key(self, key: str) -> None:
        self._key = key
        super().show_key(key)

    def _choose(self) -> None:
        key = self.currentData()
        self.show_key(key or self._key)
        if key:
            self.chosen.emit(key)

    def show_groups(self, groups: Mapping[str, Sequence[Entry]]) -> None:
        self.clear()
        model = self.model()
        assert isinstance(model, QStandardItemModel)
        for heading, entries in groups.items():
            if entries:
                self.addItem(heading)
                model.item(self.count() - 1).setFlags(Qt.ItemFlag.NoItemFlags)
            for key, name, line in entries:
                self.addItem(name, key)
                self.setItemData(self.count() - 1, name, _NAME)
                self.setItemData(self.count() - 1, line, _LINE)

    def showPopup(self) -> None:
        """Wide enough for the names and their lines side by side, if the screen is."""

        def widest(role: int, font: QFont) -> int:
            texts = (self.itemData(index, role) or "" for index in range(self.count()))
            return max(map(QFontMetrics(font).horizontalAdvance, texts), default=0)

        room = self.screen().availableSize().width() * 9 // 10
        self._rows.names_width = min(widest(_NAME, _font()) + 2 * em(self), room // 2)
        self.view().setMinimumWidth(
            min(self._rows.names_width + widest(_LINE, _font(0.9)) + 2 * em(self), room)
        )
        super().showPopup()
        # Qt keeps a list above or below its box, where half of a long one would be out of sight.
        popup, screen = self.view().window(), self.screen().availableGeometry()
        popup.setMaximumHeight(screen.height())
        popup.resize(popup.width(), self.count() * self.view().sizeHintForRow(0) + 4)
        top = min(self.mapToGlobal(self.rect().bottomLeft()).y(), screen.bottom() + 1 - popup.height())
        popup.move(popup.x(), top)
        self.view().setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)


def _font(scale: float = 1.0, bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(scale * font.pointSizeF())
    font.setBold(bold)
    return font


class _Rows(QStyledItemDelegate):
    def __init__(self, box: GroupedDropDown) -> None:
        super().__init__(box)
        self.names_width = 0

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, round(1.25 * QFontMetrics(_font()).height()))

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        theme, name, row = theme_of(option.widget), index.data(_NAME), option.rect
        chosen, indent = bool(option.state & QStyle.StateFlag.State_Selected), row.height() // 3
        painter.save()
        painter.fillRect(
            row, QColor(theme.window if name is None else theme.accent if chosen else theme.base)
        )
        parts = [(index.data(), _font(0.9, bold=True), theme.dim, row.adjusted(indent, 0, 0, 0))]
        if name is not None:
            beside = row.adjusted(self.names_width, 0, 0, 0)
            parts = [
                (name, _font(), theme.text, row.adjusted(2 * indent, 0, -beside.width(), 0)),
                (index.data(_LINE), _font(0.9), theme.dim, beside),
            ]
        for text, font, shade, box in parts:
            painter.setFont(font)
            painter.setPen(QColor("white" if chosen else shade))
            fitted = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideRight, box.width())
            painter.drawText(box, _LEFT, fitted)
        painter.restore()
