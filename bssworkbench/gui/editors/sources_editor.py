"""Choosing what is mixed."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, QSize, Qt, Signal
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QSizePolicy

from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.pictures import with_files
from bssworkbench.gui.editors.base import Editor, row, stack
from bssworkbench.gui.editors.controls import Button, Canvas, DropDown, describe, draw_badge, em
from bssworkbench.gui.editors.settings_form import SettingsForm
from bssworkbench.gui.prompts import AUDIO_FILES, PICTURE_FILES, choose_files
from bssworkbench.io.pictures import PICTURES
from bssworkbench.io.voices import VOICES
from bssworkbench.mixing.sources import (
    NOISES,
    TONES,
    FileSource,
    PictureFileSource,
    PictureSource,
    SignalSource,
    Source,
    VoiceSource,
)

_BROWSE, _BROWSE_PICTURES = "browse", "browse pictures"
_PITCHES = (440, 311, 523, 197, 659, 263, 787, 139)  # in Hz, with no harmonics in common


class Chip(Canvas):
    """A source's number on its colour."""

    def __init__(self, index: int) -> None:
        super().__init__(f"Source {index + 1} colour", f"Source {index + 1} has this colour in every plot.")
        self._index = index
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(em(self) + 4, em(self) + 4)

    def _paint(self, painter: QPainter) -> None:
        draw_badge(painter, QPointF(self.width(), self.height()) / 2, self.height() / 2 - 1, self._index)


class SourceRow(Editor):
    """One source: a line to choose it, and its settings folded beneath. Its context is the other sources."""

    removed = Signal()

    def __init__(self, index: int) -> None:
        super().__init__()
        self._name = name = f"Source {index + 1}"
        self.choice = DropDown(name, "")
        for voice, description in VOICES.items():
            self.choice.addItem(VoiceSource(name=voice).label, voice)
            self.choice.setItemData(self.choice.count() - 1, description, Qt.ItemDataRole.ToolTipRole)
        self.choice.insertSeparator(self.choice.count())
        for signal in (*TONES, *NOISES):
            self.choice.addItem(f"{signal.capitalize()} {'wave' if signal in TONES else 'noise'}", signal)
        self.choice.insertSeparator(self.choice.count())
        self.choice.addItem("Audio file…", _BROWSE)
        self.choice.insertSeparator(self.choice.count())
        for picture, description in PICTURES.items():
            self.choice.addItem(f"{picture.capitalize()} picture", picture)
            self.choice.setItemData(self.choice.count() - 1, description, Qt.ItemDataRole.ToolTipRole)
        self.choice.addItem("Picture file…", _BROWSE_PICTURES)
        self.more = Button("…", "Show this source's gain and other settings.", f"{name} settings", small=True)
        self.more.setCheckable(True)
        self.remove = Button(
            "×", "Remove this source. Two must remain.", f"Remove {name.lower()}", small=True
        )
        self.form = SettingsForm()
        self.form.setContentsMargins(em(self) + 8, 0, 0, 4)
        line = row(Chip(index), self.choice, self.more, self.remove, stretch=[self.choice])
        stack(self._layout, line, self.form)
        self.form.hide()
        self._host(self.form)
        self.choice.activated.connect(self._choose)
        self.more.toggled.connect(self._unfold)
        self.remove.clicked.connect(self.removed)

    def _display(self) -> None:
        source = self.value
        is_file = hasattr(source, "path")
        self.choice.removeItem(self.choice.findData("file"))
        if is_file:
            place = self.choice.findData(_BROWSE_PICTURES if source.picture else _BROWSE)
            self.choice.insertItem(place, source.label, "file")
        self.choice.show_key("file" if is_file else source.name)
        about = str(source.path) if is_file else (VOICES | PICTURES).get(source.name, source.label)
        describe(
            self.choice, self._name, f"{about}\nChoose a voice, a test signal, a picture or your own file."
        )
        if self.more.isChecked():
            is_noise = source.kind == "signal" and source.name in NOISES
            self.form.show_value(source, ["gain_db"] if is_noise else None)

    def _unfold(self, is_open: bool) -> None:
        self._display()
        self.form.setVisible(is_open)

    def _choose(self) -> None:
        key = self.choice.currentData()
        source: Source = self.value
        if key == _BROWSE:
            paths = choose_files(self, f"{self._name}: choose an audio file", AUDIO_FILES, several=False)
            source = FileSource(path=paths[0]) if paths else source
        elif key == _BROWSE_PICTURES:
            paths = choose_files(self, f"{self._name}: choose a picture", PICTURE_FILES, several=False)
            source = PictureFileSource(path=paths[0]) if paths else source
        elif key in PICTURES:
            source = PictureSource(name=key)
        elif key != getattr(source, "name", "file"):
            source = VoiceSource(name=key) if key in VOICES else SignalSource.parse({"name": key})
        if source is not self.value:
            source = _unlike(source, self._context[0]).changed(gain_db=self.value.gain_db)
        self._accept(source)


class SourcesEditor(Editor):
    """Its value is a tuple of 2 to 8 sources."""

    def __init__(self) -> None:
        super().__init__()
        self._layout.setSpacing(2)
        self.rows = [SourceRow(index) for index in range(MAX_SOURCES)]
        for index, source_row in enumerate(self.rows):
            self._host(source_row, partial(self._splice, index))
            source_row.removed.connect(partial(self._splice, index))
            source_row.hide()
        self.add = Button("Add a source", f"Add another, up to {MAX_SOURCES} sources in all.")
        self.add.clicked.connect(self._add)
        stack(self._layout, *self.rows, self.add)

    def _display(self) -> None:
        sources, (fewest,) = self.value, self._context or (2,)
        for index, source_row in enumerate(self.rows):
            source_row.setVisible(index < len(sources))
            if index < len(sources):
                source_row.show_value(sources[index], sources[:index] + sources[index + 1 :])
                source_row.remove.setEnabled(len(sources) > fewest)
        self.add.setEnabled(len(sources) < MAX_SOURCES)

    def _add(self) -> None:
        if spare := _unused(self.value):
            self._accept((*self.value, spare[0]))
        elif paths := choose_files(self, "Choose a picture", PICTURE_FILES, several=False):
            self._accept((*self.value, PictureFileSource(path=paths[0])))

    def take_pictures(self, paths: list[Path]) -> None:
        self._propose(partial(with_files, self.value, paths))

    def _splice(self, index: int, *replacement: Source) -> None:
        """Replace one source, or remove it."""
        if index >= len(self.value):
            return
        sources = [*self.value[:index], *replacement, *self.value[index + 1 :]]
        if replacement and bool(replacement[0].picture) != bool(self.value[index].picture):
            # Pictures cannot be mixed with sound, so the others follow it.
            sources = _unused(replacement)[: max(len(sources) - 1, 1)]
            sources.insert(index, replacement[0])
        self._accept(tuple(sources))


def _unused(sources: tuple[Source, ...]) -> list[Source]:
    """The bundled voices, or pictures, that could join these."""
    kind, names = (PictureSource, PICTURES) if sources[0].picture else (VoiceSource, VOICES)
    used = {getattr(source, "name", "") for source in sources}
    return [kind(name=name) for name in names if name not in used]


def _unlike(source: Source, others: tuple[Source, ...]) -> Source:
    """Two copies of one signal cannot be told apart, so start a repeated voice later or retune a tone."""
    if isinstance(source, SignalSource):
        pitches = {other.frequency for other in others if isinstance(other, SignalSource)}
        return source.changed(frequency=next(f for f in _PITCHES if f not in pitches))
    while isinstance(source, VoiceSource) and source in [other.changed(gain_db=0) for other in others]:
        source = source.changed(start=source.start + 1)
    return source
