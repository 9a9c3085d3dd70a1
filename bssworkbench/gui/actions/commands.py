"""Every command with its keys, and the menus and toolbar that offer them."""

from collections.abc import Mapping
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QSize, Qt
from PySide6.QtGui import QAction, QKeySequence, QResizeEvent, QShortcut
from PySide6.QtWidgets import QMenu, QMenuBar, QToolBar, QToolButton, QWidget

from bssworkbench.gui.editors.controls import configured, em
from bssworkbench.gui.editors.fields import finish_typing
from bssworkbench.gui.theme import icon, theme_of

PAGE_KEYS = (Qt.Key.Key_PageUp, Qt.Key.Key_PageDown)  # what a clicker sends
_KEEP_THEIR_NAMES = ("presets", "run", "reset", "freeze", "loop", "pin")


@dataclass(frozen=True)
class Command:
    text: str
    keys: str = ""
    tip: str = ""  # for its button on the toolbar
    checkable: bool = False


COMMANDS = {
    "presets": Command("&Presets…", "Ctrl+P", "Browse the lessons and the papers' experiments."),
    "open": Command("&Open…", "Ctrl+O", "Open a recording, an experiment or a course, or drop one here."),
    "microphones": Command("&Microphones…", "Ctrl+M", "Record, or separate a live input."),
    "save": Command("&Save experiment", "Ctrl+S"),
    "save_as": Command("Save experiment &as…", "Ctrl+Shift+S"),
    "export": Command("&Export outputs and demixer…", "Ctrl+E", "Write the outputs to a folder."),
    "publish": Command("Pu&blish…", "Ctrl+Shift+P"),
    "apply": Command("Apply a saved &demixer…"),
    "pack": Command("Pac&k a course…"),
    "quit": Command("&Quit", "Ctrl+Q"),
    "undo": Command("&Undo", "Ctrl+Z"),
    "redo": Command("&Redo", "Ctrl+Shift+Z"),
    "copy_python": Command("Copy as &Python", "Ctrl+Shift+C"),
    "write": Command("Write a &lesson", "Ctrl+Shift+L", checkable=True),
    "new_rule": Command("&New rule", "Ctrl+N"),
    "show_source": Command("Show &source", "Ctrl+U"),
    "run": Command("&Run or pause", "Space", "Start or pause the adaptation."),
    "step": Command("&Step", "Ctrl+Right", "One iteration, or a tenth of a second."),
    "reset": Command("R&eset", "Ctrl+R", "Back to the start, with the settings as they now stand."),
    "freeze": Command("&Freeze adaptation", "Ctrl+F", "Stop adapting, but keep the sound.", checkable=True),
    "loop": Command("&Loop", "Ctrl+L", "Keep going round the signal.", checkable=True),
    "faster": Command("F&aster", "Ctrl+Up"),
    "slower": Command("Slo&wer", "Ctrl+Down"),
    "pin": Command("&Pin this run", "Ctrl+K", "Keep this run, to see and hear it beside the next."),
    "unpin": Command("Remo&ve the pins", "Ctrl+Shift+K"),
    "compare": Command("&Compare…", "Ctrl+D", "Race algorithms and settings on the same mixtures."),
    "next_output": Command("Hear the &next output", "Ctrl+]"),
    "hear_mixture": Command("Hear the &mixture", "Ctrl+["),
    "listen": Command("Say something, then hear &each voice", "Ctrl+B"),
    "record": Command("&Record the live input", "Ctrl+Shift+R"),
    "silence": Command("S&ilence", "Ctrl+."),
    "present": Command("&Presentation mode", "F5", "Full screen, in large type.", checkable=True),
    "dark": Command("&Dark theme", "Ctrl+T", checkable=True),
    "add_view": Command("&Add a view"),
    "forward": Command("Next &step or answer", "PgDown"),
    "back": Command("&Back a step", "PgUp"),
    "next_preset": Command("&Next lesson", "Ctrl+PgDown"),
    "previous_preset": Command("Pre&vious lesson", "Ctrl+PgUp"),
    "reset_layout": Command("&Reset the layout"),
    "escape": Command("Cancel, dismiss, or leave presentation mode", "Esc"),
    "manual": Command("&Manual", "Shift+F1"),
    "glossary": Command("&Glossary"),
    "tour": Command("Take the &tour"),
    "shortcuts": Command("&Keyboard shortcuts", "F1"),
    "about": Command("&About"),
}

# "-" is a separator, and "recent" and "loudspeaker" are submenus.
MENUS = {
    "&File": "presets open recent microphones - save save_as pack - export publish apply - quit",
    "&Edit": "undo redo - write new_rule show_source - copy_python",
    "&Run": "run step reset freeze loop faster slower - pin unpin compare",
    "&Sound": "next_output hear_mixture silence - listen record - loudspeaker",
    "&View": "present dark - forward back next_preset previous_preset - add_view reset_layout",
    "&Help": "manual glossary tour shortcuts - about",
}
TOOLBAR = "presets open - run step reset freeze loop - timeline - pin compare export present"
_USE_THE_SETTINGS = ("run", "step", "reset", "freeze", "save", "save_as", "copy_python", "compare", "publish")


def make_actions(window: QWidget) -> dict[str, QAction]:
    """They belong to the window, so their keys work even while the menus are hidden."""
    actions = {}
    for name, command in COMMANDS.items():
        action = actions[name] = QAction(command.text, window, checkable=command.checkable)
        action.setShortcut(QKeySequence(command.keys))
        action.setAutoRepeat(name in ("step", "undo", "redo"))
        if name in _USE_THE_SETTINGS:
            action.triggered.connect(finish_typing)  # before any other handler
        window.addAction(action)
    return actions


def ignore_clicker(dialog: QWidget) -> None:
    """Keep its keys from a dialog's lists, sliders and number boxes, which would each take a step."""
    for key in PAGE_KEYS:
        QShortcut(QKeySequence(key), dialog)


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
                self._add_button(name, actions[name])
        self._update_buttons()

    def _add_button(self, name: str, action: QAction) -> None:
        """The command's name is also that of its button and its icon."""
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{COMMANDS[name].tip} ({keys})")
        action.setIconText(name.capitalize())
        action.setIconVisibleInMenu(False)
        self.addAction(action)
        button = self.widgetForAction(action)
        assert isinstance(button, QToolButton)
        self.buttons[name] = configured(button, objectName=name)

    def show_running(self, running: bool) -> None:
        if running != self._running:
            self._running = running
            self._update_buttons()

    def _update_buttons(self) -> None:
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
        self._update_buttons()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() in (QEvent.Type.PaletteChange, QEvent.Type.FontChange) and "present" in self.buttons:
            self._update_buttons()
