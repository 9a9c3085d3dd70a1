"""Shows any Table."""

import math

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem

from bssworkbench.experiment.figures.model import Table, cell_text


class _Cell(QTableWidgetItem):
    def __init__(self, value: str | float) -> None:
        super().__init__(cell_text(value))
        self.order: tuple = (
            (1, value) if isinstance(value, str) else (0, -math.inf if math.isnan(value) else value)
        )
        side = Qt.AlignmentFlag.AlignLeft if isinstance(value, str) else Qt.AlignmentFlag.AlignRight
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
        self.setHorizontalHeaderLabels(table.header)
        for row, cells in enumerate(table.rows):
            for column, value in enumerate(cells):
                self.setItem(row, column, _Cell(value))
        self.setSortingEnabled(True)
        self.horizontalHeader().resizeSections(QHeaderView.ResizeMode.ResizeToContents)
