"""What the handlers of the menus all need."""

from collections.abc import Mapping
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
