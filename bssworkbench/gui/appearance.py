"""The theme, presentation mode and the remembered layout."""

from collections.abc import Mapping

from PySide6.QtCore import QByteArray, QObject, QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMainWindow

from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.theme import PRESENTATION_SCALE, apply_theme
from bssworkbench.gui.workspace import Workspace

_DESIGNED_SIZE = QSize(1366, 768)


def _fit_screen(window: QMainWindow) -> None:
    """Take most of a large screen, or all of a small one. Only the system knows the size of the frame."""
    size = window.screen().availableSize() * 0.85
    window.resize(size)
    if size.expandedTo(_DESIGNED_SIZE) != size:
        window.setWindowState(Qt.WindowState.WindowMaximized)


class Appearance(QObject):
    def __init__(
        self,
        window: QMainWindow,
        actions: Mapping[str, QAction],
        workspace: Workspace,
        preferences: Preferences,
    ) -> None:
        super().__init__(window)
        self._window, self._workspace, self._preferences = window, workspace, preferences
        self._dark, self._present = actions["dark"], actions["present"]
        self._geometry = QByteArray()  # from before presenting
        self._dark.setChecked(preferences.theme == "dark")
        self._dark.toggled.connect(self._change_theme)
        self._present.toggled.connect(self._change_mode)
        actions["reset_layout"].triggered.connect(lambda: workspace.reset_layout(window.width()))
        if not window.restoreGeometry(preferences.get("geometry", QByteArray())):
            _fit_screen(window)
        width = window.screen().availableSize().width() if window.isMaximized() else window.width()
        workspace.restore_layout(preferences, width)

    def save(self) -> None:
        self._preferences.set(
            "geometry", self._geometry if self._present.isChecked() else self._window.saveGeometry()
        )
        self._workspace.save_layout(self._preferences)

    def _change_theme(self, dark: bool) -> None:
        self._preferences.set("theme", "dark" if dark else "light")
        self._apply()

    def _apply(self) -> None:
        height = self._window.screen().size().height()
        scale = PRESENTATION_SCALE * max(1, height / 768) ** 0.7 if self._present.isChecked() else 1
        apply_theme("dark" if self._dark.isChecked() else "light", scale)

    def _change_mode(self, on: bool) -> None:
        window = self._window
        self._apply()
        for bar in (window.menuBar(), window.statusBar()):
            bar.setVisible(not on)
        if on:
            self._geometry = window.saveGeometry()
            window.setWindowState(Qt.WindowState.WindowFullScreen)
        else:
            window.setWindowState(Qt.WindowState.WindowNoState)
            window.restoreGeometry(self._geometry)
        self._workspace.present(on, window.screen().size().width())
