"""A message across the top of the window. Unlike a dialog, it needs no answer."""

import traceback
from collections.abc import Callable, Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QFrame, QLabel, QPushButton, QSizePolicy

from bssworkbench.base.cancel import Cancelled
from bssworkbench.base.errors import WorkbenchError
from bssworkbench.gui.editors.base import row
from bssworkbench.gui.editors.controls import Button


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.label = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.buttons: dict[str, QPushButton] = {}
        self.details = ""  # the traceback of an unexpected error
        dismiss = Button("✕", "Dismiss this message.", "Dismiss", small=True)
        dismiss.clicked.connect(self.hide)
        self._layout = row(
            self.label, dismiss, parent=self, stretch=[self.label], margins=(10, 4, 4, 4), spacing=6
        )
        self.hide()

    def say(
        self, text: str, offers: Mapping[str, Callable[[], object]] | None = None, trouble: bool = True
    ) -> None:
        for button in self.buttons.values():
            button.hide()
            button.deleteLater()
        self.buttons = {}
        for name, act in (offers or {}).items():
            button = self.buttons[name] = QPushButton(name, autoDefault=True)
            button.clicked.connect(self.hide)
            button.clicked.connect(lambda _=False, act=act: act())
            self._layout.insertWidget(self._layout.count() - 1, button)
        text = text[:600]
        self.label.setText(text[:1].upper() + text[1:] if text.partition(" ")[0].isalpha() else text)
        self.setProperty("trouble", trouble)
        self.style().polish(self)
        self.show()

    def report(self, error: BaseException) -> None:
        """Say what went wrong. Cancelled work is not reported."""
        if isinstance(error, WorkbenchError):
            self.say(str(error))
        elif isinstance(error, MemoryError):
            self.say("There is not enough memory for that. Try a shorter stretch or fewer channels.")
        elif not isinstance(error, Cancelled):
            self.details = details = "".join(traceback.format_exception(error))
            text = f"Something unexpected went wrong, but your work is safe. {type(error).__name__}: {error}"
            self.say(text, {"Copy details": lambda: QGuiApplication.clipboard().setText(details)})

    def clear_message(self) -> None:
        """Hide a message that offers nothing, now that the user has moved on."""
        if not self.buttons:
            self.hide()
