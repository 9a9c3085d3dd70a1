"""Shows any Table."""

import math

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.table import Table
from bssworkbench.gui.editors.controls import em


class _Cell(QTableWidgetItem):
    def __init__(self, value: str | float, side: Qt.AlignmentFlag) -> None:
        super().__init__(shown(value))
        self.order: tuple = (
            (1, value) if isinstance(value, str) else (0, -math.inf if math.isnan(value) else value)
        )
        self.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)

    def __lt__(self, other: QTableWidgetItem) -> bool:
        return isinstance(other, _Cell) and self.order < other.order


class TableView(QTableWidget):
    """Clicking a heading sorts by it."""

    def __init__(self) -> None:
        super().__init__()
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setHighlightSections(False)

    def show_table(self, table: Table) -> None:
        self.setSortingEnabled(False)
        self.setColumnCount(len(table.header))
        self.setRowCount(len(table.rows))
        self.setHorizontalHeaderLabels([heading.replace(" (", "\n(") for heading in table.header])
        for column in range(len(table.header)):
            side = Qt.AlignmentFlag.AlignRight if column else Qt.AlignmentFlag.AlignLeft
            self.model().setHeaderData(
                column, Qt.Orientation.Horizontal, side, Qt.ItemDataRole.TextAlignmentRole
            )
            for row, cells in enumerate(table.rows):
                self.setItem(row, column, _Cell(cells[column], side))
        self.setSortingEnabled(True)
        self.verticalHeader().setDefaultSectionSize(round(1.6 * em(self)))
        self._fit_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Each is as wide as its contents, plus a share of any spare width."""
        header = self.horizontalHeader()
        header.resizeSections(QHeaderView.ResizeMode.ResizeToContents)
        spare = max(0, self.viewport().width() - header.length()) // max(1, header.count())
        for index in range(header.count()):
            header.resizeSection(index, header.sectionSize(index) + spare)
