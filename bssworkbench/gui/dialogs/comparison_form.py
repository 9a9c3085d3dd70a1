"""Choosing what to compare: algorithms, one swept setting, and seeds."""

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QFormLayout, QListWidget, QListWidgetItem, QWidget

from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Declaration
from bssworkbench.experiment.schema import Display, Experiment, Notes, Sweep, Variant
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import Choice, Label, describe
from bssworkbench.gui.editors.fields import NumberField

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


class _TickList(QListWidget):
    """A click anywhere on a row ticks it, not only one on its box."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if item := self.itemAt(event.position().toPoint()):
            ticked = item.checkState() == Qt.CheckState.Checked
            item.setCheckState(Qt.CheckState.Unchecked if ticked else Qt.CheckState.Checked)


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
        for name, (_, summary) in ALGORITHMS.items():
            item = QListWidgetItem(name, self.algorithms)
            item.setCheckState(Qt.CheckState.Unchecked)
            item.setToolTip(summary)
        self.swept = Choice(
            "Sweep", "A setting to try several values of. An algorithm that lacks it runs once."
        )
        self.fields = {key: NumberField(label, tip, step, "") for key, (label, tip, step) in _NUMBERS.items()}
        self._rows = QFormLayout()
        self._rows.addRow("Sweep", self.swept)
        for key, field in self.fields.items():
            self._rows.addRow(_NUMBERS[key][0], field)
            field.entered.connect(lambda number, key=key: self._enter(key, number))
            field.rejected.connect(self.rejected)
        layout = column(self)
        layout.addWidget(Label("Algorithms"))
        layout.addWidget(self.algorithms, 1)
        layout.addLayout(self._rows)
        self.algorithms.itemChanged.connect(self._tick)
        self.swept.activated.connect(self._choose_sweep)

    def show_experiment(self, experiment: Experiment) -> None:
        self._base = experiment
        own = experiment.algorithm.name
        ticked = {variant.set.get("algorithm.name", own) for variant in experiment.runs} or {own}
        for index, name in enumerate(ALGORITHMS):
            self.algorithms.item(index).setCheckState(
                Qt.CheckState.Checked if name in ticked else Qt.CheckState.Unchecked
            )
        sweep = experiment.sweep
        if experiment.display.comparison or experiment.recording:  # a recording is the same for every seed
            self._numbers["seeds"] = sweep.seeds
        if sweep.values and all(isinstance(value, int | float) for value in sweep.values):
            self._numbers.update(low=sweep.values[0], high=sweep.values[-1], steps=len(sweep.values))
        self._offer_sweeps(experiment.full_key(sweep.key) if sweep.key else "")
        self._touched = not experiment.display.comparison

    def ticked(self) -> list[str]:
        states = (self.algorithms.item(index).checkState() for index in range(len(ALGORITHMS)))
        return [
            name for name, state in zip(ALGORITHMS, states, strict=True) if state == Qt.CheckState.Checked
        ]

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
            found |= {each.name: each for each in base.declarations() if each.name in ("duration", "level")}
            found |= {
                each.name: each for each in base.declarations() if each.name == "noise_db" and base.noise
            }
        self._sweepable = found
        self.swept.clear()
        self.swept.addItem("Nothing", "")
        for key, declared in found.items():
            self.swept.addItem(declared.label, key)
        self.swept.show_key(chosen if chosen in found else "")
        self._show_numbers()

    def _choose_sweep(self) -> None:
        self._touched = True
        declared = self._sweepable.get(self.swept.currentData())
        if declared and declared.kind in (int, float):
            self._numbers["low"], self._numbers["high"] = _suggested_range(declared)
        self._show_numbers()

    def _enter(self, key: str, number: float) -> None:
        self._numbers[key], self._touched = number, True
        self._show_numbers()

    def _show_numbers(self) -> None:
        declared = self._sweepable.get(self.swept.currentData())
        for key, field in self.fields.items():
            field.show_number(self._numbers[key])
            self._rows.setRowVisible(
                field, key == "seeds" or bool(declared and declared.kind in (int, float))
            )


def _suggested_range(declared: Declaration) -> tuple[float, float]:
    """Around the default or, where that is automatic, the middle of the allowed range."""
    assert declared.low is not None and declared.high is not None
    middle = (declared.low * declared.high) ** 0.5 if declared.low > 0 else 2
    centre, factor = declared.default or middle, (4 if declared.kind is int else 10) if declared.log else 2
    low, high = sorted((centre / factor, centre * factor))
    return max(declared.low, low), min(declared.high, high)
