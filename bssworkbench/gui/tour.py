"""A short tour of the window: a bubble beside each part in turn. The window stays usable throughout."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QWidget

from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Label, configured, em


@dataclass(frozen=True)
class Stop:
    part: QWidget
    title: str
    text: str


class Tour(QFrame):
    def __init__(self, window: QWidget, stops: Sequence[Stop]) -> None:
        super().__init__(window)
        self.setObjectName("tour")
        self._stops, self._index = stops, 0
        self._outline = configured(QFrame(window), objectName="spotlight")
        self._outline.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.text, self._count = QLabel(wordWrap=True), Label(dim=True)
        self.skip = QPushButton("Skip", flat=True, autoDefault=True)
        self.next = configured(QPushButton(autoDefault=True), objectName="primary", minimumWidth=4 * em(self))
        buttons = row(self._count, self.skip, self.next, stretch=[self._count])
        column(self, self.text, buttons, margins=(12, 10, 12, 10), spacing=10)
        self.skip.clicked.connect(self.end)
        self.next.clicked.connect(lambda: self._go_to(self._index + 1))
        self.end()

    def start(self) -> None:
        self._go_to(0)

    def end(self) -> None:
        self.hide()
        self._outline.hide()

    def _go_to(self, index: int) -> None:
        self._index = index
        if index == len(self._stops):
            self.end()
            return
        stop, is_last = self._stops[index], index == len(self._stops) - 1
        self.text.setText(f"<b>{stop.title}</b><p style='margin-top:4px'>{stop.text}</p>")
        self._count.show_text(f"{index + 1} of {len(self._stops)}")
        self.next.setText("Done" if is_last else "Next")
        self.skip.setVisible(not is_last)
        for widget in (self._outline, self):
            widget.show()
            widget.raise_()
        self.follow()
        self.next.setFocus()

    def follow(self) -> None:
        """Keep beside the part, on the first side that has room. Call it on every tick."""
        if self.isHidden():
            return
        window, part, gap = self.window(), self._stops[self._index].part, 10
        area = QRect(part.mapTo(window, QPoint()), part.size())
        self._outline.setGeometry(area.adjusted(-3, -3, 3, 3))
        width = 20 * em(self)
        box = QRect(0, 0, width, self.heightForWidth(width))
        across = max(gap, min(area.center().x() - width // 2, window.width() - width - gap))
        places = (
            QPoint(across, area.bottom() + gap),
            QPoint(across, area.top() - box.height() - gap),
            QPoint(area.right() + gap, area.top() + 4 * gap),
            QPoint(area.left() - width - gap, area.top() + 4 * gap),
        )
        fitting = (place for place in places if window.rect().contains(box.translated(place)))
        self.setGeometry(box.translated(next(fitting, window.rect().center() - box.center())))
