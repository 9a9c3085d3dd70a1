"""A recording's findings, and the controls that overrule them. Both editors' value is the experiment."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from bssworkbench.base.limits import MAX_SOURCES
from bssworkbench.experiment.schema import Experiment
from bssworkbench.gui.editors.base import SPACING, Editor, column, row
from bssworkbench.gui.editors.controls import Button, DropDown, Label, describe, ink
from bssworkbench.gui.editors.fields import NumberField
from bssworkbench.gui.editors.recording_editor import fault_colour
from bssworkbench.gui.model.findings import (
    Action,
    Changes,
    Conclusion,
    Finding,
    Number,
    channels_in_use,
    list_findings,
)
from bssworkbench.preprocessing.stage import LoadedRecording


def _shape(finding: Finding) -> tuple:
    return finding.key, *(tuple(map(type, parts)) for parts in finding.rows)


class FindingCard(QWidget):
    """One finding's words and controls. Its edge has the colour of its marks, or shows an overruling."""

    def __init__(
        self, finding: Finding, apply: Callable[[Callable[[], Changes]], None], reject: Callable[[str], None]
    ) -> None:
        super().__init__()
        self.finding, self._apply = finding, apply
        self.words = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.words.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.rows: list[list[QWidget]] = []
        layout = column(self, self.words, margins=(9, 4, 5, 5), spacing=2)
        for i, parts in enumerate(finding.rows):
            widgets: list[QWidget] = []
            for j, part in enumerate(parts):
                if isinstance(part, Number):
                    widgets.append(field := NumberField("", "", blank="auto"))
                    field.entered.connect(partial(self._use, i, j))
                    field.rejected.connect(reject)
                elif isinstance(part, Action):
                    widgets.append(button := Button("", "", small=len(part.text) == 1))
                    button.clicked.connect(partial(self._use, i, j))
                else:
                    widgets.append(Label())
            self.rows.append(widgets)
            layout.addLayout(line := row(*widgets, stretch=widgets[:1] if isinstance(parts[0], str) else ()))
            if isinstance(parts[0], Action):
                line.insertStretch(0, 1)

    def show_finding(self, finding: Finding) -> None:
        """One of the same shape as the last."""
        self.finding = finding
        # Qt breaks no line inside a word, and a file's name may be wider than the card.
        self.words.setText(
            re.sub(r"\S{25,}", lambda word: "\N{ZERO WIDTH SPACE}".join(word[0]), finding.text)
        )
        describe(self.words, finding.text, finding.text)
        for widgets, parts in zip(self.rows, finding.rows, strict=True):
            for widget, part in zip(widgets, parts, strict=True):
                match widget, part:
                    case NumberField() as field, Number(name, tip, value):
                        describe(field, name, tip)
                        field.show_number(value + 0.0)
                    case Button() as button, Action(text, tip, changes):
                        describe(button, text if len(text) > 1 else tip, tip)
                        button.setText(text)
                        button.setVisible(bool(changes))
                    case Label() as label, str(text):
                        label.show_text(text)
        self.update()

    def _use(self, i: int, j: int, value: float | None = None) -> None:
        match self.finding.rows[i][j]:
            case Number() as number:
                self._apply(partial(number.changes, value))
            case Action() as action:
                self._apply(lambda: action.changes)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(ink(self, 0.25))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 3, 3)
            if fault := self.finding.fault:
                painter.fillRect(1, 1, 3, self.height() - 2, fault_colour(self, fault))
            elif self.finding.stated:
                painter.fillRect(1, 1, 3, self.height() - 2, self.palette().highlight())


class FindingsEditor(Editor):
    """What preprocessing found. Its context is the loaded recording."""

    def __init__(self) -> None:
        super().__init__()
        self.cards: list[FindingCard] = []

    def _display(self) -> None:
        findings = list_findings(self.value, *self._context)
        old = {_shape(card.finding): card for card in self.cards}  # kept, so that the focus stays
        self.cards = [
            old.pop(_shape(each)) if _shape(each) in old else FindingCard(each, self._apply, self._reject)
            for each in findings
        ]
        for card in old.values():
            for field in card.findChildren(NumberField):
                field.blockSignals(True)  # losing the focus must not deliver half-typed text
            self._layout.removeWidget(card)
            card.hide()
            card.deleteLater()
        for index, (card, finding) in enumerate(zip(self.cards, findings, strict=True)):
            self._layout.insertWidget(index, card)
            card.show_finding(finding)
        self._reorder_tabs()

    def _apply(self, changes: Callable[[], Changes]) -> None:
        self._propose(lambda: self.value.with_changes(changes()))


class _Entry(NamedTuple):
    text: str
    changes: Changes
    chosen: bool


class FoundSourcesEditor(Editor):
    """How many sources there are, where each is heard and whether they move.

    Its context is the loaded recording, the run's number of outputs and its conclusion; the last two may be
    None. The first entry of each list leaves the matter to the run, and then says what was found.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = DropDown("How many", "How many talkers, or other sources, to separate.")
        self.microphone = DropDown(
            "Heard at",
            "Each source comes out as one microphone hears it: by default, the one that hears it best.",
        )
        self.movement = DropDown(
            "Movement", "One filter for the whole recording, or one for each stretch between moves."
        )
        self._captions: dict[DropDown, Label] = {}
        self._entries: dict[DropDown, list[_Entry]] = {}
        grid = QGridLayout()
        grid.setSpacing(SPACING)
        grid.setColumnStretch(1, 1)
        self._layout.addLayout(grid)
        for index, choice in enumerate((self.count, self.microphone, self.movement)):
            self._captions[choice] = Label(choice.accessibleName())
            grid.addWidget(self._captions[choice], index, 0)
            grid.addWidget(choice, index, 1)
            choice.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            choice.activated.connect(partial(self._choose, choice))

    @property
    def offers_movement(self) -> bool:
        return "movement" in type(self.value.algorithm.parameters).model_fields

    def _display(self) -> None:
        loaded, n_outputs, found = self._context
        self._fill(self.count, _counts(self.value, n_outputs))
        self._fill(self.microphone, _microphones(self.value, loaded, found))
        self._fill(self.movement, _movements(self.value, found))
        for widget in (self.movement, self._captions[self.movement]):
            widget.setVisible(self.offers_movement)

    def _fill(self, choice: DropDown, entries: list[_Entry]) -> None:
        self._entries[choice], texts = entries, [entry.text for entry in entries]
        if texts != list(map(choice.itemText, range(choice.count()))):
            choice.clear()
            choice.addItems(texts)
        choice.setCurrentIndex(next((k for k, entry in enumerate(entries) if entry.chosen), -1))

    def _choose(self, choice: DropDown, index: int) -> None:
        self._propose(lambda: self.value.with_changes(self._entries[choice][index].changes))


def _counts(settings: Experiment, n_outputs: int | None) -> list[_Entry]:
    assert settings.recording
    given, automatic = settings.recording.sources, "one for each channel"
    if settings.algorithm.name == "auto":
        automatic = f"{n_outputs} found" if n_outputs and not given else "count them"
    counts = (None, *range(1, MAX_SOURCES + 1))
    return [_Entry(str(n or f"auto: {automatic}"), {"recording.sources": n}, n == given) for n in counts]


def _microphones(settings: Experiment, loaded: LoadedRecording, found: Conclusion | None) -> list[_Entry]:
    given, automatic = settings.microphone or settings.outputs, "the best for each"
    if found and given == "best-microphone" and (numbers := found.microphones):
        alike = len(set(numbers)) == 1
        automatic = f"microphone {numbers[0]}" if alike else f"microphones {', '.join(map(str, numbers))}"

    def by_rule(outputs: str, text: str) -> _Entry:
        return _Entry(text, {"microphone": None, "outputs": outputs}, outputs == given)

    def by_number(number: int) -> _Entry:
        file = loaded.channels[number - 1].file
        text = f"Microphone {number}" + f" ({file})" * bool(file)
        return _Entry(text, {"microphone": number, "outputs": "best-microphone"}, number == given)

    return [
        by_rule("best-microphone", f"auto: {automatic}"),
        *map(by_number, sorted(channels_in_use(settings, loaded))),
        by_rule("first-microphone", "The first in use"),
        by_rule("all-microphones", "Every microphone"),
        by_rule("raw", "None: the raw outputs"),
    ]


def _movements(settings: Experiment, found: Conclusion | None) -> list[_Entry]:
    given, automatic = getattr(settings.algorithm.parameters, "movement", None), "follow any moves"
    if found and not given:
        automatic = f"{len(found.moves) or 'no'} move{'s' * (len(found.moves) != 1)} found"
        if found.run.demixer.follows_walks:
            automatic = "someone walks"
    texts = {None: f"auto: {automatic}", "still": "Still: one filter", "moving": "Moving: many filters"}
    return [_Entry(text, {"algorithm.movement": way}, way == given) for way, text in texts.items()]
