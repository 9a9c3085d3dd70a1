"""The list of shortcuts, and what the program is."""

from importlib.metadata import version

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QTextBrowser, QVBoxLayout, QWidget

from bssworkbench.base.locations import resource_text
from bssworkbench.gui.actions.commands import COMMANDS
from bssworkbench.gui.editors.controls import em

_IN_WIDGETS = {
    "Tab": "Move between controls",
    "Enter": "Press a button, tick a box, open a list, or hear the signal that has the focus",
    "Arrows": "Move a slider, a talker or the timeline; choose a signal or a cell",
    "+ and −": "Zoom the signals",
}


class HelpPage(QDialog):
    def __init__(self, parent: QWidget, title: str, markdown: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.text = QTextBrowser(openLinks=False)
        self.text.setMarkdown(markdown)
        QVBoxLayout(self).addWidget(self.text)
        self.resize(56 * em(self), min(40 * em(self), self.screen().availableSize().height() * 9 // 10))


def shortcuts() -> str:
    keys = {
        QKeySequence(command.keys).toString(QKeySequence.SequenceFormat.NativeText): command.text
        for command in COMMANDS.values()
        if command.keys
    }
    rows = (
        f"| **{key}** | {text.replace('&', '').rstrip('…')} |" for key, text in (keys | _IN_WIDGETS).items()
    )
    return "\n".join(["| Keys | Action |", "|---|---|", *rows])


def about() -> str:
    credits = resource_text("voices/README.md")
    title = f"# BSS Workbench {version('bssworkbench')}"
    purpose = "See, hear and use blind source separation of sound. The code is under the MIT licence."
    return f"{title}\n\n{purpose}\n\n#{credits}"
