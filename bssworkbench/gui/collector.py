"""Collecting garbage only on the window's thread, between events.

Left to itself, Python collects on any thread and inside any call. That can destroy a Qt object while Qt
is using it, and a full collection would drop frames.
"""

import gc
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, QTimer

_FULL_SECONDS = 20  # between full collections, at the least
_FULL_SECONDS_AT_MOST = 600


class Collector(QObject):
    """The full collections wait until the window is `idle`, if it ever is."""

    def __init__(self, parent: QObject, idle: Callable[[], bool]) -> None:
        super().__init__(parent)
        self._idle = idle
        self._last_full = time.monotonic()
        self._timer = QTimer(self, interval=250)
        self._timer.timeout.connect(self._collect)
        self._timer.start()

    def _collect(self) -> None:
        since = time.monotonic() - self._last_full
        full = since > _FULL_SECONDS_AT_MOST or (since > _FULL_SECONDS and self._idle())
        gc.collect(2 if full else 1)
        if full:
            self._last_full = time.monotonic()

    def close(self) -> None:
        self._timer.stop()
        gc.enable()
