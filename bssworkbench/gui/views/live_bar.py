"""The bar of a live demonstration: level meters, the check of the input, and its few buttons."""

from collections.abc import Sequence
from html import escape

import numpy as np
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QFrame, QLabel, QSizePolicy

from bssworkbench.experiment.run.live_input import InputCheck
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import CENTRED, Button, Canvas, CheckBox, em, scale_font
from bssworkbench.gui.theme import theme_of

_RANGE_DB = 60
_FALL = 0.03  # of the range, each time that levels are shown
_HOT, _FULL = 0.9, 0.995  # of the range: −6 dB, and full scale
LISTEN = "Say something, then hear each voice"


class Meters(Canvas):
    """A bar for each channel's peak level, in columns of up to four."""

    def __init__(self) -> None:
        super().__init__(
            "Levels", "Each microphone's peak level, from −60 dB to full scale. Red is clipping."
        )
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.shares = np.zeros(0)  # of the range

    def minimumSizeHint(self) -> QSize:
        return QSize(9 * em(self), round(0.62 * em(self) * min(max(len(self.shares), 3), 4)))

    def show_peaks(self, peaks: Sequence[float] | np.ndarray) -> None:
        """Where full scale is 1. A bar rises at once, and falls slowly."""
        shares = (1 + 20 * np.log10(np.add(peaks, 1e-9)) / _RANGE_DB).clip(0, 1)
        if len(shares) != len(self.shares):
            self.shares = np.zeros(len(shares))
            self.updateGeometry()
        elif not (shares.any() or self.shares.any()):
            return
        self.shares = np.maximum(shares, self.shares - _FALL)
        self.update()

    def _paint(self, painter: QPainter) -> None:
        theme, n_columns = theme_of(self), (len(self.shares) + 3) // 4
        scale_font(painter, self, 0.75)
        for k, share in enumerate(self.shares):
            n_rows = -(-len(self.shares) // n_columns)
            width, height, margin = self.width() / n_columns, self.height() / n_rows, 0.8 * em(self)
            left, middle = k // n_rows * width, (k % n_rows + 0.5) * height
            painter.setPen(QColor(theme.dim))
            painter.drawText(QRectF(left, middle - em(self), margin, 2 * em(self)), CENTRED, str(k + 1))
            bar = QRectF(left + margin, middle - 0.2 * em(self), width - margin, 0.4 * em(self))
            painter.fillRect(bar, QColor(theme.line))
            bar.setWidth(share * bar.width())
            shade = theme.trouble if share > _FULL else theme.caution if share > _HOT else theme.good
            painter.fillRect(bar, QColor(shade))


class CheckLabel(QLabel):
    """What the check of the input found, in its colour, and the advice."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.setAccessibleName("Check of the input")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.check: InputCheck | None = None

    def show_check(self, check: InputCheck | None, otherwise: str = "") -> None:
        self.check, theme, text = check, theme_of(self), escape(otherwise)
        if check:
            shade = {"good": theme.good, "doubtful": theme.caution, "unusable": theme.trouble}[check.outcome]
            text = f'<b style="color:{shade}">{escape(check.finding)}</b> {escape(check.advice)}'
        if text != self.text():
            self.setText(text)


class LiveBar(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.meters, self.message, self.warning = Meters(), CheckLabel(), CheckLabel()
        self.listen = Button(
            LISTEN,
            "Listen for eight seconds, then play back the mixture and each output in turn. Nothing is "
            "played while it listens, so loudspeakers do not feed back.",
        )
        self.record = Button("Record", "Write the microphones to disk, to be opened as a recording.")
        self.headphones = CheckBox(
            "Headphones", "Play a clicked signal as it arrives. Through loudspeakers, that would howl."
        )
        self.choose = Button("Microphones…", "Separate real microphones instead of the simulated room.")
        parts = self.meters, self.message, self.listen, self.record, self.headphones, self.choose
        column(self, row(*parts, stretch=[self.message], spacing=10), self.warning, margins=(6, 4, 8, 4))
        self.message.setWordWrap(False)
        self.hide()

    def show_state(self, check: InputCheck | None, cue: str, situation: str) -> None:
        """A fault of the input has a line of its own. Beside the meters, a cue comes before all else."""
        fault = check if check and check.advice else None
        self.warning.show_check(fault)
        self.warning.setVisible(fault is not None)
        self.message.show_check(None if cue or fault else check, cue or situation)

    def show_buttons(self, live: bool, listen: str, record: str) -> None:
        """The texts say what a press would do now."""
        for button, text in ((self.listen, listen), (self.record, record)):
            if text != button.text():
                button.setText(text)
                button.setAccessibleName(text)
        self.record.setVisible(live)
        self.headphones.setVisible(live)
        self.choose.setVisible(not live)
