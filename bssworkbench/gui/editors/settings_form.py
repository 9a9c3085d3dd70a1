"""A form for any Settings, built from its declarations."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from bssworkbench.base.settings import Declaration
from bssworkbench.gui.editors.base import Editor, column, row, stack
from bssworkbench.gui.editors.controls import CheckBox, DropDown, Fold, Label
from bssworkbench.gui.editors.fields import NumberField, NumberSlider, log_stops
from bssworkbench.preprocessing.pipeline import Preprocessing


def _choice(value: object) -> str:
    return "auto" if value is None else str(value)


class SettingRow(QWidget):
    """The controls of one setting."""

    entered = Signal(object)
    rejected = Signal(str)

    def __init__(self, declared: Declaration) -> None:
        super().__init__()
        self.declared = declared
        self.slider: NumberSlider | None = None
        self.control: CheckBox | DropDown | NumberField
        label, tip = declared.label, _tip(declared)
        layout = column(self, spacing=0)
        if declared.kind is bool:
            self.control = CheckBox(label, tip)
            self.control.clicked.connect(lambda on: self.entered.emit(on))
            layout.addWidget(self.control)
            return
        if declared.choices:
            values = [None] * (declared.default is None) + list(declared.choices)
            self.control = DropDown(label, tip, [(_choice(value), _choice(value)) for value in values])
            self.control.activated.connect(lambda index: self.entered.emit(values[index]))
        else:
            blank = "auto" if declared.default is None else ""
            self.control = NumberField(label, tip, 1 if declared.kind is int else None, blank)
            self.control.entered.connect(self.entered)
            self.control.rejected.connect(self.rejected)
        caption = Label(f"{label} ({declared.unit})" if declared.unit else label, f"{label}: {tip}")
        layout.addLayout(row(caption, self.control, stretch=[caption]))
        if stops := _stops(declared):
            self.slider = NumberSlider(f"{label} slider", tip, stops)
            self.slider.moved.connect(self._slide)
            layout.addWidget(self.slider)

    def show_value(self, value: Any) -> None:
        if isinstance(self.control, CheckBox):
            self.control.setChecked(value)
        elif isinstance(self.control, DropDown):
            self.control.show_key(_choice(value))
        elif self.slider is None:
            self.control.show_number(value)
        elif not self.slider.isSliderDown():
            self.control.show_number(value)
            self.slider.show_number(value or 0)

    def _slide(self, number: float) -> None:
        assert self.slider is not None and isinstance(self.control, NumberField)
        self.control.show_number(number)
        # Any other setting restarts the run, so it waits for the end of the drag.
        if self.declared.live or not self.slider.isSliderDown():
            self.entered.emit(self.declared.kind(number))


class SettingsForm(Editor):
    """Shows every declared setting. Given names as its context, it shows only those, in order, unfolded."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, SettingRow] = {}
        self._shape: tuple = ()
        self._left_out: Sequence[str] = ()
        self._plain = column()
        self.advanced = Fold("Advanced", "Settings that seldom need changing.")
        stack(self._layout, self._plain, self.advanced)
        self.advanced.hide()

    def _display(self) -> None:
        shape = (type(self.value), *self._context)
        if shape != self._shape:
            self._shape = shape
            self._rebuild(*self._context)
        for name, setting_row in self.rows.items():
            setting_row.show_value(getattr(self.value, name))
            setting_row.setVisible(name not in self._left_out and self._applies(setting_row.declared))
        folded = (each for each in self.rows.values() if self.advanced.isAncestorOf(each))
        self.advanced.setVisible(any(not each.isHidden() for each in folded))

    def _applies(self, declared: Declaration) -> bool:
        """A setting stays in view if what would switch it on is not."""
        name, _, wanted = declared.only_if.partition("=")
        if name not in self.rows:
            return True
        return getattr(self.value, name) == wanted if wanted else bool(getattr(self.value, name))

    def leave_out(self, names: Sequence[str]) -> None:
        self._left_out = names
        self._display()

    def _rebuild(self, only: Sequence[str] | None = None) -> None:
        for old in self.rows.values():
            old.blockSignals(True)  # losing the focus must not deliver half-typed text to the new value
            old.hide()
            old.deleteLater()
        declared = {declaration.name: declaration for declaration in self.value.declarations()}
        names = declared if only is None else [name for name in only if name in declared]
        self.rows = {name: SettingRow(declared[name]) for name in names}
        folded = [name for name in names if only is None and declared[name].advanced]
        for name, setting_row in self.rows.items():
            self._bind(setting_row, name)
            (self.advanced.body if name in folded else self._plain).addWidget(setting_row)
        self._reorder_tabs()


def _tip(declared: Declaration) -> str:
    lines = [declared.help]
    if declared.low is not None and declared.high is not None:
        lines.append(f"From {declared.low:g} to {declared.high:g} {declared.unit}".rstrip() + ".")
    if declared.default is None and not declared.choices:
        lines.append("Leave it empty to have it chosen automatically.")
    if declared.live:
        lines.append("It can be changed during a run.")
    return "\n".join(lines)


def _stops(declared: Declaration) -> list[float]:
    if not (declared.log or declared.linear) or declared.low is None or declared.high is None:
        return []
    if declared.linear:
        even = (declared.low + (declared.high - declared.low) * step / 100 for step in range(101))
        return sorted({round(stop) if declared.kind is int else float(f"{stop:.6g}") for stop in even})
    if declared.unit == "samples":  # sizes that suit an FFT
        sizes = sorted(factor << power for factor in (1, 3) for power in range(24))
        return [declared.low, *(size for size in sizes if declared.low < size < declared.high), declared.high]
    stops = log_stops(declared.low, declared.high)
    return sorted({round(stop) for stop in stops}) if declared.kind is int else stops


class PreprocessingEditor(Editor):
    """Its context is False for data that is not sound, which has fewer stages."""

    def __init__(self) -> None:
        super().__init__()
        self.forms = {key: SettingsForm() for key in Preprocessing.model_fields}
        for key, form in self.forms.items():
            self._layout.addWidget(form)
            form.edited.connect(lambda stage, key=key: self._change(**{key: stage}))
            form.rejected.connect(self.rejected)

    def _display(self) -> None:
        is_sound = self._context != (False,)
        for key, stage in self.value:
            self.forms[key].show_value(stage, None if is_sound or key != "channels" else ("enabled",))
            self.forms[key].setVisible(key in self.value.stages(is_sound))
