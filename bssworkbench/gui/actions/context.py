"""What the handlers of the menus all need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from bssworkbench.gui.model.playback import Playback
from bssworkbench.gui.model.session import Session
from bssworkbench.gui.preferences import Preferences
from bssworkbench.gui.status import Status
from bssworkbench.gui.views.banner import Banner


@dataclass(frozen=True)
class WindowContext:
    window: QWidget
    actions: Mapping[str, QAction]
    session: Session
    playback: Playback
    banner: Banner
    status: Status
    preferences: Preferences

    def handle(self, **handlers: Callable[[], object]) -> None:
        """Connect commands, by name, to functions of no arguments."""
        for name, handler in handlers.items():
            self.actions[name].triggered.connect(lambda _=False, handler=handler: handler())
