"""The card in which a lesson is written. The notes below it show the page as the class will see it."""

from functools import partial

from PySide6.QtCore import QSize, Signal
from PySide6.QtWidgets import QFrame, QLineEdit, QMenu, QPlainTextEdit, QPushButton, QSizePolicy, QToolButton

from bssworkbench.experiment.lessons.steps import set_up_in_words
from bssworkbench.experiment.schema import MAX_STEPS
from bssworkbench.figures.prose import MOST_CHARACTERS, as_markdown
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.controls import Button, DropDown, Label, configured, describe, em
from bssworkbench.gui.views.notes import HEADINGS, Place

_SYNTAX = "**bold**, *italic*, - a list, and maths as $y = W x$."
_RUNS = {"with-answer": "Run with the answer", "at-once": "Run at once", "by-hand": "Run by hand"}


class _TextBox(QPlainTextEdit):
    typed = Signal(str)

    def __init__(self, name: str, hint: str) -> None:
        super().__init__(placeholderText=hint, tabChangesFocus=True)
        describe(self, name, f"{name}, in Markdown: {_SYNTAX}")
        self.setObjectName("written")
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.textChanged.connect(lambda: self.typed.emit(self.toPlainText()))

    def show_text(self, text: str, anew: bool) -> None:
        """With `anew` it is another text, even if it reads the same, so its own Undo is cleared."""
        if anew or text != self.toPlainText():
            self.blockSignals(True)
            self.setPlainText(text)
            self.blockSignals(False)


class LessonCard(QFrame):
    edited = Signal(str, str)  # a key of the step, or of the introduction's notes, and its value

    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self._shown: tuple = ()
        heading = Label("Write a lesson")
        heading.setStyleSheet("font-weight: 600")
        self.save = Button("Save", "Save the lesson. A folder of lessons is a course (Ctrl+S).")
        self.pack = Button("Pack…", "Pack a folder of lessons as one file, with their audio.")
        self.dismiss = Button("✕", "Stop writing.", "Stop writing", small=True)
        self.steps = DropDown("Step", "The page to write. Each step has its own settings and views.")
        self.earlier = Button("↑", "Move this step earlier.", "Move earlier", small=True)
        self.later = Button("↓", "Move this step later.", "Move later", small=True)
        self.remove = Button("Remove", "Remove this step. Undo brings it back.")
        self.add = configured(QPushButton("Add step", autoDefault=True), objectName="primary")
        describe(self.add, "Add step", "Add a step after this one, set up as this one is.")
        self.title = configured(QLineEdit(maxLength=MOST_CHARACTERS), accessibleName="Title")
        self.title.setObjectName("written")
        self.text = _TextBox("Text", f"Text, in Markdown:\n{_SYNTAX}")
        self.question = _TextBox("Question", "A question for the class")
        self.answer = _TextBox("Answer", "The answer, hidden until Page Down reveals it")
        self.section = DropDown("Heading", "The introduction can have text under each of these headings.")
        for key, name in HEADINGS.items():
            self.section.addItem(name, key)
        self.under_heading = _TextBox("Text under the heading", "Text under this heading, if any")
        self.run = DropDown("When to run", "When Page Down starts this step's run.", _RUNS.items())
        self.controls = Button("Controls to keep  ▾", "Choose the controls that presentation mode keeps.")
        self.controls.setMenu(QMenu(self.controls))
        self.controls.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.set_up = Label(dim=True)
        layout = column(
            self,
            row(heading, self.save, self.pack, self.dismiss, stretch=[heading], margins=(2, 0, 0, 0)),
            row(self.steps, self.earlier, self.later, self.remove, self.add, stretch=[self.steps]),
            self.title,
            margins=(6, 4, 6, 6),
        )
        for widget, share in [(self.text, 3), (self.question, 2), (self.answer, 3), (self.section, 0)]:
            layout.addWidget(widget, share)
        layout.addWidget(self.under_heading, 3)
        layout.addLayout(row(self.run, self.controls))
        layout.addWidget(self.set_up)
        self.title.textEdited.connect(partial(self.edited.emit, "title"))
        for key in ("text", "question", "answer"):
            getattr(self, key).typed.connect(partial(self.edited.emit, key))
        self.under_heading.typed.connect(lambda text: self.edited.emit(self.section.currentData(), text))
        self.run.activated.connect(lambda: self.edited.emit("run", self.run.currentData()))
        self.hide()

    def sizeHint(self) -> QSize:
        return QSize(26 * em(self), 24 * em(self))

    def minimumSizeHint(self) -> QSize:
        return QSize(16 * em(self), 16 * em(self))

    def show_place(self, place: Place) -> None:
        """Call only when all that was typed has reached the lesson."""
        lesson, number, step, section = place.lesson, place.number, place.step, self.section.currentData()
        if (key := (lesson, number, section)) == self._shown:
            return
        anew, self._shown = key[1:] != self._shown[1:], key
        self.steps.clear()
        self.steps.addItem("Introduction")
        for index, each in enumerate(lesson.steps, 1):
            self.steps.addItem(f"Step {index}: {each.title[:40]}".removesuffix(": "))
        self.steps.setCurrentIndex(number)
        self.add.setEnabled(len(lesson.steps) < MAX_STEPS)
        self.earlier.setEnabled(number > 1)
        self.later.setEnabled(number < len(lesson.steps))
        for widget in (self.earlier, self.later, self.remove, self.answer, self.run):
            widget.setVisible(step is not None)
        for other in (self.section, self.under_heading):
            other.setVisible(step is None)
        self.title.setPlaceholderText("The step's title" if step else "The lesson's title")
        if (title := (step or lesson).title) != self.title.text():
            self.title.setText(title)
        boxes = {"text": self.text, "question": self.question}
        boxes |= {"answer": self.answer} if step else {section: self.under_heading}
        for name, box in boxes.items():
            text = getattr(step or lesson.notes, name)
            box.show_text(text if step or lesson.notes.markdown else as_markdown(text), anew)
        if step is None:
            self.set_up.show_text("Every step starts from the settings and views on show.")
            return
        self.run.show_key(step.run)
        changes = set_up_in_words(step)
        self.set_up.show_text(
            f"Sets up: {changes}" if changes else "Change any setting or view for this step."
        )
