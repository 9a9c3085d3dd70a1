"""A page of rich text with typeset formulas, whose symbols explain themselves."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from html import escape

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, QSize, Qt, QUrl
from PySide6.QtGui import (
    QColor,
    QFontInfo,
    QHelpEvent,
    QImage,
    QPainter,
    QPainterPath,
    QPolygonF,
    QTextCursor,
    QTextDocument,
    QTransform,
)
from PySide6.QtWidgets import QTextBrowser

from bssworkbench.base.cancel import check_cancelled
from bssworkbench.figures.formulas import FORMULA, Symbol, outline, symbols
from bssworkbench.gui.editors.controls import show_tip

_FORMULA_SCALE = 1.3  # of the text's size: the serif letters of formulas are smaller


@dataclass(frozen=True)
class Formula:
    """In ems from the left end of the baseline, with y downwards."""

    shape: QPainterPath
    symbols: list[Symbol]


class Page(QTextBrowser):
    def __init__(self, name: str) -> None:
        super().__init__(openLinks=False)
        self.setAccessibleName(name)
        self.explain: Callable[[Symbol], str] = lambda symbol: ""
        self._html = ""
        self._pictures: dict[str, tuple[Formula, QTransform, int]] = {}  # from ems to pixels, and the height

    def show_html(self, text: str) -> None:
        if text != self._html:
            self._html, scrolled = text, self.verticalScrollBar().value()
            self.setHtml(text)
            self.verticalScrollBar().setValue(scrolled)

    def with_formulas(self, rule: str, formulas: dict[str, Formula], colour: str) -> str:
        """`rule` as HTML for this page, with a picture of each formula. Bad TeX is shown as it was typed."""

        def picture(found: re.Match[str]) -> str:
            if found[0] not in formulas:
                return escape(found[0])
            return self.picture(f"formula:{found.start()}", formulas[found[0]], colour)

        return FORMULA.sub(picture, rule.strip()).replace("\n", "<br>").replace("Eq. ", "Eq.&nbsp;")

    def picture(self, name: str, formula: Formula, colour: str) -> str:
        """The HTML of an image, padded so that its baseline meets the text's when Qt centres it."""
        box, scale = formula.shape.boundingRect(), self.devicePixelRatio()
        room = self.width() - self.verticalScrollBar().sizeHint().width() - 16
        em = min(_FORMULA_SCALE * QFontInfo(self.font()).pixelSize(), max(room, 50) / box.width())
        centre = self.fontMetrics().xHeight() / 4  # how far above the baseline Qt puts an image's middle
        half = math.ceil(max(-em * box.top() - centre, em * box.bottom() + centre)) + 2
        size = QSize(math.ceil(em * box.width()) + 2, 2 * half)
        image = QImage(size * scale, QImage.Format.Format_ARGB32_Premultiplied)
        image.setDevicePixelRatio(scale)
        image.fill(Qt.GlobalColor.transparent)
        to_pixels = QTransform(em, 0, 0, em, 1 - em * box.left(), round(half + centre))
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setTransform(to_pixels)
            painter.fillPath(formula.shape, QColor(colour))
        self.document().addResource(QTextDocument.ResourceType.ImageResource, QUrl(name), image)
        self._pictures[name] = (formula, to_pixels, size.height())
        self._html = ""  # the same HTML may now stand for other pictures
        return f'<img src="{name}" style="vertical-align:middle">'

    def symbol_boxes(self, position: int) -> list[tuple[Symbol, QRectF]]:
        """If the character at `position` is a formula, where each of its symbols is in the viewport."""
        cursor = QTextCursor(self.document())
        cursor.setPosition(position)
        left, block = self.cursorRect(cursor).topLeft(), cursor.block()
        line = block.layout().lineForTextPosition(position - block.position())
        cursor.movePosition(QTextCursor.MoveOperation.NextCharacter)  # a format is that of what comes before
        if not (found := self._pictures.get(cursor.charFormat().toImageFormat().name())):
            return []
        formula, to_pixels, height = found
        top = left.y() + line.ascent() - self.fontMetrics().xHeight() / 4 - height / 2
        return [
            (each, to_pixels.mapRect(QRectF(*each.box)).translated(left.x(), top)) for each in formula.symbols
        ]

    def _symbol_at(self, point: QPoint) -> Symbol | None:
        position = self.cursorForPosition(point).position()
        boxes = self.symbol_boxes(position) + self.symbol_boxes(max(position - 1, 0))
        near = [each for each in boxes if each[1].adjusted(-2, -2, 2, 2).contains(point)]
        return min(near, key=lambda each: (each[1].center() - point).manhattanLength())[0] if near else None

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (symbol := self._symbol_at(event.pos())):
            show_tip(self.viewport(), event.pos(), self.explain(symbol))
            return True
        return super().viewportEvent(event)

    def event(self, event: QEvent) -> bool:
        return False if event.type() == QEvent.Type.ShortcutOverride else super().event(event)


def typeset(text: str) -> tuple[str, dict[str, Formula]]:
    """`text`, and each of its formulas that is good TeX. It is slow, so keep it off the window's thread."""
    return text, {tex: formula for tex in FORMULA.findall(text) if (formula := _formula(tex))}


@lru_cache(maxsize=2048)
def _formula(tex: str) -> Formula | None:
    check_cancelled()
    shape = QPainterPath()
    shape.setFillRule(Qt.FillRule.WindingFill)
    with suppress(ValueError, RecursionError):
        for polygon in outline(tex):
            shape.addPolygon(QPolygonF([QPointF(x, -y) for x, y in polygon.tolist()]))
    return None if shape.isEmpty() else Formula(shape, symbols(tex))
