"""The card beside the plots that shows code: a rule being written, or an algorithm's source."""

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QSizePolicy

from bssworkbench.algorithms.own.templates import TEMPLATES
from bssworkbench.gui.editors.base import column, row
from bssworkbench.gui.editors.code_editor import CodeEditor
from bssworkbench.gui.editors.controls import Button, DropDown, Label, configured, describe, em


class RuleCard(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("card")
        self.title = Label(keep_end=True)
        self.title.setStyleSheet("font-weight: 600")
        self.templates = DropDown("Template", "Start again from a working example.", TEMPLATES.items())
        self.templates.setPlaceholderText("Templates")
        self.templates.setCurrentIndex(-1)
        self.save = Button(
            "Save…", "Save the code as a Python file, which any editor can then change (Ctrl+S)."
        )
        self.run = configured(QPushButton("Run rule", autoDefault=True), objectName="primary")
        describe(self.run, "Run rule", "Run this code, and swap its rule into the experiment (Ctrl+Enter).")
        self.dismiss = Button("✕", "Hide the code.", "Hide the code", small=True)
        self.editor, self.source = CodeEditor(), CodeEditor()
        self.source.setReadOnly(True)
        self.message = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.message.setObjectName("outcome")
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.message.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        top = row(
            self.title,
            self.templates,
            self.save,
            self.run,
            self.dismiss,
            stretch=[self.title],
            margins=(4, 0, 0, 0),
        )
        parts = [self.editor, self.source]
        column(self, top, *parts, self.message, stretch=parts, margins=(4, 4, 4, 4))
        self.hide()

    @property
    def shows_source(self) -> bool:
        return not (self.isHidden() or self.source.isHidden())

    def sizeHint(self) -> QSize:
        return QSize(30 * em(self), 24 * em(self))

    def show_editor(self, editing: bool) -> None:
        """The editor, or else the source."""
        for widget in (self.templates, self.save, self.run, self.editor, self.message):
            widget.setVisible(editing)
        self.source.setVisible(not editing)
        self.show()

    def say(self, text: str, trouble: bool = False, line: int | None = None) -> None:
        self.message.setText(text[:600])
        self.message.setProperty("trouble", trouble)
        self.message.style().polish(self.message)
        self.editor.mark_error(line)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange, QEvent.Type.StyleChange):
            for box in self.findChildren(CodeEditor):
                box.restyle()
