"""What the window remembers between launches."""

import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from PySide6.QtCore import QByteArray, QStandardPaths, Qt
from PySide6.QtGui import QGuiApplication

from bssworkbench.base.errors import WorkbenchError
from bssworkbench.base.saving import write_text

_MOST_RECENT = 10


def home() -> Path:
    """The folder for preferences, recovered work and unnamed recordings. BSSWORKBENCH_HOME moves it."""
    standard = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(os.environ.get("BSSWORKBENCH_HOME") or Path(standard) / "bssworkbench")


def takes_folder() -> Path:
    return home() / "recordings"


def _encoded(value: str | list[str] | QByteArray) -> str:
    if isinstance(value, list):
        return ", ".join(map(_encoded, value))
    if isinstance(value, QByteArray):  # a layout, with a checksum: Qt would restore a damaged one
        return zlib.compress(value.data()).hex()
    return quote(value, safe="/ :()", errors="surrogateescape")


def _decoded(text: str, kind: type) -> Any:
    if kind is list:
        return [_decoded(entry, str) for entry in text.split(", ")]
    if kind is QByteArray:
        return QByteArray(zlib.decompress(bytes.fromhex(text)))
    return unquote(text, errors="surrogateescape").replace("\0", "")  # no path may hold a null


class Preferences:
    """Lines of key=value in preferences.ini. A value that is damaged counts as missing.

    QSettings is not used, because some damaged values make it abort the process.
    """

    def __init__(self) -> None:
        self._path = home() / "preferences.ini"
        self._changed: dict[str, str] = {}

    def _values(self) -> dict[str, str]:
        """Read anew each time, since another window may have written."""
        lines = []
        with suppress(OSError):
            lines = self._path.read_text("utf-8", errors="replace").splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line) | self._changed

    def get(self, key: str, default: Any) -> Any:
        """The default gives the type: str, a list of str, or QByteArray."""
        try:
            return _decoded(self._values()[key], type(default))
        except (KeyError, ValueError, zlib.error):
            return default

    def set(self, key: str, value: str | list[str] | QByteArray) -> None:
        self._changed[key] = _encoded(value)
        with suppress(WorkbenchError):  # in a read-only home, changes last until the window closes
            write_text(self._path, "".join(f"{name}={text}\n" for name, text in self._values().items()))
            self._changed.clear()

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
