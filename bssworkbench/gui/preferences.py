"""What the window remembers between launches."""

import os
from pathlib import Path
from typing import Any

from PySide6.QtCore import QSettings, QStandardPaths, Qt
from PySide6.QtGui import QGuiApplication

_MOST_RECENT = 10


def home() -> Path:
    """The folder for preferences, recovered work and unnamed recordings. BSSWORKBENCH_HOME moves it."""
    standard = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("BSSWORKBENCH_HOME") or Path(standard) / "bssworkbench")


def takes_folder() -> Path:
    return home() / "recordings"


class Preferences:
    def __init__(self) -> None:
        self._store = QSettings(str(home() / "preferences.ini"), QSettings.Format.IniFormat)

    def get(self, key: str, default: Any) -> Any:
        return self._store.value(key, default, type(default))

    def set(self, key: str, value: Any) -> None:
        self._store.setValue(key, value)

    @property
    def theme(self) -> str:
        system = "dark" if QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark else "light"
        return "dark" if self.get("theme", system) == "dark" else "light"

    @property
    def recent(self) -> list[list[Path]]:
        """Newest first. An entry is one experiment, or the files of one recording."""
        return [[Path(name) for name in entry.split("\n")] for entry in self.get("recent", []) if entry]

    def remember(self, paths: list[Path]) -> None:
        entries = [paths, *(entry for entry in self.recent if entry != paths)][:_MOST_RECENT]
        self.set("recent", ["\n".join(map(str, entry)) for entry in entries])

    @property
    def folder(self) -> Path:
        """Where file dialogs start."""
        return self.recent[0][0].parent if self.recent else Path.home()
