"""The comparison window: choosing algorithms, a swept setting and seeds, and the results as they arrive."""

from collections.abc import Callable
from functools import partial
from html import escape

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QMouseEvent
from PySide6.QtWidgets import (
    QFormLayout,
    QGridLayout,
    QListWidget,
    QListWidgetItem,
    QProgressBar,
    QPushButton,
    QTableWidgetItem,
    QWidget,
)

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Declaration
from bssworkbench.evaluation.comparison import FAILURE_DB, Comparison, RunMetrics, compare
from bssworkbench.experiment.run_config import run_configs
from bssworkbench.experiment.schema import Display, Experiment, Notes, Sweep, Variant
from bssworkbench.figures.convergence import median_curves, quality_against_time
from bssworkbench.gui.actions.exports import Exports
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import DropDown, Label, configured, describe, em
from bssworkbench.gui.editors.fields import NumberField
from bssworkbench.gui.model.worker import Worker
from bssworkbench.gui.views.banner import Banner
from bssworkbench.gui.views.card import Card

_NUMBERS = {
    "low": ("From", "The first value.", None),
    "high": ("To", "The last value.", None),
    "steps": ("Values", "How many values, evenly spaced on the setting's own scale.", 1),
    "seeds": (
        "Seeds",
        "Each seed starts the sources at other points, and draws any random matrix and noise anew.",
        1,
    ),
}
_HINT = f"Double-click a cell to open that run. A failure diverged, or gained under {FAILURE_DB:g} dB."
_EARLIER = "These results are from before your changes. Press Compare to run on the present experiment."


class _TickList(QListWidget):
    """A click anywhere on a row ticks it, not only one on its box."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if item := self.itemAt(event.position().toPoint()):
            _set_ticked(item, not _is_ticked(item))


def _is_ticked(item: QListWidgetItem) -> bool:
    return item.checkState() == Qt.CheckState.Checked


def _set_ticked(item: QListWidgetItem, on: bool) -> None:
    item.setCheckState(Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)


class ComparisonForm(QWidget):
    rejected = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._base: Experiment | None = None
        self._touched = False  # until it is, a saved comparison is repeated exactly as it was written
        self._sweepable: dict[str, Declaration] = {}
        self._numbers: dict[str, float] = {"low": 0, "high": 1, "steps": 5, "seeds": 5}
        self.algorithms = _TickList()
        describe(
            self.algorithms, "Algorithms", "Tick the algorithms to compare. Each meets the same mixtures."
        )
        self.swept = DropDown(
            "Sweep", "A setting to try several values of. An algorithm that lacks it runs once."
        )
        self.fields = {key: NumberField(label, tip, step, "") for key, (label, tip, step) in _NUMBERS.items()}
        self._rows = QFormLayout()
        self._rows.addRow("Sweep", self.swept)
        for key, field in self.fields.items():
            self._rows.addRow(_NUMBERS[key][0], field)
            field.entered.connect(lambda number, key=key: self._enter(key, number))
            field.rejected.connect(self.rejected)
        column(self, Label("Algorithms"), self.algorithms, self._rows, stretch=[self.algorithms])
        self.algorithms.itemChanged.connect(self._tick)
        self.swept.activated.connect(self._choose_sweep)

    def show_experiment(self, experiment: Experiment) -> None:
        self._base = experiment
        own = experiment.algorithm.name
        ticked = {variant.set.get("algorithm.name", own) for variant in experiment.runs} or {own}
        self.algorithms.clear()
        for name, (_, summary) in list(ALGORITHMS.items()):  # which plug-ins add to
            item = QListWidgetItem(name)
            _set_ticked(item, name in ticked)
            item.setToolTip(f"<qt>{escape(summary)}</qt>")
            self.algorithms.addItem(item)
        sweep = experiment.sweep
        if experiment.display.comparison or experiment.recording:  # a recording is the same for every seed
            self._numbers["seeds"] = sweep.seeds
        if sweep.values and all(isinstance(value, int | float) for value in sweep.values):
            self._numbers.update(low=sweep.values[0], high=sweep.values[-1], steps=len(sweep.values))
        self._offer_sweeps(experiment.full_key(sweep.key) if sweep.key else "")
        self._touched = not experiment.display.comparison

    def ticked(self) -> list[str]:
        items = map(self.algorithms.item, range(self.algorithms.count()))
        return [item.text() for item in items if _is_ticked(item)]

    def experiment(self) -> Experiment:
        """The algorithm of the main window keeps its settings; the others take their defaults."""
        base = self._base
        assert base
        if not self._touched:
            return base
        if not self.ticked():
            raise InputError("tick at least one algorithm")
        key = self.swept.currentData()
        sweep = Sweep.parse({"key": key, "values": self._values(key), "seeds": int(self._numbers["seeds"])})
        runs = [Variant(label=name, set={"algorithm.name": name}) for name in self.ticked()]
        return base.changed(
            title=f"Comparison of {', '.join(self.ticked())}", runs=runs, sweep=sweep, shuffle=True, edits=(),
            claims=(), notes=Notes(), display=Display(comparison=True), extra_passes=0, frozen=False,
        )  # fmt: skip

    def _values(self, key: str) -> list[float | str | bool]:
        if not key:
            return []
        declared = self._sweepable[key]
        if declared.choices or declared.kind is bool:
            return list(declared.choices or (False, True))
        low, high, steps = self._numbers["low"], self._numbers["high"], int(self._numbers["steps"])
        if not 1 <= steps <= 100:
            raise InputError(f"a sweep takes from 1 to 100 values, not {steps}")
        values = (np.geomspace if declared.log and min(low, high) > 0 else np.linspace)(low, high, steps)
        return list(
            dict.fromkeys(round(v) if declared.kind is int else float(f"{v:.4g}") for v in values.tolist())
        )

    def _tick(self) -> None:
        self._touched = True
        self._offer_sweeps(self.swept.currentData())

    def _offer_sweeps(self, chosen: str) -> None:
        base = self._base
        assert base
        found = {
            f"algorithm.{each.name}": each
            for name in self.ticked()
            for each in method(name).parameters.declarations()
        }
        if base.mixing:
            found |= {f"mixing.{each.name}": each for each in base.mixing.declarations()}
            names = ["duration", "level", *["noise_db"] * bool(base.noise)]
            found |= {each.name: each for each in base.declarations() if each.name in names}
        self._sweepable = found
        self.swept.clear()
        self.swept.addItem("Nothing", "")
        for key, declared in found.items():
            self.swept.addItem(declared.label, key)
        self.swept.show_key(chosen if chosen in found else "")
        self._show_numbers()

    def _choose_sweep(self) -> None:
        self._touched = True
        if declared := self._swept_number():
            self._numbers["low"], self._numbers["high"] = _suggested_range(declared)
        self._show_numbers()

    def _enter(self, key: str, number: float) -> None:
        self._numbers[key], self._touched = number, True
        self._show_numbers()

    def _swept_number(self) -> Declaration | None:
        declared = self._sweepable.get(self.swept.currentData())
        return declared if declared and declared.kind in (int, float) else None

    def _show_numbers(self) -> None:
        for key, field in self.fields.items():
            field.show_number(self._numbers[key])
            self._rows.setRowVisible(field, key == "seeds" or bool(self._swept_number()))


def _suggested_range(declared: Declaration) -> tuple[float, float]:
    """Around the default or, where that is automatic, the middle of the allowed range."""
    assert declared.low is not None and declared.high is not None
    middle = (declared.low * declared.high) ** 0.5 if declared.low > 0 else declared.low / 6 or 2
    centre, factor = declared.default or middle, (4 if declared.kind is int else 10) if declared.log else 2
    low, high = sorted((centre / factor, centre * factor))
    return max(declared.low, low), min(declared.high, high)


class ComparisonWindow(QWidget):
    run_chosen = Signal(object)

    def __init__(self, parent: QWidget, exports: Exports) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Compare – BSS Workbench")
        self.comparison: Comparison | None = None
        self._worker = Worker(self)
        self._arrived: list[RunMetrics] = []  # the worker appends; this thread only reads
        self._order: dict[str, int] = {}
        self._share = 0.0
        self._next: Experiment | None = None  # waits for the one under way to stop
        self._familiar: list[Experiment] = []  # what the form is for, and the runs opened from the results
        self.form, self.banner, self.subject = ComparisonForm(), Banner(), Label(dim=True)
        self.start = configured(QPushButton("Compare", autoDefault=True), objectName="primary")
        self.save = QPushButton("Save…", autoDefault=True)
        self.copy = QPushButton("Copy as Python", autoDefault=True)
        self.bar = configured(QProgressBar(textVisible=False), maximumHeight=8, accessibleName="Progress")
        self.curves, self.scatter = Card("Median SIR, with quartiles"), Card("Quality against time")
        self.results = Card("Results")
        self._timer = QTimer(self, interval=200)
        self._lay_out()
        self._timer.timeout.connect(self._show_progress)
        self.start.clicked.connect(self._start_or_cancel)
        self.save.clicked.connect(lambda: self._offer(partial(exports.save_comparison, banner=self.banner)))
        self.copy.clicked.connect(lambda: self._offer(exports.copy_python))
        self.form.rejected.connect(self.banner.say)
        self.results.table.itemActivated.connect(self._open_cell)
        for card in (self.curves, self.scatter, self.results):
            card.export_requested.connect(lambda figure: exports.export_figure(figure, self.banner))

    def _lay_out(self) -> None:
        left = column(None, self.form, self.start, self.bar, row(self.save, self.copy), stretch=[self.form])
        self.form.setFixedWidth(14 * em(self))
        grid = QGridLayout(self)
        grid.addWidget(self.banner, 0, 0, 1, 3)
        grid.addLayout(left, 1, 0, 4, 1)
        grid.addWidget(self.subject, 1, 1, 1, 2)
        grid.addWidget(self.curves, 2, 1)
        grid.addWidget(self.scatter, 2, 2)
        grid.addWidget(self.results, 3, 1, 1, 2)
        grid.addWidget(Label(_HINT, dim=True), 4, 1, 1, 2)
        for index, stretch in ((2, 3), (3, 2)):
            grid.setRowStretch(index, stretch)
            grid.setColumnStretch(index - 1, 1)
        self.resize(self.screen().availableSize() * 0.88)

    @property
    def running(self) -> bool:
        return self._worker.busy

    def show_experiment(self, experiment: Experiment) -> None:
        """A saved comparison starts at once. Otherwise results stay until the next are asked for."""
        if experiment.display.comparison and self.running:
            self._next = experiment
            self._worker.cancel()
        elif experiment.display.comparison or not (self.running or experiment in self._familiar):
            self._familiar = [experiment]
            self.form.show_experiment(experiment)
            if experiment.display.comparison:
                self._start_or_cancel()
            elif self.comparison:
                self.banner.say(_EARLIER, trouble=False)
            else:
                self.subject.show_text(_subject(experiment))
                self._clear("Tick some algorithms, then press Compare.")
        self.show()
        self.raise_()
        self.activateWindow()

    def _clear(self, message: str) -> None:
        self.banner.hide()
        for card in (self.curves, self.scatter, self.results):
            card.show_message(message if card is self.curves else "")

    def _offer(self, to: Callable[[Experiment], object]) -> None:
        try:
            to(self.form.experiment())
        except InputError as error:
            self.banner.report(error)

    def _start_or_cancel(self) -> None:
        if self.running:
            self._worker.cancel()
        else:
            self._offer(self._begin)

    def _begin(self, experiment: Experiment) -> None:
        self._arrived, self._share, self.comparison = [], 0.0, None
        self._clear("Running…")
        self.subject.show_text(_subject(experiment))

        def work() -> Comparison:
            self._order = {config.label: index for index, config in enumerate(run_configs(experiment))}
            return compare(experiment, partial(setattr, self, "_share"), self._arrived.append)

        self._worker.submit(work, self._end, self._end)
        self.start.setText("Cancel")
        self._timer.start()

    def _show_progress(self) -> None:
        self.bar.setValue(round(100 * self._share))
        arrived = sorted(self._arrived, key=lambda outcome: self._order[outcome.config.label])
        if len(arrived) > (len(self.comparison.outcomes) if self.comparison else 0):
            self.comparison = Comparison(tuple(arrived), n_planned=len(self._order))
            self.curves.show_content(median_curves(self.comparison))
            self.scatter.show_content(quality_against_time(self.comparison))
            self.results.show_content(self.comparison.table())

    def _end(self, ending: Comparison | BaseException) -> None:
        self._timer.stop()
        self._show_progress()
        self.bar.reset()
        self.start.setText("Compare")
        if self.comparison is None:
            self._clear("")
        if isinstance(ending, Comparison):
            problems = [f"{each.config.label}: {each.problem}" for each in ending.outcomes if each.problem]
            if problems:
                self.banner.say(
                    f"{len(problems)} of {len(ending.outcomes)} runs gave no result. {problems[0]}"
                )
        elif not isinstance(ending, Cancelled):
            self.banner.report(ending)
        elif self.comparison:
            done = f"{len(self.comparison.outcomes)} of {len(self._order)} runs"
            self.banner.say(f"Cancelled after {done}. These figures are of those alone.")
        following, self._next = self._next, None
        if following:
            self.show_experiment(following)

    def _open_cell(self, item: QTableWidgetItem) -> None:
        label = self.results.table.item(item.row(), 0)
        assert self.comparison and label
        config = self.comparison.outcome_at(label.text(), item.column()).config
        self._familiar.append(config.experiment.changed(title=config.label, display=Display()))
        self.run_chosen.emit(self._familiar[-1])

    def closeEvent(self, event: QCloseEvent) -> None:
        self._next = None
        self._worker.cancel()

    def stop(self) -> None:
        self.hide()
        self._timer.stop()
        self._worker.stop()


def _subject(experiment: Experiment) -> str:
    if experiment.mixing is None:
        return f"On {experiment.title}"
    names = ", ".join(source.label for source in experiment.sources)
    return f"On {names}; {experiment.mixing.kind} mixing; {experiment.duration:.3g} s"
