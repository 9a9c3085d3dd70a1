"""Choosing the kind of mixing, above the editor for that kind; and the small editor of measured rooms."""

import re
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row
from bssworkbench.gui.editors.controls import Button, DropDown, Label
from bssworkbench.gui.editors.fields import TextField
from bssworkbench.gui.editors.fir_editor import FirEditor
from bssworkbench.gui.editors.matrix_editor import DelaysEditor, MatrixEditor
from bssworkbench.gui.editors.room_editor import RoomEditor
from bssworkbench.gui.prompts import RESPONSE_FILES, choose_files, name_files
from bssworkbench.mixing.kinds import Mixing, default_mixing
from bssworkbench.mixing.measured import MeasuredMixing


def ask_for_responses(parent: QWidget) -> MeasuredMixing | None:
    paths = choose_files(parent, "Choose an NPZ file, or one audio file for each source", RESPONSE_FILES)
    return MeasuredMixing.parse({"files": paths}) if paths else None


class MeasuredEditor(Editor):
    """Its context is the number of sources."""

    def __init__(self) -> None:
        super().__init__()
        self.files = Label(keep_end=True)
        self.browse = Button(
            "Choose…",
            "An NPZ file with h[microphone, source, tap] and fs, or one audio file for each source position, "
            "with a channel for each microphone.",
            "Choose impulse responses",
        )
        self._layout.addLayout(row(self.files, self.browse, stretch=[self.files]))
        self.microphones = self._list_field(
            "Microphones",
            "Which microphones to use, such as 1, 5. Left empty: the first, one for each source.",
        )
        self.positions = self._list_field(
            "Positions", "Where each source stands, such as 10, 28. Left empty: spread over all positions."
        )
        self.browse.clicked.connect(lambda: self._propose(lambda: ask_for_responses(self) or self.value))
        self.microphones.typed.connect(lambda text: self._change(microphones=_items(text)))
        self.positions.typed.connect(self._enter_positions)

    def _list_field(self, name: str, tip: str) -> TextField:
        field = TextField(name, tip)
        field.setPlaceholderText("auto")
        caption = Label(name, tip)
        self._layout.addLayout(row(caption, field, stretch=[caption, field]))
        return field

    def _display(self) -> None:
        self.files.show_text(*name_files(self.value.files))
        self.microphones.show_text(", ".join(map(str, self.value.microphones)))
        self.positions.show_text(", ".join(map(str, self.value.sources)))

    def _enter_positions(self, text: str) -> None:
        def make() -> MeasuredMixing:
            mixing = self.value.changed(sources=_items(text))
            if mixing.n_sources not in (None, n_sources := self._context[0]):
                raise InputError(f"give {n_sources} positions, one for each source")
            return mixing

        self._propose(make)


def _items(text: str) -> list[str]:
    return [] if text.strip().lower() == "auto" else re.findall(r"[^\s,;]+", text)


_KINDS: dict[str, tuple[str, Callable[[], Editor]]] = {
    "matrix": ("Matrix (instantaneous)", MatrixEditor),
    "delays": ("Gains and delays", DelaysEditor),
    "fir": ("FIR filters", FirEditor),
    "room": ("Simulated room", RoomEditor),
    "measured": ("Measured room…", MeasuredEditor),
}


class MixingEditor(Editor):
    """Its context is the number of sources, the sample rate and the seed."""

    arrows_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        names = [(kind, name) for kind, (name, _) in _KINDS.items()]
        self.kind = DropDown("Kind of mixing", "How the sources reach the microphones.", names)
        self.kind.activated.connect(self._choose_kind)
        self._layout.addWidget(self.kind)
        self.parts: dict[str, Any] = {}  # each kind's editor, made when first needed
        self._last: dict[str, Mixing] = {}  # so that trying another kind loses nothing

    def _display(self) -> None:
        kind, (n_sources, sample_rate, seed) = self.value.kind, self._context
        self._last[kind] = self.value
        self.kind.show_key(kind)
        if kind not in self.parts:
            self.parts[kind] = part = _KINDS[kind][1]()
            self._host(part, self._take)
            if isinstance(part, MatrixEditor):
                part.arrows.clicked.connect(self.arrows_wanted)
            self._layout.addWidget(part)
            self._reorder_tabs()
        context = {"matrix": (n_sources, seed), "delays": (sample_rate,), "measured": (n_sources,)}
        self.parts[kind].show_value(self.value, *context.get(kind, ()))
        for other, part in self.parts.items():
            part.setVisible(other == kind)

    def _take(self, mixing: Mixing) -> None:
        # A part that is being hidden loses the focus, and so delivers any half-typed text.
        if mixing.kind == self.value.kind:
            self._accept(mixing)

    def _choose_kind(self) -> None:
        kind, n_sources = self.kind.currentData(), self._context[0]

        def make() -> Mixing:
            if kind == self.value.kind:
                return self.value
            if n_sources == 1:
                raise InputError("only a simulated room takes a single source; add another first")
            if kind == "measured":
                return ask_for_responses(self) or self.value
            last = self._last.get(kind)
            return last.resized(n_sources) if last else default_mixing(kind, n_sources)

        self._propose(make)
