"""Asking for files."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from bssworkbench.audio.files import AUDIO_SUFFIXES

_AUDIO = " ".join(f"*{suffix}" for suffix in AUDIO_SUFFIXES)
AUDIO_FILES = f"Audio ({_AUDIO})"
RESPONSE_FILES = f"Impulse responses (*.npz {_AUDIO})"
MATRIX_FILES = "Matrices as text (*.csv *.tsv *.txt *.dat *.m)"


def choose_files(parent: QWidget, title: str, pattern: str, several: bool = True) -> list[Path]:
    """The chosen files; none if the user cancels."""
    patterns = f"{pattern};;All files (*)"
    if several:
        return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title, "", patterns)[0]]
    name = QFileDialog.getOpenFileName(parent, title, "", patterns)[0]
    return [Path(name)] if name else []


def name_files(paths: tuple[Path, ...]) -> tuple[str, str]:
    """A short text for some files, and a full one for its tooltip."""
    more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
    return paths[0].name + more, "\n".join(map(str, paths))
