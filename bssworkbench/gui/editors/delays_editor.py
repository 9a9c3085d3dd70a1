"""Editing a mixture of delayed sources."""

from PySide6.QtWidgets import QWidget

from bssworkbench.gui.editors.base import Editor
from bssworkbench.gui.editors.controls import Label
from bssworkbench.gui.editors.grid import NumberGrid
from bssworkbench.mixing.base import Rows
from bssworkbench.mixing.filters import DelayMixing


class DelaysEditor(Editor):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.gains = NumberGrid("Gains", "How strongly each source s reaches each microphone x.")
        self.delays = NumberGrid("Delays", "How many samples each source s takes to get there.", 1, lowest=0)
        self._caption = Label()
        for part in (Label("Gains"), self.gains, self._caption, self.delays):
            self._layout.addWidget(part)
        self.gains.entered.connect(self._enter_gains)
        self.delays.entered.connect(self._enter_delays)
        self.gains.rejected.connect(self._reject)
        self.delays.rejected.connect(self._reject)

    def show_value(self, mixing: DelayMixing, sample_rate: int) -> None:
        self._show(mixing, sample_rate)

    def _display(self) -> None:
        self.gains.show_numbers(self.value.gains)
        self.delays.show_numbers(self.value.delays)
        self._caption.show_text(f"Delays in samples (1 ms is {self._context[0] / 1000:g})")

    def _enter_gains(self, rows: Rows) -> None:
        self._propose(lambda: self.value.changed(gains=rows), quiet=self.gains.dragged is not None)

    def _enter_delays(self, rows: Rows) -> None:
        self._propose(lambda: self.value.changed(delays=rows), quiet=self.delays.dragged is not None)
