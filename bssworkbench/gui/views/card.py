"""A figure or table in a frame, with its title, its legend and a menu to export it."""

import html

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QFrame, QLabel, QMenu, QSizePolicy, QStackedLayout, QToolButton, QWidget

from bssworkbench.evaluation.table import Table
from bssworkbench.figures.model import Figure
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, Label
from bssworkbench.gui.views.plot import FigurePlot
from bssworkbench.gui.views.table import TableView

_SAMPLES = {"dashed": "╍╍", "markers": "●", "dots": "●", "band": "■", "faint": "──", "thin": "──"}
_MOST_IN_LEGEND = 12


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
        self.export = self.menu.addAction("Export as picture or CSV…", self._request_export)
        self.more = Button("•••", "Export this view, and more.", "View menu", small=True)
        self.more.setMenu(self.menu)
        self.more.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.stack = QStackedLayout()
        for page in (self._message, self.plot, self.table):
            self.stack.addWidget(page)
        heading = _bold_label(title) if isinstance(title, str) else title
        layout = column(self)
        layout.setContentsMargins(4, 3, 4, 4)
        layout.setSpacing(0)
        layout.addLayout(row(heading, self.more, stretch=[heading]))
        layout.addWidget(self._legend)
        layout.addLayout(self.stack, 1)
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

    def _request_export(self) -> None:
        self.export_requested.emit(self.content)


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
    return f"<small>{' &nbsp; '.join(entries[:_MOST_IN_LEGEND] + more)}</small>" if entries else ""
