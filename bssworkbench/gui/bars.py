"""The menus and the toolbar."""

from collections.abc import Mapping

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QMenu, QMenuBar, QToolBar, QToolButton, QWidget

from bssworkbench.gui.actions.commands import MENUS, TOOLBAR
from bssworkbench.gui.editors.controls import em
from bssworkbench.gui.theme import icon, theme_of

_KEEP_THEIR_NAMES = ("presets", "run", "reset", "freeze", "loop", "pin")


def fill_menus(bar: QMenuBar, actions: Mapping[str, QAction], submenus: Mapping[str, QMenu]) -> None:
    for title, entries in MENUS.items():
        menu = bar.addMenu(title)
        for name in entries.split():
            if name == "-":
                menu.addSeparator()
            elif name in submenus:
                menu.addMenu(submenus[name])
            else:
                menu.addAction(actions[name])


class Toolbar(QToolBar):
    def __init__(self, actions: Mapping[str, QAction], timeline: QWidget) -> None:
        super().__init__("Toolbar", movable=False)
        self.buttons: dict[str, QToolButton] = {}
        self._running = False
        self.toggleViewAction().setVisible(False)
        for name in TOOLBAR.split():
            if name == "-":
                self.addSeparator()
            elif name == "timeline":
                self.addWidget(timeline)
            else:
                self.addAction(actions[name])
                button = self.widgetForAction(actions[name])
                assert isinstance(button, QToolButton)
                button.setObjectName(name)
                self.buttons[name] = button
        self._dress()

    def show_running(self, running: bool) -> None:
        if running != self._running:
            self._running = running
            self._dress()

    def _dress(self) -> None:
        """Icons follow the theme and the type. Where room is short, the lesser buttons lose their names."""
        narrow = self.width() < 74 * em(self)
        self.setIconSize(QSize(em(self), em(self)) * 1.1)
        for name, button in self.buttons.items():
            named = not narrow or (name in _KEEP_THEIR_NAMES and self.width() > 56 * em(self))
            styles = Qt.ToolButtonStyle
            button.setToolButtonStyle(styles.ToolButtonTextBesideIcon if named else styles.ToolButtonIconOnly)
            button.defaultAction().setIcon(icon(name, theme_of(self).text))
        run = self.buttons["run"]
        run.defaultAction().setIcon(icon("pause" if self._running else "run", "white"))
        run.defaultAction().setIconText("Pause" if self._running else "Run")
        run.setMinimumWidth(round(5 * em(self)))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._dress()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and "present" in self.buttons:
            self._dress()
