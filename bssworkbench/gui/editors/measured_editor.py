"""Choosing measured impulse responses."""

import re

from PySide6.QtWidgets import QWidget

from bssworkbench.base.errors import InputError
from bssworkbench.gui.editors.base import Editor, row
from bssworkbench.gui.editors.controls import Button, Label
from bssworkbench.gui.editors.fields import TextField
from bssworkbench.gui.prompts import RESPONSE_FILES, choose_files, name_files
from bssworkbench.mixing.measured import MeasuredMixing


def ask_for_responses(parent: QWidget) -> MeasuredMixing | None:
    paths = choose_files(parent, "Choose an NPZ file, or one audio file for each source", RESPONSE_FILES)
    return MeasuredMixing.parse({"files": paths}) if paths else None


class MeasuredEditor(Editor):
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
        self.browse.clicked.connect(self._browse)
        self.microphones.typed.connect(self._enter_microphones)
        self.positions.typed.connect(self._enter_positions)

    def _list_field(self, name: str, tip: str) -> TextField:
        field = TextField(name, tip)
        field.setPlaceholderText("auto")
        caption = Label(name, tip)
        self._layout.addLayout(row(caption, field, stretch=[caption, field]))
        return field

    def show_value(self, mixing: MeasuredMixing, n_sources: int) -> None:
        self._show(mixing, n_sources)

    def _display(self) -> None:
        self.files.show_text(*name_files(self.value.files))
        self.microphones.show_text(", ".join(map(str, self.value.microphones)))
        self.positions.show_text(", ".join(map(str, self.value.sources)))

    def _browse(self) -> None:
        self._propose(lambda: ask_for_responses(self) or self.value)

    def _enter_microphones(self, text: str) -> None:
        self._change(microphones=_items(text))

    def _enter_positions(self, text: str) -> None:
        def make() -> MeasuredMixing:
            mixing = self.value.changed(sources=_items(text))
            if mixing.n_sources not in (None, n_sources := self._context[0]):
                raise InputError(f"give {n_sources} positions, one for each source")
            return mixing

        self._propose(make)


def _items(text: str) -> list[str]:
    return [] if text.strip().lower() == "auto" else re.findall(r"[^\s,;]+", text)
