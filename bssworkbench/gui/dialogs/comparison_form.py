"""The comparison's form: which algorithms, which swept settings, and how many seeds."""

from functools import partial
from html import escape
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import (
    QFormLayout,
    QListWidget,
    QListWidgetItem,
    QWidget,
)

from bssworkbench.algorithms.catalogue import families, title
from bssworkbench.algorithms.registry import ALGORITHMS, method
from bssworkbench.base.errors import InputError
from bssworkbench.base.settings import Declaration
from bssworkbench.experiment.run_config import sweepable
from bssworkbench.experiment.schema import Display, Experiment, Notes, Sweep, Variant
from bssworkbench.gui.editors.base import column
from bssworkbench.gui.editors.controls import DropDown, Label, describe
from bssworkbench.gui.editors.fields import NumberField

_NUMBERS = {
    "low": ("From", "The first value.", None),
    "high": ("To", "The last value.", None),
    "steps": ("Values", "How many values, evenly spaced on the setting's own scale.", 1),
}
_NAME = Qt.ItemDataRole.UserRole  # an algorithm's; a family's heading has none
_SEEDS = "Each seed starts the sources at other points, and draws any random matrix and noise anew."
# Where the results usually change. Other settings are swept around their defaults.
_RANGES = {
    "duration": (1, 16),
    "noise_db": (-50, -10),
    "mixing.condition": (2, 162),
    "mixing.spacing": (0.02, 0.32),
    "mixing.rt60": (0.2, 0.6),
}


class _TickList(QListWidget):
    """A click anywhere on a row ticks it, not only one on its box."""

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (item := self.itemAt(event.position().toPoint())) and item.data(_NAME):
            _set_ticked(item, not _is_ticked(item))


def _is_ticked(item: QListWidgetItem) -> bool:
    return item.checkState() == Qt.CheckState.Checked


def _set_ticked(item: QListWidgetItem, on: bool) -> None:
    item.setCheckState(Qt.CheckState.Checked if on else Qt.CheckState.Unchecked)


class SweptSetting(QObject):
    """The rows of the form for one swept setting."""

    edited = Signal()
    rejected = Signal(str)

    def __init__(self, rows: QFormLayout, label: str, tip: str) -> None:
        super().__init__(rows)
        self._rows = rows
        self._offered: dict[str, Declaration] = {}
        self._numbers: dict[str, float] = {"low": 0, "high": 1, "steps": 5}
        self.choice = DropDown(label, tip)
        self.fields = {key: NumberField(label, tip, step, "") for key, (label, tip, step) in _NUMBERS.items()}
        rows.addRow(label, self.choice)
        for key, field in self.fields.items():
            rows.addRow(_NUMBERS[key][0], field)
            field.entered.connect(partial(self._enter, key))
            field.rejected.connect(self.rejected)
        self.choice.activated.connect(self._choose)

    @property
    def key(self) -> str:
        return self.choice.currentData() or ""

    def offer(self, settings: dict[str, Declaration], chosen: str, values: tuple[Any, ...] = ()) -> None:
        """Its rows are hidden if there is nothing to offer."""
        if values and all(isinstance(value, int | float) for value in values):
            self._numbers.update(low=values[0], high=values[-1], steps=len(values))
        self._offered = settings
        self.choice.clear()
        self.choice.addItem("Nothing", "")
        for key, declared in settings.items():
            self.choice.addItem(declared.label, key)
        self.choice.show_key(chosen if chosen in settings else "")
        self._rows.setRowVisible(self.choice, bool(settings))
        self._show_numbers()

    def values(self) -> list[float | str | bool]:
        if not self.key:
            return []
        declared = self._offered[self.key]
        if declared.choices or declared.kind is bool:
            return list(declared.choices or (False, True))
        low, high, steps = self._numbers["low"], self._numbers["high"], int(self._numbers["steps"])
        if not 1 <= steps <= 100:
            raise InputError(f"a sweep takes from 1 to 100 values, not {steps}")
        log = (declared.log or self.key == "duration") and min(low, high) > 0
        values = (np.geomspace if log else np.linspace)(low, high, steps).tolist()
        return list(dict.fromkeys(round(v) if declared.kind is int else float(f"{v:.4g}") for v in values))

    def _choose(self) -> None:
        if declared := self._swept_number():
            self._numbers["low"], self._numbers["high"] = _RANGES.get(self.key) or _suggested_range(declared)
        self._show_numbers()
        self.edited.emit()

    def _enter(self, key: str, number: float) -> None:
        self._numbers[key] = number
        self._show_numbers()
        self.edited.emit()

    def _swept_number(self) -> Declaration | None:
        declared = self._offered.get(self.key)
        return declared if declared and declared.kind in (int, float) else None

    def _show_numbers(self) -> None:
        for key, field in self.fields.items():
            field.show_number(self._numbers[key])
            self._rows.setRowVisible(field, bool(self._swept_number()))


class ComparisonForm(QWidget):
    rejected = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self._base: Experiment | None = None
        self._touched = False  # until it is, a saved comparison is repeated exactly as it was written
        self._seeds = 5
        self.algorithms = _TickList()
        self.algorithms.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        describe(
            self.algorithms, "Algorithms", "Tick the algorithms to compare. Each meets the same mixtures."
        )
        rows = QFormLayout()
        self.first = SweptSetting(
            rows, "Sweep", "A setting to try several values of. An algorithm that lacks it runs once."
        )
        self.second = SweptSetting(rows, "And", "A second setting to sweep, which gives a heat map.")
        self.seeds = NumberField("Seeds", _SEEDS, 1, "")
        rows.addRow("Seeds", self.seeds)
        column(self, Label("Algorithms"), self.algorithms, rows, stretch=[self.algorithms])
        self.algorithms.itemChanged.connect(self._edited)
        self.seeds.entered.connect(self._enter_seeds)
        self.seeds.rejected.connect(self.rejected)
        for swept in (self.first, self.second):
            swept.edited.connect(self._edited)
            swept.rejected.connect(self.rejected)

    def show_experiment(self, experiment: Experiment) -> None:
        self._base = experiment
        own = experiment.algorithm.name
        ticked = {variant.set.get("algorithm.name", own) for variant in experiment.runs} or {own}
        self.algorithms.clear()
        for family, names in families().items():
            heading = QListWidgetItem(family.partition(":")[0], self.algorithms)
            heading.setFlags(Qt.ItemFlag.NoItemFlags)
            for name in names:
                item = QListWidgetItem(title(name))
                item.setData(_NAME, name)
                _set_ticked(item, name in ticked)
                item.setToolTip(f"<qt>{escape(ALGORITHMS[name][1])}</qt>")
                self.algorithms.addItem(item)
        sweep = experiment.sweep
        if experiment.display.comparison or experiment.recording:  # a recording is the same for every seed
            self._seeds = sweep.seeds
        self.seeds.show_number(self._seeds)
        keys = [key and experiment.full_key(key) for key in (sweep.key, sweep.second_key)]
        self._offer_sweeps(keys[0], keys[1], sweep)
        self._touched = not experiment.display.comparison

    def ticked(self) -> list[str]:
        items = map(self.algorithms.item, range(self.algorithms.count()))
        return [item.data(_NAME) for item in items if _is_ticked(item)]

    def experiment(self) -> Experiment:
        """The algorithm of the main window keeps its settings; the others take their defaults."""
        base = self._base
        assert base
        if not self._touched:
            return base
        if not self.ticked():
            raise InputError("tick at least one algorithm")
        sweep = Sweep.of([(each.key, each.values()) for each in (self.first, self.second)], self._seeds)
        runs = [Variant(label=name, set={"algorithm.name": name}) for name in self.ticked()]
        return base.changed(
            title=f"Comparison of {', '.join(self.ticked())}", runs=runs, sweep=sweep, shuffle=True, edits=(),
            claims=(), claim_controls=(), steps=(), notes=Notes(), display=Display(comparison=True),
            extra_passes=0, frozen=False,
        )  # fmt: skip

    def _enter_seeds(self, number: float) -> None:
        self._seeds, self._touched = int(number), True
        self.seeds.show_number(self._seeds)

    def _edited(self) -> None:
        self._touched = True
        self._offer_sweeps(self.first.key, self.second.key, Sweep())

    def _offer_sweeps(self, first: str, second: str, saved: Sweep) -> None:
        assert self._base
        found = {key: each for key, each in sweepable(self._base).items() if not key.startswith("algorithm.")}
        for name in self.ticked():
            found |= {f"algorithm.{each.name}": each for each in method(name).parameters.declarations()}
        self.first.offer(found, first, saved.values)
        others = {key: each for key, each in found.items() if self.first.key not in ("", key)}
        self.second.offer(others, second, saved.second_values)


def _suggested_range(declared: Declaration) -> tuple[float, float]:
    """Around the default or, where that is automatic, the middle of the allowed range."""
    assert declared.low is not None and declared.high is not None
    middle = (declared.low * declared.high) ** 0.5 if declared.low > 0 else declared.low / 6 or 2
    centre, factor = declared.default or middle, (4 if declared.kind is int else 10) if declared.log else 2
    low, high = sorted((centre / factor, centre * factor))
    return max(declared.low, low), min(declared.high, high)
