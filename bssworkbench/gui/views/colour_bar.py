"""The scale beside a surface or a spectrogram."""

from functools import cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter
from PySide6.QtWidgets import QWidget

from bssworkbench.figures.model import Range
from bssworkbench.gui.editors.controls import CENTRED, em
from bssworkbench.gui.theme import theme_of


@cache
def colour_table(name: str) -> list[int]:
    table = pg.colormap.get(name).getLookupTable(nPts=256, alpha=False)
    return [QColor(*rgb).rgba() for rgb in table.tolist()]


def indexed_image(pixels: np.ndarray, colours: list[int]) -> QImage:
    pixels = np.ascontiguousarray(pixels, np.uint8)
    height, width = pixels.shape
    image = QImage(pixels.data, width, height, width, QImage.Format.Format_Indexed8)
    image.setColorTable(colours)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def round_ticks(low: float, high: float, most: float) -> np.ndarray:
    """Multiples of 1, 2 or 5 times a power of ten, with no more than `most` steps from `low` to `high`."""
    least = max(high - low, 1e-12) / max(most, 1)
    steps = 10 ** np.floor(np.log10(least)) * np.array([1, 2, 5, 10])
    step = steps[steps >= least][0]
    return step * np.arange(np.ceil(low / step), np.floor(high / step + 1e-9) + 1) + 0.0


def colour_bar_width(widget: QWidget) -> int:
    return round(3.4 * em(widget))


def draw_colour_bar(
    painter: QPainter, widget: QWidget, area: QRectF, colours: str, levels: Range, label: str
) -> None:
    """From left to right: the colours, their values, and the label on its side."""
    unit, (low, high) = em(widget), levels
    bar = QRectF(area.left(), area.top(), 0.55 * unit, area.height())
    painter.save()
    painter.drawImage(bar, indexed_image(np.arange(255, -1, -1)[:, None], colour_table(colours)))
    painter.setPen(QColor(theme_of(widget).dim))
    for tick in round_ticks(low, high, area.height() / (2.2 * unit)):
        y = bar.bottom() - bar.height() * (tick - low) / max(high - low, 1e-12)
        box = QRectF(bar.right() + 3, y - unit / 2, 3 * unit, unit)
        painter.drawText(box, Qt.AlignmentFlag.AlignVCenter, f"{tick:.3g}".replace("-", "−"))
    painter.translate(area.right() - unit, area.bottom())
    painter.rotate(-90)
    text = painter.fontMetrics().elidedText(label, Qt.TextElideMode.ElideRight, round(area.height()))
    painter.drawText(QRectF(0, 0, area.height(), unit), CENTRED, text)
    painter.restore()
