"""A figure or a table in a frame, with its title, its legend and a menu to export it."""

import html
import math
from typing import Any

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QLabel,
    QMenu,
    QSizePolicy,
    QStackedLayout,
    QTableWidget,
    QTableWidgetItem,
    QToolButton,
    QWidget,
)

from bssworkbench.base.numbers import shown
from bssworkbench.evaluation.table import Table
from bssworkbench.figures.glossary import heading_meaning
from bssworkbench.figures.model import Figure
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, Label, as_tip, em
from bssworkbench.gui.views.plot import FigurePlot

_SAMPLES = {
    "dashed": "╸╸",
    "dotted": "···",
    "markers": "●",
    "dots": "●",
    "band": "■",
    "faint": "──",
    "thin": "──",
}
_MOST_IN_LEGEND = 12


class _Cell(QTableWidgetItem):
    def __init__(self, value: str | float, side: Qt.AlignmentFlag, in_db: bool) -> None:
        """Decibels all get one decimal, so that a column lines up."""
        fixed = in_db and isinstance(value, float) and math.isfinite(value)
        super().__init__(f"{value:z.1f}" if fixed else shown(value))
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
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(self.ScrollMode.ScrollPerPixel)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.verticalHeader().hide()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().sortIndicatorChanged.connect(self._fit_columns)

    def show_table(self, table: Table) -> None:
        self.setSortingEnabled(False)
        self.setColumnCount(len(table.header))
        self.setRowCount(len(table.rows))
        self.setHorizontalHeaderLabels([heading.replace(" (", "\n(") for heading in table.header])
        for j in range(len(table.header)):
            side = Qt.AlignmentFlag.AlignRight if j else Qt.AlignmentFlag.AlignLeft
            self.model().setHeaderData(j, Qt.Orientation.Horizontal, side, Qt.ItemDataRole.TextAlignmentRole)
            meaning = heading_meaning(table.header[j])
            self.model().setHeaderData(
                j, Qt.Orientation.Horizontal, as_tip(meaning), Qt.ItemDataRole.ToolTipRole
            )
            for i, cells in enumerate(table.rows):
                names = (table.title, table.header[j], str(cells[0]))
                is_gain = table.header[j].startswith("Seed ")  # in a comparison
                cell = _Cell(cells[j], side, in_db=is_gain or any(name.endswith("(dB)") for name in names))
                cell.setToolTip(as_tip(meaning or heading_meaning(str(cells[0]))))
                self.setItem(i, j, cell)
        self.setSortingEnabled(True)
        self.verticalHeader().setDefaultSectionSize(round(1.6 * em(self)))
        self._fit_columns()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_columns()

    def _fit_columns(self) -> None:
        """Each is as wide as its contents, plus a share of any spare width."""
        header = self.horizontalHeader()
        header.setSortIndicatorShown(header.sortIndicatorSection() >= 0)  # or every heading leaves it room
        header.resizeSections(QHeaderView.ResizeMode.ResizeToContents)
        spare = max(0, self.viewport().width() - header.length()) // max(1, header.count())
        for index in range(header.count()):
            header.resizeSection(index, header.sectionSize(index) + spare)


class Card(QFrame):
    export_requested = Signal(object)  # a Figure or a Table

    def __init__(self, title: QWidget | str) -> None:
        super().__init__()
        self.setObjectName("card")
        self.content: Figure | Table | None = None
        self.plot, self.table = FigurePlot(), TableView()
        self._message = QLabel(
            alignment=Qt.AlignmentFlag.AlignCenter, wordWrap=True, textFormat=Qt.TextFormat.PlainText
        )
        self._legend = QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText, indent=6)
        self._legend.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.menu = QMenu(self)
        self.export = self.menu.addAction(
            "Export as picture or CSV…", lambda: self.export_requested.emit(self.content)
        )
        self.more = Button("•••", "Export this view, and more.", "View menu", small=True)
        self.more.setMenu(self.menu)
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.stack = QStackedLayout()
        for page in (self._message, self.plot, self.table):
            self.stack.addWidget(page)
        self.heading: Any = _bold_label(title) if isinstance(title, str) else title
        top = row(self.heading, self.more, stretch=[self.heading])
        column(self, top, self._legend, self.stack, stretch=[self.stack], margins=(4, 3, 4, 4), spacing=0)
        self.show_message("")

    def sizeHint(self) -> QSize:
        return QSize(320, 240)

    def show_message(self, text: str) -> None:
        self._message.setText(text)
        self.show_page(self._message, None)

    def show_page(self, page: QWidget, content: Figure | Table | None, legend: str = "") -> None:
        self.content = content
        self.export.setEnabled(content is not None)
        self.stack.setCurrentWidget(page)
        self._legend.setText(legend)
        self._legend.setVisible(bool(legend))

    def show_content(self, content: Figure | Table) -> None:
        if isinstance(content, Table):
            self.table.show_table(content)
            self.show_page(self.table, content)
        elif content.message:
            self.show_message(content.message)
        else:
            self.plot.show_figure(content)
            self.plot.setAccessibleName(content.title)
            self.show_page(self.plot, content, _legend(content))


def _bold_label(text: str) -> Label:
    label = Label(text)
    label.setStyleSheet("font-weight: 600")
    label.setContentsMargins(4, 0, 0, 0)
    return label


def _legend(figure: Figure) -> str:
    """Above the plot rather than on it, where it would hide the curves."""
    entries = [
        f'<b style="color:{series.colour}">{_SAMPLES.get(series.style, "━━")}</b>&nbsp;'
        + html.escape(series.label[:60]).replace(" ", "&nbsp;").replace("-", "&#8209;")
        for series in figure.series
        if series.label and series.in_legend
    ]
    more = [f"and {len(entries) - _MOST_IN_LEGEND} more"] if len(entries) > _MOST_IN_LEGEND else []
    more += [f"<i>{html.escape(figure.hint).replace(' ', '&nbsp;')}</i>"] * bool(figure.hint)
    return f"<small>{' &nbsp; '.join(entries[:_MOST_IN_LEGEND] + more)}</small>" if entries or more else ""
