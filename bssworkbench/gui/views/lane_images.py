"""A stretch of one lane as a picture."""

from functools import lru_cache

import numpy as np
import pyqtgraph as pg
from PySide6.QtGui import QColor, QImage

from bssworkbench.gui.model.lanes import Lane

_RANGE_DB = 75


def _indexed(pixels: np.ndarray, colours: list[int]) -> QImage:
    pixels = np.ascontiguousarray(pixels, np.uint8)
    image = QImage(
        pixels.data, pixels.shape[1], pixels.shape[0], pixels.shape[1], QImage.Format.Format_Indexed8
    )
    image.setColorTable(colours)
    return image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)


def waveform(lane: Lane, start: int, stop: int, width: int, height: int) -> QImage:
    low, high = lane.envelope(start, stop, width)
    # Each column reaches the last, so that a steep line has no gaps.
    low[1:], high[1:] = np.minimum(low[1:], high[:-1]), np.maximum(high[1:], low[:-1])
    top, bottom = (
        np.rint((0.5 - 0.47 * edge.clip(-2, 2)) * (height - 1)).astype(np.int16) for edge in (high, low)
    )
    rows = np.arange(height, dtype=np.int16)[:, None]
    return _indexed((rows >= top) & (rows <= bottom), [0, QColor(lane.colour).rgba()])


@lru_cache(maxsize=1)
def _heat() -> list[int]:
    return [
        QColor(*map(int, rgb)).rgba()
        for rgb in pg.colormap.get("magma").getLookupTable(nPts=256, alpha=False)
    ]


def spectrogram(lane: Lane, start: int, stop: int, width: int, height: int) -> QImage:
    level = lane.spectrogram(start, stop, min(width, 500), 512 if height > 80 else 256)[::-1]
    return _indexed((255 * (1 + (level + 6) / _RANGE_DB)).clip(0, 255), _heat())
