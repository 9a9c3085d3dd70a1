"""Editing a matrix of sparse FIR filters, one filter at a time."""

from PySide6.QtWidgets import QWidget

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row
from bssworkbench.gui.editors.controls import Button, Label
from bssworkbench.gui.editors.fields import NumberField
from bssworkbench.gui.editors.tap_plot import FilterGrid, TapPlot, Taps, extent
from bssworkbench.mixing.filters import FirMixing


class FirEditor(Editor):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._lag: int | None = 0  # the current tap
        self.filters = FilterGrid()
        self.plot = TapPlot()
        self.lag = NumberField("Lag", "The chosen tap's delay, in samples.", step=1)
        self.gain = NumberField("Gain", "The chosen tap's gain.", step=0.05)
        self.add = Button("+", "Add a tap after the last.", "Add a tap", small=True)
        self.remove = Button("×", "Remove the chosen tap.", "Remove the tap", small=True)
        self.set_1 = Button("Set I", "Der's first test set, for two sources: three echoes far apart.")
        self.set_2 = Button("Set II", "Der's second test set, for two sources: eight adjacent taps.")
        self._layout.addWidget(self.filters)
        self._layout.addWidget(self.plot)
        tap = (Label("Lag"), self.lag, Label("Gain"), self.gain, self.add, self.remove)
        self._layout.addLayout(row(*tap, stretch=[self.lag, self.gain]))
        self._layout.addLayout(row(self.set_1, self.set_2))

        self.filters.chosen.connect(self._display)
        self.plot.picked.connect(self._pick)
        self.plot.moved.connect(self._move)
        self.plot.added.connect(self._add)
        self.plot.removed.connect(self._remove)
        self.lag.entered.connect(self._enter_lag)
        self.gain.entered.connect(self._enter_gain)
        self.lag.rejected.connect(self._reject)
        self.gain.rejected.connect(self._reject)
        self.add.clicked.connect(self._append)
        self.remove.clicked.connect(self._remove)
        for button in (self.set_1, self.set_2):
            button.setCheckable(True)
            button.clicked.connect(self._use_set)

    def show_value(self, mixing: FirMixing) -> None:
        self._show(mixing)

    def _ends(self) -> tuple[int, int]:
        microphone, source = self.filters.current
        return microphone + 1, source + 1

    def _taps(self) -> Taps:
        return self.value.paths().get(self._ends(), {})

    def _other_taps(self) -> Taps:
        return {lag: gain for lag, gain in self._taps().items() if lag != self._lag}

    def _display(self) -> None:
        paths = self.value.paths()
        self.filters.show_paths(paths, self.value.n_sources)
        taps = self._taps()
        self._lag = min(taps, key=lambda lag: abs(lag - (self._lag or 0)), default=None)
        self.plot.show_taps(taps, self._lag, self.filters.current[1], extent(paths))
        self.lag.show_number(self._lag)
        self.gain.show_number(None if self._lag is None else taps[self._lag])
        for control in (self.lag, self.gain, self.remove):
            control.setEnabled(bool(taps))
        for button, name in ((self.set_1, "set-1"), (self.set_2, "set-2")):
            button.setChecked(self.value.filters == name)
            button.setEnabled(self.value.n_sources == 2)

    def _with_taps(self, taps: Taps) -> FirMixing:
        if taps == self._taps():
            return self.value
        return FirMixing.from_paths(self.value.paths() | {self._ends(): taps})

    def _put(self, others: Taps, lag: int, gain: float) -> None:
        def make() -> FirMixing:
            if lag in others:
                raise InputError(f"this filter has a tap at lag {lag} already")
            mixing = self._with_taps(others | {lag: gain})
            self._lag = lag
            return mixing

        self._propose(make, quiet=self.plot.dragged is not None)

    def _pick(self, lag: int) -> None:
        self._lag = lag
        self._display()

    def _move(self, lag: int, gain: float) -> None:
        self._put(self._other_taps(), lag, gain)

    def _add(self, lag: int, gain: float) -> None:
        self._put(self._taps(), lag, gain)

    def _append(self) -> None:
        self._add(max(self._taps(), default=-5) + 5, 0.2)

    def _remove(self) -> None:
        self._propose(lambda: self._with_taps(self._other_taps()))

    def _enter_lag(self, lag: int) -> None:
        if self._lag is not None:
            self._move(lag, self._taps()[self._lag])

    def _enter_gain(self, gain: float) -> None:
        if self._lag is not None:
            self._move(self._lag, gain)

    def _use_set(self) -> None:
        self._change(filters="set-1" if self.sender() is self.set_1 else "set-2")
