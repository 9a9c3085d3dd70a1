"""The contract that every editor keeps, and the layout that they share."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QBoxLayout, QLayout, QWidget

from bssworkbench.base.errors import InputError

SPACING = 4
Part = QWidget | QLayout


class Editor(QWidget):
    """Shows a frozen value and proposes new ones. A subclass lists any context that its `show_value` takes.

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

    def show_value(self, value: Any, *context: Any) -> None:
        """Display `value`, unless it is on display already in the same context."""
        if value != self.value or context != self._context:
            self.value, self._context = value, context
            self._display()

    def _display(self) -> None:
        raise NotImplementedError

    def _propose(self, make: Callable[[], Any], quiet: bool = False) -> None:
        """Emit what `make` returns, or its error. With `quiet`, as in a drag, an error is ignored."""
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

    def _host(self, part: "Editor", edited: Callable[[Any], None] | None = None) -> None:
        """Pass on a part's errors, and its edits: to `edited`, or else as edits of the whole value."""
        part.edited.connect(edited or self._accept)
        part.rejected.connect(self.rejected)

    def _reorder_tabs(self) -> None:
        """Qt puts a widget made later last in the window's tab order; follow the layout instead."""
        outermost: QWidget = self  # the column that holds this editor
        while (parent := outermost.parentWidget()) and isinstance(parent.layout(), QBoxLayout):
            outermost = parent
        for first, second in pairwise(_tab_stops(outermost)):
            QWidget.setTabOrder(first, second)


class Throttle(QTimer):
    """Does the first request at once, and then the latest one at most twenty times a second."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, singleShot=True, interval=50)
        self._pending: Callable[[], None] | None = None
        self.timeout.connect(self._catch_up)

    def request(self, action: Callable[[], None]) -> None:
        self._pending = action
        if not self.isActive():
            self._catch_up()

    def _catch_up(self) -> None:
        if action := self._pending:
            self._pending = None
            self.start()
            action()


def stack(layout: QBoxLayout, *parts: Part, stretch: Sequence[Part] = ()) -> None:
    """Add widgets and layouts. Those in `stretch` take up the spare room; with none there, all do."""
    for part in parts:
        share = int(part in stretch)
        layout.addLayout(part, share) if isinstance(part, QLayout) else layout.addWidget(part, share)


def column(
    parent: QWidget | None = None,
    *parts: Part,
    stretch: Sequence[Part] = (),
    margins: tuple[int, int, int, int] = (0, 0, 0, 0),
    spacing: int = SPACING,
) -> QBoxLayout:
    """The layout of `parent`, with `parts` from top to bottom. The margins are left, top, right, bottom."""
    layout = QBoxLayout(QBoxLayout.Direction.TopToBottom, parent)
    layout.setContentsMargins(*margins)
    layout.setSpacing(spacing)
    stack(layout, *parts, stretch=stretch)
    return layout


def row(*parts: Part, parent: QWidget | None = None, **options: Any) -> QBoxLayout:
    """Like `column`, from left to right."""
    layout = column(parent, *parts, **options)
    layout.setDirection(QBoxLayout.Direction.LeftToRight)
    return layout


def _tab_stops(holder: Part) -> Iterator[QWidget]:
    if isinstance(holder, QLayout):
        # Not `itemAt`: PySide's wrappers of layout items outlive the items.
        owner = holder.parentWidget()
        children = [*holder.children(), *(owner.children() if owner else ())]
        parts = {holder.indexOf(child): child for child in children if isinstance(child, Part)}
        for index in sorted(parts.keys() - {-1}):
            yield from _tab_stops(parts[index])
    elif holder.focusPolicy() & Qt.FocusPolicy.TabFocus:
        yield holder
    elif layout := holder.layout():
        yield from _tab_stops(layout)
