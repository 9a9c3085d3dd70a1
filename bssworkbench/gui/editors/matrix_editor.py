"""Editing a mixture of gains alone, or of gains and delays."""

from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QGuiApplication, QKeyEvent, QKeySequence

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row, stack
from bssworkbench.gui.editors.controls import Button, CheckBox, Label
from bssworkbench.gui.editors.grid import NumberGrid
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.gui.prompts import MATRIX_FILES, choose_files
from bssworkbench.mixing.base import Rows, as_rows
from bssworkbench.mixing.matrix import MatrixMixing, random_matrix
from bssworkbench.mixing.matrix_text import format_matrix, parse_matrix, read_matrix

_CONDITION_TIP = (
    "The ratio of the matrix's largest singular value to its smallest. At 1 the mixtures are as different "
    "as they can be; in the hundreds they are nearly alike, and separation is slow and amplifies noise."
)


class MatrixEditor(Editor):
    """Its context is the number of sources and the seed, which a random matrix depends on."""

    _imported = Signal(object)  # the finished Future of a file's matrix

    def __init__(self) -> None:
        super().__init__()
        self.grid = NumberGrid("Mixing matrix", "How strongly each source s reaches each microphone x.")
        self.condition = Label(dim=True, keep_end=True)
        self.drifts = CheckBox(
            "Drift", "Let the entries change steadily with time, as when a talker walks away."
        )
        self.randomise = Button("Randomise", "Draw new entries between 0 and 1.")
        self.identity = Button("Identity", "No mixing: each microphone hears one source.")
        self.arrows = Button("Arrows", "Show the columns as arrows, and drag them.")
        self.copy = Button("Copy", "Copy the matrix, for a spreadsheet or MATLAB (Ctrl+C).")
        self.paste = Button("Paste", "Paste a matrix from a spreadsheet, MATLAB or numpy (Ctrl+V).")
        self.load = Button("Import…", "Read a matrix from a CSV or text file.")
        self._drift_caption = Label("Change per second")
        self.drift_grid = NumberGrid("Drift", "How much each entry changes in a second.", step=0.002)
        self.floor = SettingsForm()
        stack(
            self._layout,
            self.grid,
            row(self.condition, self.drifts, stretch=[self.condition]),
            row(self.randomise, self.identity, self.arrows),
            row(self.copy, self.paste, self.load),
            self._drift_caption,
            self.drift_grid,
            self.floor,
        )

        self._bind(self.grid, "values")
        self._bind(self.drift_grid, "drift")
        self.drifts.clicked.connect(self._switch_drift)
        self.randomise.clicked.connect(self._randomise)
        self.identity.clicked.connect(lambda: self._change(values="identity"))
        self.copy.clicked.connect(self._copy)
        self.paste.clicked.connect(self._paste)
        self.load.clicked.connect(self._start_import)
        self._imported.connect(self._finish_import)
        self._host(self.floor)

    def _matrix(self) -> np.ndarray:
        return self.value.matrix(*self._context)

    def _display(self) -> None:
        matrix, drift = self._matrix(), self.value.drift
        self.grid.show_numbers(matrix)
        condition = np.linalg.cond(matrix)
        figure = f"{condition:.1f}" if condition < 100 else f"{condition:,.0f} (hard)"
        self.condition.show_text(f"Condition number {figure}", _CONDITION_TIP)
        self.drifts.setChecked(drift is not None)
        for part in (self._drift_caption, self.drift_grid, self.floor):
            part.setVisible(drift is not None)
        self.floor.show_value(self.value)
        if drift is not None:
            self.drift_grid.show_numbers(drift)

    def _switch_drift(self, on: bool) -> None:
        """To begin with, the first source fades to half in five seconds."""
        drift = np.zeros_like(matrix := self._matrix())
        drift[:, 0] = (-0.1 * matrix[:, 0]).round(3)
        self._change(drift=as_rows(drift) if on else None)

    def _randomise(self) -> None:
        size = len(self._matrix())
        self._change(values=as_rows(random_matrix(size, None, limit=8 * size).round(2)))

    def _copy(self) -> None:
        QGuiApplication.clipboard().setText(format_matrix(as_rows(self._matrix())))

    def _paste(self) -> None:
        try:
            rows = parse_matrix(QGuiApplication.clipboard().text())
        except InputError as error:
            self._reject(f"cannot paste a matrix: {error}")
        else:
            self._propose(lambda: self._with_matrix(rows))

    def _with_matrix(self, rows: Rows) -> MatrixMixing:
        if len(rows) != (size := len(self._matrix())):
            raise InputError(
                f"that matrix is for {len(rows)} sources, but there are {size}; add or remove sources first"
            )
        return self.value.changed(values=rows)

    def _start_import(self) -> None:
        for path in choose_files(self, "Import a mixing matrix", MATRIX_FILES, several=False):
            reader = ThreadPoolExecutor(1)
            reader.submit(read_matrix, path).add_done_callback(self._imported.emit)
            reader.shutdown(wait=False)

    def _finish_import(self, reading: Future[Rows]) -> None:
        if self.isVisible():  # the user may have moved on to another kind of mixing
            self._propose(lambda: self._with_matrix(reading.result()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self._copy()
        elif event.matches(QKeySequence.StandardKey.Paste):
            self._paste()
        else:
            super().keyPressEvent(event)


class DelaysEditor(Editor):
    """Its context is the sample rate."""

    def __init__(self) -> None:
        super().__init__()
        self.gains = NumberGrid("Gains", "How strongly each source s reaches each microphone x.")
        self.delays = NumberGrid("Delays", "How many samples each source s takes to get there.", 1, lowest=0)
        self._caption = Label()
        stack(self._layout, Label("Gains"), self.gains, self._caption, self.delays)
        self._bind(self.gains, "gains")
        self._bind(self.delays, "delays")

    def _display(self) -> None:
        self.gains.show_numbers(self.value.gains)
        self.delays.show_numbers(self.value.delays)
        self._caption.show_text(f"Delays in samples (1 ms is {self._context[0] / 1000:g})")
