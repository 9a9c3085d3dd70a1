"""Questions and file dialogs: all that blocks the window until it is answered."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QInputDialog, QMessageBox, QWidget

from bssworkbench.base.locations import by_name
from bssworkbench.experiment.lessons.courses import COURSE_SUFFIX
from bssworkbench.io.audio import AUDIO_SUFFIXES
from bssworkbench.io.data import DATA_SUFFIXES
from bssworkbench.io.pictures import PICTURE_SUFFIXES

Buttons = QMessageBox.StandardButton


def ask(parent: QWidget, question: str, buttons: Buttons) -> Buttons:
    box = QMessageBox(QMessageBox.Icon.Question, "BSS Workbench", question, buttons, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    answer = Buttons(box.exec())
    box.deleteLater()
    return answer


def confirm(parent: QWidget, question: str) -> bool:
    return ask(parent, question, Buttons.Yes | Buttons.No) == Buttons.Yes


def confirm_replacing(parent: QWidget, folder: Path, paths: Sequence[Path]) -> bool:
    names = ", ".join(path.name for path in paths[:12])
    return confirm(parent, f"Replace what is in {folder}?\n\n{names}")


def ask_for_text(parent: QWidget, question: str, choices: Sequence[str] = ()) -> str | None:
    """One of the `choices`, or with none whatever is typed."""
    if choices:
        text, given = QInputDialog.getItem(parent, "BSS Workbench", question, choices, editable=False)
    else:
        text, given = QInputDialog.getText(parent, "BSS Workbench", question)
    return text if given else None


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
    return path if not path.exists() or confirm(parent, f"Replace {path.name}?") else None


_AUDIO = " ".join(f"*{suffix}" for suffix in AUDIO_SUFFIXES)
AUDIO_FILES = f"Audio ({_AUDIO})"
RESPONSE_FILES = f"Impulse responses (*.npz {_AUDIO})"
EXPERIMENTS = "Experiments (*.toml)"
COURSES = f"Packed courses (*{COURSE_SUFFIX})"
_DATA = " ".join(f"*{suffix}" for suffix in DATA_SUFFIXES)
RECORDINGS = f"Audio and data ({_AUDIO} {_DATA})"
_PICTURES = " ".join(f"*{suffix}" for suffix in PICTURE_SUFFIXES)
PICTURE_FILES = f"Pictures ({_PICTURES})"
RECORDINGS_AND_EXPERIMENTS = (
    f"All that can be opened (*.toml *{COURSE_SUFFIX} *.py {_AUDIO} {_DATA} {_PICTURES})"
)
MATRIX_FILES = "Matrices as text (*.csv *.tsv *.txt *.dat *.m)"


def choose_files(
    parent: QWidget, title: str, pattern: str, several: bool = True, folder: Path | str = ""
) -> list[Path]:
    """The chosen files, in the order of their names; none if the user cancels."""
    patterns = f"{pattern};;All files (*)"
    if several:
        return by_name(map(Path, QFileDialog.getOpenFileNames(parent, title, str(folder), patterns)[0]))
    name = QFileDialog.getOpenFileName(parent, title, str(folder), patterns)[0]
    return [Path(name)] if name else []


def name_files(paths: tuple[Path, ...]) -> tuple[str, str]:
    """A short text for some files, and a full one for its tooltip."""
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return paths[0].name + more, "\n".join(map(str, paths))
