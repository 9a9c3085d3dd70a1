"""The contract that every editor keeps, and the layout that they share."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLayout, QVBoxLayout, QWidget

from bssworkbench.base.errors import InputError

SPACING = 4


class Editor(QWidget):
    """Shows a frozen value and proposes new ones.

    `edited` carries a validated value, and only ever follows a user's action. `rejected` carries the reason
    why an edit was refused; the editor then shows its last value again. `show_value` emits nothing.
    """

    edited = Signal(object)
    rejected = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.value: Any = None
        self._context: tuple = ()
        self._layout = column(self)

    def _show(self, value: Any, *context: Any) -> None:
        """Display `value`, unless it is on display already in the same context."""
        if value != self.value or context != self._context:
            self.value, self._context = value, context
            self._display()

    def _display(self) -> None:
        raise NotImplementedError

    def _propose(self, make: Callable[[], Any], quiet: bool = False) -> None:
        """Emit what `make` returns, or its complaint. A drag passes `quiet`ly through invalid values."""
        try:
            value = make()
        except InputError as error:
            if not quiet:
                self._reject(str(error))
            return
        is_new = value != self.value
        self.value = value
        self._display()
        if is_new:
            self.edited.emit(value)

    def _change(self, **changes: Any) -> None:
        self._propose(lambda: self.value.changed(**changes))

    def _accept(self, value: Any) -> None:
        self._propose(lambda: value)

    def _reject(self, message: str) -> None:
        self._display()
        self.rejected.emit(message)

    def _bind(self, field: Any, name: str) -> None:
        """Let a number field, or a grid of them, edit one setting of the value."""

        def enter(value: Any) -> None:
            self._propose(
                lambda: self.value.changed(**{name: value}), quiet=getattr(field, "dragged", None) is not None
            )

        field.entered.connect(enter)
        field.rejected.connect(self._reject)

    def _host(self, part: "Editor") -> None:
        """Pass on the edits of a part that edits the same value."""
        part.edited.connect(self._accept)
        part.rejected.connect(self.rejected)

    def _reorder_tabs(self) -> None:
        """Qt puts a widget made later last in the window's tab order; follow the layout instead."""
        for first, second in pairwise(_tab_stops(self._outermost())):
            QWidget.setTabOrder(first, second)

    def _outermost(self) -> QWidget:
        """The column that holds this editor: its furthest ancestor through plain box layouts."""
        widget: QWidget = self
        while (parent := widget.parentWidget()) and isinstance(parent.layout(), QBoxLayout):
            widget = parent
        return widget


class Throttle(QObject):
    """Fires at once, then at most twenty times a second for as long as it is asked to."""

    fired = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._pending = False
        self._timer = QTimer(self, singleShot=True, interval=50)
        self._timer.timeout.connect(self._catch_up)

    def request(self) -> None:
        self._pending = True
        if not self._timer.isActive():
            self._catch_up()

    def cancel(self) -> None:
        self._pending = False
        self._timer.stop()

    def _catch_up(self) -> None:
        if self._pending:
            self._pending = False
            self._timer.start()
            self.fired.emit()


def column(parent: QWidget | None = None) -> QVBoxLayout:
    layout = QVBoxLayout(parent) if parent else QVBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    return layout


def stack(layout: QBoxLayout, *parts: QWidget | QLayout) -> None:
    """Add widgets and rows to a column."""
    for part in parts:
        layout.addLayout(part) if isinstance(part, QLayout) else layout.addWidget(part)


def row(*widgets: QWidget, stretch: Sequence[QWidget] = ()) -> QBoxLayout:
    """Widgets side by side. Those in `stretch` take up the slack; with none there, all do."""
    layout = QHBoxLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(SPACING)
    for widget in widgets:
        layout.addWidget(widget, int(widget in stretch))
    return layout


def _tab_stops(holder: QWidget | QLayout) -> Iterator[QWidget]:
    if isinstance(holder, QLayout):
        # Not `itemAt`: PySide's wrappers of layout items outlive the items.
        owner = holder.parentWidget()
        children = [*holder.children(), *(owner.children() if owner else ())]
        parts = {holder.indexOf(child): child for child in children if isinstance(child, QWidget | QLayout)}
        for index in sorted(parts.keys() - {-1}):
            yield from _tab_stops(parts[index])
    elif holder.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield holder
    elif layout := holder.layout():
        yield from _tab_stops(layout)
