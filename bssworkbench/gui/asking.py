"""The few questions that must be answered before anything else happens."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

Buttons = QMessageBox.StandardButton


def ask(parent: QWidget, question: str, buttons: Buttons) -> Buttons:
    box = QMessageBox(QMessageBox.Icon.Question, "BSS Workbench", question, buttons, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    answer = Buttons(box.exec())
    box.deleteLater()
    return answer


def ask_for_folder(parent: QWidget, title: str, folder: Path) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(folder))
    return Path(name) if name else None


def ask_for_name(parent: QWidget, title: str, suggested: Path, patterns: str) -> Path | None:
    """A file to write, with an ending from `patterns` ("Name (*.ext);;..."). Replacing needs consent."""
    name, pattern = QFileDialog.getSaveFileName(parent, title, str(suggested), patterns)
    if not name:
        return None
    path = Path(name)
    if f"(*{path.suffix.lower()})" in patterns:
        return path
    # The dialog asked about the name as typed, not about the one with its ending added.
    path = path.with_name(path.name + (pattern or patterns).partition("*")[2].partition(")")[0])
    replace = (
        not path.exists() or ask(parent, f"Replace {path.name}?", Buttons.Yes | Buttons.No) == Buttons.Yes
    )
    return path if replace else None
